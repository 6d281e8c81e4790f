import { type Static, Type } from '@sinclair/typebox';
import { choice, closed, mapOf } from '../validator.js';
import type { Policy } from './compile.js';
import { answerOf, DryRun } from './dry-run.js';
import { normalizer, SchemaError } from './normalize.js';
import type { Readings } from './readings.js';

const { Optional: maybe } = Type;
const Fields = Type.Unsafe<Record<string, unknown>>({ type: 'object' });
const Given = {
  proposer: maybe(Type.String()),
  action: maybe(Type.String()),
  state: maybe(Fields),
  age_ms: maybe(mapOf(Type.Integer({ minimum: 0 }))),
};
const Case = closed({
  name: Type.String(),
  ...Given,
  before: maybe(Type.Array(closed({ proposer: Given.proposer, value: Fields, ago_ms: Type.Integer({ minimum: 0 }) }))),
  value: Fields,
  expect: closed({
    verdict: choice(['allow', 'replace', 'require_approval', 'deny']),
    rule: maybe(Type.String()),
    reason: maybe(Type.String()),
    value: maybe(Fields),
  }),
});
export const CasesSchema = closed({
  schema_version: maybe(Type.Literal(1)),
  defaults: maybe(closed(Given)),
  cases: Type.Array(Case, { minItems: 1 }),
});
export type Cases = Static<typeof CasesSchema>;

const NOW = 1_000_000_000_000;

/** Runs one case on a fresh policy. Says how it fails, or nothing. Throws if the case itself names something unknown. */
export function runCase(
  policy: Policy,
  given: Static<typeof Case>,
  defaults: Cases['defaults'] = {},
): string | undefined {
  const { proposer, action, value, expect, before = [] } = { ...defaults, ...given };
  if (action === undefined || !policy.actions.has(action))
    throw new Error(`its action must be one of ${[...policy.actions.keys()].join(', ')}`);
  for (const each of [proposer, ...before.map((earlier) => earlier.proposer ?? proposer)]) {
    const known = Object.keys(policy.manifest.proposers);
    if (!known.includes(each ?? '')) throw new Error(`its proposer must be one of ${known.join(', ')}`);
  }
  const readings = readingsOf(policy, overlay(defaults.state ?? {}, given.state ?? {}) as never, {
    ...defaults.age_ms,
    ...given.age_ms,
  });

  const run = new DryRun(policy);
  for (const earlier of before.toSorted((a, b) => b.ago_ms - a.ago_ms)) {
    run.decide(earlier.proposer ?? (proposer as string), action, earlier.value, NOW - earlier.ago_ms, readings);
  }
  const ruling = run.decide(proposer as string, action, value, NOW, readings);
  const { authorized, ...answer } = answerOf(ruling);
  // A typing error in the value must not pass for the denial that the case expects.
  const mistyped = ruling.reason === 'schema: malformed' && expect.reason !== ruling.reason;
  const mismatch = mistyped
    ? 'the value does not fit its schema'
    : difference(expect, { ...answer, value: authorized });
  const outcome = [`${answer.verdict} (${answer.reason}${answer.rule && `, rule ${answer.rule}`})`, ruling.detail];
  return mismatch && `${mismatch}; the decision is ${outcome.filter(Boolean).join(': ')}`;
}

function readingsOf(policy: Policy, state: Record<string, unknown>, ages: Record<string, number>): Readings {
  const readings: Readings = {};
  for (const name of Object.keys({ ...state, ...ages })) {
    const shape = policy.state.get(name)?.definition.shape;
    if (!shape) throw new Error(`the manifest has no state "${name}"`);
    if (state[name] === null || state[name] === undefined) continue;
    try {
      readings[name] = { observation: { value: normalizer(shape)(state[name]) }, ageMs: ages[name] ?? 0 };
    } catch (error) {
      throw error instanceof SchemaError ? new Error(`state.${name}: ${error}`) : error;
    }
  }
  return readings;
}

const isFields = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null;

/** Objects merge; lists and other values replace. */
function overlay(base: unknown, top: unknown): unknown {
  if (!isFields(base) || !isFields(top) || Array.isArray(top)) return top;
  return { ...base, ...Object.fromEntries(Object.entries(top).map(([key, item]) => [key, overlay(base[key], item)])) };
}

/** Compares only the fields that `expected` has. */
function difference(expected: unknown, actual: unknown, path = ''): string | undefined {
  if (Array.isArray(expected) && Array.isArray(actual) && expected.length !== actual.length) {
    return `${path} has ${actual.length} items, not ${expected.length}`;
  }
  if (isFields(expected) && isFields(actual)) {
    const differences = Object.entries(expected).map(([key, item]) =>
      difference(item, actual[key], path ? `${path}.${key}` : key),
    );
    return differences.find(Boolean);
  }
  const near = typeof expected === 'number' && Math.abs(expected - Number(actual)) <= 1e-9;
  const asFloat32 = typeof expected === 'number' && Math.fround(expected) === actual;
  return expected === actual || near || asFloat32
    ? undefined
    : `${path} is ${JSON.stringify(actual)}, not ${JSON.stringify(expected)}`;
}
