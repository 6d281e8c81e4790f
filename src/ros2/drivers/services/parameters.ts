import { messageShape } from '../../interfaces.js';
import type { Driver, Message } from '../driver.js';
import { defaultOf } from '../shapes.js';

/** The values of `rcl_interfaces/msg/ParameterType`, by JavaScript's names for the types. */
const PARAMETER_TYPES = { undefined: 0, boolean: 1, string: 4 };
const REFUSAL = { successful: false, reason: 'this parameter is read-only' };

/** Serves the six standard parameter services, over values that cannot be set. */
export function showParameters(driver: Driver, node: string, parameters: Record<string, string | boolean>): void {
  const values = new Map(Object.entries(parameters));
  const blankValue = defaultOf(messageShape('rcl_interfaces/msg/ParameterValue')) as Message;
  const blankDescriptor = defaultOf(messageShape('rcl_interfaces/msg/ParameterDescriptor')) as Message;

  function typeOf(name: string): number {
    return PARAMETER_TYPES[typeof values.get(name) as keyof typeof PARAMETER_TYPES];
  }

  function describe(name: string): Message {
    return { ...blankDescriptor, name, type: typeOf(name), read_only: true };
  }

  function get(name: string): Message {
    const value = values.get(name);
    const string_value = typeof value === 'string' ? value : '';
    return { ...blankValue, type: typeOf(name), bool_value: value === true, string_value };
  }

  /** A depth of 0 has no limit. */
  function list(prefixes: string[], depth: number): Message {
    const starts = prefixes.length > 0 ? prefixes.map((prefix) => `${prefix}.`) : [''];
    const isUnder = (name: string, start: string): boolean =>
      `${name}.`.startsWith(start) && (depth === 0 || name.slice(start.length).split('.').length <= depth);
    const names = [...values.keys()].filter((name) => starts.some((start) => isUnder(name, start)));
    const parents = names.map((name) => name.split('.').slice(0, -1).join('.'));
    return { names, prefixes: [...new Set(parents)].filter(Boolean) };
  }

  function serve<Request>(name: string, type: string, answer: (request: Request) => Message): void {
    driver.serve(`${node}/${name}`, `rcl_interfaces/srv/${type}`, async (request) => answer(request as Request));
  }

  type Names = { names: string[] };
  serve<Names>('describe_parameters', 'DescribeParameters', ({ names }) => ({ descriptors: names.map(describe) }));
  serve<Names>('get_parameter_types', 'GetParameterTypes', ({ names }) => ({ types: names.map(typeOf) }));
  serve<Names>('get_parameters', 'GetParameters', ({ names }) => ({ values: names.map(get) }));
  serve<{ prefixes: string[]; depth: bigint }>('list_parameters', 'ListParameters', ({ prefixes, depth }) => ({
    result: list(prefixes, Number(depth)),
  }));
  serve<{ parameters: unknown[] }>('set_parameters', 'SetParameters', ({ parameters }) => ({
    results: parameters.map(() => REFUSAL),
  }));
  serve('set_parameters_atomically', 'SetParametersAtomically', () => ({ result: REFUSAL }));
}
