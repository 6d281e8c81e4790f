import assert from 'node:assert/strict';
import fc from 'fast-check';
import { gainsOf } from '../../../dist/sros2/diff/grants.js';
import { Representatives } from '../../../dist/sros2/diff/names.js';
import { applyGrant } from '../../../dist/sros2/documents/evaluate.js';
import { MODELS } from '../../../dist/sros2/documents/models.js';

const joined = (pieces, minLength, maxLength) =>
  fc.array(fc.constantFrom(...pieces), { minLength, maxLength }).map((parts) => parts.join(''));
const pattern = joined(['a', 'a', 'b', '*', '*', '?', '[ab]', '[!a]', '[^a]', 'é'], 1, 3);
const block = fc.record({
  operation: fc.constantFrom('publish', 'publish', 'subscribe'),
  topics: fc.array(fc.record({ pattern, line: fc.nat(1000) }), { minLength: 1, maxLength: 2 }),
  partitions: fc.oneof(fc.constant([]), fc.array(joined(['p', '*', '?'], 0, 2), { maxLength: 2 })),
  tagged: fc.constantFrom(false, false, true),
});
const rule = fc.record({
  allow: fc.constantFrom(true, true, false),
  line: fc.constant(1),
  domains: fc.constantFrom([[0, 0]], [[0, 0]], [[0, 1]], [[1, Infinity]]),
  criteria: fc.array(block, { minLength: 1, maxLength: 2 }),
});
const grant = fc.record({
  rules: fc.array(rule, { maxLength: 3 }),
  defaultAllow: fc.constantFrom(false, false, false, true),
  defaultLine: fc.constant(2),
});
/** Unrelated grants nearly always differ, so most pairs are one rule apart. */
const pair = fc.oneof(
  fc.tuple(grant, fc.array(grant, { maxLength: 2 })),
  fc.tuple(grant, rule, fc.nat(3), fc.boolean()).map(([one, extra, at, swap]) => {
    const other = { ...one, rules: one.rules.toSpliced(at, 0, extra) };
    return swap ? [one, [other]] : [other, [one]];
  }),
);

const LETTERS = ['a', 'b', 'c', '^', 'é'];
const TOPICS = ['', ...LETTERS].flatMap((a) => ['', ...LETTERS].flatMap((b) => LETTERS.map((c) => a + b + c)));

describe('the gains of a grant', () => {
  it('are real, and none that the evaluator finds by trying names is missed', () => {
    const names = new Representatives();
    const outcomes = { wider: 0, same: 0 };
    const property = fc.property(pair, fc.constantFrom(...MODELS), ([next, earlier], model) => {
      const isGain = (access) =>
        applyGrant(next, access, model).allowed && !earlier.some((old) => applyGrant(old, access, model).allowed);
      const gains = gainsOf(next, earlier, model, names, 'permissions.xml').filter(({ topic }) => topic);
      for (const gain of gains) assert(isGain({ ...gain, partitions: [gain.partition ?? ''] }), JSON.stringify(gain));
      for (const operation of ['publish', 'subscribe']) {
        const reported = gains.some((gain) => gain.operation === operation);
        outcomes[reported ? 'wider' : 'same']++;
        for (const topic of reported ? [] : new Set(TOPICS)) {
          for (const domain of [0, 1, 2]) {
            for (const partition of ['', 'p', 'q', 'pq', '*', 'qqp']) {
              if (isGain({ operation, domain, topic, partitions: [partition] }))
                assert.fail(`${topic} in "${partition}"`);
            }
          }
        }
      }
    });
    fc.assert(property, { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 250) });
    assert(outcomes.wider > 50 && outcomes.same > 50, JSON.stringify(outcomes));
  });

  it('refuses wildcards whose comparison would not end', () => {
    const lists = [[`*a${'?'.repeat(40)}`]];
    assert.throws(
      () => new Representatives().of('topic', lists, 'posix', 'p.xml'),
      /p\.xml: its wildcards are too intricate/,
    );
  });
});
