import type { Policy } from './compile.js';
import { FaultError } from './fault-error.js';
import type { Shape } from './shape.js';

/** The most combinations of different publishers' values that one decision weighs. */
const MAX_COMBINATIONS = 64;
/** A list of a fixed length up to this is converted and logged even if no rule reads it. */
const SMALL_LIST = 64;

/** One value of a state. The same object stands for it until a newer one arrives, so its view is made once. */
export interface Observation {
  value: unknown;
  /** A view is typed for the policy that made it. */
  view?: { policy: Policy; value: unknown };
}

export interface Reading {
  observation: Observation;
  /** What the state's other publishers say, where that differs. */
  others?: Observation[];
  /** The age of the oldest publisher's value. */
  ageMs: number;
  /** Why it is stale whatever its age, as words that follow the state's name. */
  problem?: string;
}

/** The state at the moment of one decision. What was never observed is left out. */
export type Readings = Record<string, Reading | undefined>;

/** Throws a FaultError unless each of these states has arrived, and is fresh. */
export function requireFresh(policy: Policy, readings: Readings, names: readonly string[] = []): void {
  for (const name of names) {
    const reading = readings[name];
    if (!reading) throw new FaultError('state: missing', `nothing has arrived for state.${name}`);
    if (reading.problem) throw new FaultError('state: stale', `state.${name} ${reading.problem}`);
    const limit = policy.state.get(name)?.maxAgeMs as number;
    // Written this way round, an age that is NaN is stale too.
    if (!(reading.ageMs <= limit)) throw new FaultError('state: stale', `state.${name} is older than ${limit} ms`);
  }
}

/** The `state` variable of a condition. */
export function stateView(policy: Policy, readings: Readings, names: readonly string[]): object {
  requireFresh(policy, readings, names);
  const state = new policy.State() as Record<string, unknown>;
  for (const name of names) {
    const observation = readings[name]?.observation as Observation;
    if (observation.view?.policy !== policy) {
      observation.view = { policy, value: policy.state.get(name)?.view(observation.value) };
    }
    state[name] = observation.view.value;
  }
  return state;
}

/** Every way to take one publisher's value for each state. */
export function combinations(readings: Readings): Readings[] {
  let all = [readings];
  for (const name in readings) {
    const reading = readings[name];
    if (!reading?.others) continue;
    const values = [reading.observation, ...reading.others];
    all = all.flatMap((one) => values.map((observation) => ({ ...one, [name]: { ...reading, observation } })));
    if (all.length > MAX_COMBINATIONS) {
      throw new FaultError('state: conflicting', `its publishers differ in over ${MAX_COMBINATIONS} ways`);
    }
  }
  return all;
}

/**
 * The fields of a state that are converted and logged, or nothing for all: those that rules read, and
 * the small ones.
 */
export function convertedFields({ state }: Policy, name: string): string[] | undefined {
  const { definition, fields: read } = state.get(name) ?? {};
  if (!definition || !read || definition.join) return undefined;
  const { fields } = definition.shape;
  const converted = fields.filter((field) => read.includes(field.name) || isSmall(field.shape));
  return converted.length < fields.length ? converted.map((field) => field.name) : undefined;
}

function isSmall(shape: Shape): boolean {
  if (shape.type === 'struct') return shape.fields.every((field) => isSmall(field.shape));
  if (shape.type === 'list') return (shape.length ?? Infinity) <= SMALL_LIST && isSmall(shape.of);
  return shape.type !== 'map';
}
