import type { Environment } from '@marcbachmann/cel-js';
import { NAN_TEXT } from '../protocol/allow-nan.js';
import { asFloat32 } from './float32.js';
import { lazyList } from './lazy-list.js';
import { spend } from './meter.js';
import type { Shape, Struct } from './shape.js';

/** Converts a value to the types that CEL works on. */
export type View = (value: unknown) => unknown;
type Fields = Record<string, unknown>;

const same: View = (value) => value;
const float64: View = (value) => (value === NAN_TEXT ? Number.NaN : value);
const float32: View = (value) => (typeof value === 'number' ? asFloat32(value) : float64(value));

export const celName = (name: string): string => name.replaceAll('/', '_');

/** Declares shapes to CEL as types, and makes their views. */
export class Views {
  readonly #byName = new Map<string, View>();

  constructor(private readonly environment: Environment) {}

  /** The view of a struct that has been declared. */
  named(name: string): View | undefined {
    return this.#byName.get(name);
  }

  declare(shape: Shape): { type: string; view: View } {
    switch (shape.type) {
      case 'struct':
        return { type: celName(shape.name), view: this.named(shape.name) ?? this.#declareStruct(shape) };
      case 'list': {
        const { type, view } = this.declare(shape.of);
        return { type: `list<${type}>`, view: (list) => lazyList(list as unknown[], view) };
      }
      case 'map': {
        const { type, view } = this.declare(shape.of);
        const entries = (map: Fields): [string, unknown][] =>
          Object.entries(map).map(([key, item]) => [key, view(item)]);
        return { type: `map<string, ${type}>`, view: (map) => new Map(entries(map as Fields)) };
      }
      case 'float32':
        return { type: 'double', view: float32 };
      case 'float64':
        return { type: 'double', view: float64 };
      case 'bool':
      case 'string':
        return { type: shape.type, view: same };
      default:
        return { type: 'int', view: (value) => BigInt(value as string) };
    }
  }

  #declareStruct({ name, fields, constants = [] }: Struct): View {
    const Message = class {};
    const declared = fields.map((field) => ({ name: field.name, ...this.declare(field.shape) }));
    const types = Object.fromEntries(declared.map(({ name, type }) => [name, type]));
    for (const constant of constants) {
      const { type, view } = this.declare({ type: constant.type });
      types[constant.name] = type;
      Object.defineProperty(Message.prototype, constant.name, { value: view(constant.value) });
    }
    const type = celName(name);
    this.environment.registerType(type, { ctor: Message, fields: types });
    // Without this, `in` and the equality of lists would take two messages with the same content for different.
    this.environment.registerOperator(`${type} == ${type}`, equal);

    const view: View = (value) => {
      const message = new Message() as Fields;
      for (const field of declared) {
        // A state may arrive with only the fields that rules read.
        const item = (value as Fields)[field.name];
        if (item !== undefined) message[field.name] = field.view(item);
      }
      return message;
    };
    this.#byName.set(name, view);
    return view;
  }
}

/** Compares two views of one shape. */
function equal(a: unknown, b: unknown): boolean {
  spend(1);
  if (typeof a !== 'object' || a === null) return a === b;
  if (Array.isArray(a)) {
    const other = b as unknown[];
    return a.length === other.length && a.every((item, index) => equal(item, other[index]));
  }
  if (a instanceof Map) {
    const other = b as Map<string, unknown>;
    return a.size === other.size && [...a].every(([key, item]) => other.has(key) && equal(item, other.get(key)));
  }
  return Object.entries(a).every(([name, item]) => equal(item, (b as Fields)[name]));
}
