import { type ASTNode, Environment, EvaluationError } from '@marcbachmann/cel-js';
import { notNaN, registerChecks } from './checks.js';
import type { ConditionFunction } from './extensions.js';
import { childrenOf, instrument, memberNameOf } from './instrument.js';
import { fail, metered } from './meter.js';
import type { Struct } from './shape.js';
import { celName, type View, Views } from './views.js';

/** What a condition sees. `action` and each state are views, made by `Conditions.view`. */
export interface Scope {
  action: unknown;
  state: object;
  proposer: string;
  target: string;
}

/** One mention of a state in a condition. Without a field, it takes the whole message. */
interface Use {
  state: string;
  field?: string;
}

export interface Condition {
  /** The state that it names. */
  reads: string[];
  uses: Use[];
  holds(scope: Scope): boolean;
}

const LIMITS = { maxAstNodes: 2000, maxDepth: 64 };
/** The checks add nodes and brackets to what has passed the limits above. */
const INSTRUMENTED_LIMITS = { maxAstNodes: Infinity, maxDepth: Infinity };

/** Compiles CEL conditions, type-checked against the shapes of one manifest's actions and state. */
export class Conditions {
  /** The class of a Scope's `state`. */
  readonly State = class {};
  readonly #base = new Environment({ homogeneousAggregateLiterals: false, limits: LIMITS });
  readonly #views = new Views(this.#base);
  readonly #byAction = new Map<string, { written: Environment; instrumented: Environment }>();
  readonly #state: Struct;

  constructor(actions: Struct[], state: Record<string, Struct>, functions: ConditionFunction[]) {
    const fields = Object.entries(state).map(([name, shape]) => ({ name, shape }));
    this.#state = { type: 'struct', name: 'State', fields };
    for (const shape of actions) this.#views.declare(shape);
    const types = Object.fromEntries(fields.map(({ name, shape }) => [name, this.#views.declare(shape).type]));
    this.#base
      .registerType('State', { ctor: this.State, fields: types })
      .registerVariable('state', 'State')
      .registerVariable('proposer', 'string')
      .registerVariable('target', 'string')
      .registerFunction('is_nan(double): bool', (value: number) => Number.isNaN(value));
    for (const each of functions) {
      const { name, parameters, returns } = each;
      if (parameters.some((type) => isSchema(type) && !this.#views.named(type))) continue;
      this.#base.registerFunction(`${name}(${parameters.map(celName).join(', ')}): ${returns}`, handlerOf(each));
    }
  }

  /** Converts a value of a declared shape to the types that CEL works on. */
  view(shape: Struct): View {
    return this.#views.named(shape.name) as View;
  }

  compile(source: string, action: Struct): Condition {
    const { written, instrumented } = this.#environmentsFor(action);
    // The text is checked as its author wrote it, so that an error points into that.
    const { ast } = parseCondition(written, source);
    const uses = [...usesIn(ast)];
    const reads = [...new Set(uses.map(({ state }) => state))];
    // The type check does not look inside `has()`.
    const unknown = reads.find((state) => !this.#state.fields.some(({ name }) => name === state));
    if (unknown) throw new Error(`there is no state named ${unknown}`);
    const expression = parseCondition(instrumented, instrument(ast, { action, state: this.#state }));
    return { reads, uses, holds: (scope) => run(() => expression(scope)) };
  }

  #environmentsFor(action: Struct): { written: Environment; instrumented: Environment } {
    let environments = this.#byAction.get(action.name);
    if (!environments) {
      const written = this.#base.clone().registerVariable('action', celName(action.name));
      environments = { written, instrumented: registerChecks(written.clone({ limits: INSTRUMENTED_LIMITS })) };
      this.#byAction.set(action.name, environments);
    }
    return environments;
  }
}

const isSchema = (type: string): boolean => type.includes('/');

function parseCondition(environment: Environment, source: string): ReturnType<Environment['parse']> {
  const expression = environment.parse(source);
  const { error, type } = expression.check();
  if (error) throw error;
  if (type !== 'bool') throw new Error(`it gives ${type}, but a condition must give true or false`);
  return expression;
}

function run(expression: () => unknown): boolean {
  try {
    const result = metered(expression);
    if (typeof result !== 'boolean') throw new Error('the condition gave neither true nor false');
    return result;
  } catch (error) {
    // The full message quotes the instrumented text.
    throw error instanceof EvaluationError ? new Error(error.summary) : error;
  }
}

/** A function judges the NaNs within a message, such as a scan's, itself. Any other NaN, and any throw, denies. */
function handlerOf({ parameters, call }: ConditionFunction): (...values: unknown[]) => unknown {
  const takesMessage = parameters.map(isSchema);
  return (...values) => {
    for (const [index, value] of values.entries()) if (!takesMessage[index]) notNaN(value);
    try {
      return call(...(values as never[]));
    } catch (error) {
      return fail(error);
    }
  };
}

function* usesIn(node: ASTNode, parent?: ASTNode): Generator<Use> {
  if (node.op === '.' && node.args[0].op === 'id' && node.args[0].args === 'state') {
    return yield { state: node.args[1], field: parent && memberNameOf(parent) };
  }
  if (node.op === 'id' && node.args === 'state') throw new Error('name the state that it reads, as state.NAME');
  if (node.op === 'rcall' && node.args[0] === 'matches') {
    throw new Error(
      'matches() can take exponential time on a planner’s text; use startsWith, endsWith, contains or in',
    );
  }
  for (const child of childrenOf(node)) yield* usesIn(child, node);
}
