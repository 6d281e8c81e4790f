// The cases of `interlock policy test`.
import type { Static } from '@sinclair/typebox';
import { choice, closed, mapOf, Type } from '../validator.js';
import { describeVerdict } from './comparison.js';
import type { Policy } from './compile.js';
import { checkName, type PolicyAnswer, PolicyRun, type Stamps } from './run.js';

const Fields = Type.Unsafe<Record<string, unknown>>({ type: 'object' });
const Milliseconds = Type.Integer({ minimum: 0 });
const Setting = {
  proposer: Type.Optional(Type.String()),
  action: Type.Optional(Type.String()),
  state: Type.Optional(Fields),
  age_ms: Type.Optional(mapOf(Milliseconds)),
};
const Case = closed({
  name: Type.String(),
  ...Setting,
  before: Type.Optional(Type.Array(closed({ proposer: Setting.proposer, value: Fields, ago_ms: Milliseconds }))),
  value: Fields,
  expect: closed({
    verdict: choice(['allow', 'replace', 'require_approval', 'deny']),
    rule: Type.Optional(Type.String()),
    reason: Type.Optional(Type.String()),
    value: Type.Optional(Fields),
  }),
});
export const CasesSchema = closed({
  schema_version: Type.Optional(Type.Literal(1)),
  defaults: Type.Optional(closed(Setting)),
  cases: Type.Array(Case, { minItems: 1 }),
});
export type Cases = Static<typeof CasesSchema>;
type Case = Static<typeof Case>;

const NOW = 1_000_000_000_000;

/** Runs one case in a run of its own. Says how it fails, or nothing. Throws if the case names something unknown. */
export function runCase(policy: Policy, given: Case, defaults: Cases['defaults'] = {}): string | undefined {
  const { proposer = '', action = '', value, expect, before = [] } = { ...defaults, ...given };
  const state = overlay(defaults.state ?? {}, given.state ?? {}) as Record<string, unknown>;
  const ages = { ...defaults.age_ms, ...given.age_ms };
  const history = before.toSorted((one, other) => other.ago_ms - one.ago_ms);

  // A case states one value and one age for all its proposals. State that is `on_change` does not grow older.
  const run = new PolicyRun(policy, statedAges(policy, ages), { on_change: true, publishers: 1 });
  const start = NOW - (history[0]?.ago_ms ?? 0);
  for (const name of Object.keys({ ...state, ...ages })) {
    checkName('state', name, Object.keys(policy.manifest.state));
    if (state[name] !== null && state[name] !== undefined) run.observe(name, state[name], start);
  }
  for (const earlier of history) {
    run.propose({ proposer: earlier.proposer ?? proposer, action, value: earlier.value, at: NOW - earlier.ago_ms });
  }
  const answer = run.propose({ proposer, action, value, at: NOW });

  const mismatch = mismatchOf(expect, answer);
  if (!mismatch) return undefined;
  const failure = `${mismatch}; the decision is ${describeVerdict(answer)}`;
  return answer.detail ? `${failure}: ${answer.detail}` : failure;
}

/** Takes each state's age from the case, whatever its stamp says. */
function statedAges(policy: Policy, ages: Record<string, number>): Stamps {
  return {
    originOf(name, _message, _at, { publisher }) {
      const limit = policy.state.get(name)?.maxAgeMs as number;
      return { publisher, problem: (ages[name] ?? 0) > limit ? `is older than ${limit} ms` : undefined };
    },
    madeAt: ({ at }) => at,
  };
}

function mismatchOf(expect: Case['expect'], answer: PolicyAnswer): string | undefined {
  // A typing error in the value must not pass for the denial that the case expects.
  const mistyped = answer.reason === 'schema: malformed' && expect.reason !== answer.reason;
  if (mistyped) return 'the value does not fit its schema';
  return difference(expect, { ...answer, value: answer.authorized ?? answer.pending });
}

const isObject = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null;

/** Objects merge; lists and other values replace. */
function overlay(base: unknown, top: unknown): unknown {
  if (!isObject(base) || !isObject(top) || Array.isArray(top)) return top;
  return { ...base, ...Object.fromEntries(Object.entries(top).map(([key, item]) => [key, overlay(base[key], item)])) };
}

/** Compares only the fields that `expected` has. */
function difference(expected: unknown, actual: unknown, path = ''): string | undefined {
  if (Array.isArray(expected) && Array.isArray(actual) && expected.length !== actual.length) {
    return `${path} has ${actual.length} items, not ${expected.length}`;
  }
  if (isObject(expected) && isObject(actual)) {
    const differences = Object.entries(expected).map(([key, item]) =>
      difference(item, actual[key], path ? `${path}.${key}` : key),
    );
    return differences.find(Boolean);
  }
  const near = typeof expected === 'number' && Math.abs(expected - Number(actual)) <= 1e-9;
  const sameAsFloat32 = typeof expected === 'number' && Math.fround(expected) === actual;
  if (expected === actual || near || sameAsFloat32) return undefined;
  return `${path} is ${JSON.stringify(actual)}, not ${JSON.stringify(expected)}`;
}
