import assert from 'node:assert/strict';
import { manifestProblems } from '../../../dist/core/manifest/check.js';
import { compilePolicy } from '../../../dist/core/policy/compile.js';
import { DryRun } from '../../../dist/core/policy/dry-run.js';
import { robotPolicies } from '../../../dist/robot/index.js';
import { messageShape } from '../../../dist/ros2/interfaces.js';
import { draftManifest, struct } from '../../support/core.js';

export const listOf = (of, length) => ({ type: 'list', of: of.type ? of : { type: of }, length });

const Point = struct('test/Point', { x: 'float32', y: 'float64' });
export const Sample = struct('test/Sample', {
  single: 'float32',
  double: 'float64',
  count: 'int64',
  text: 'string',
  singles: listOf('float32'),
  doubles: listOf('float64'),
  point: Point,
  points: listOf(Point),
  named: { type: 'map', of: { type: 'float32' } },
});
export const ALLOW = { id: 'rest', verdict: 'allow' };

/** Compiles a manifest whose action is `base.move`. Schemas are ROS 2's, test/Sample, or among `shapes`. */
export function compile(action, { state = { s: Sample.name }, shapes = [], ...extensions } = {}) {
  const manifest = draftManifest((draft) => {
    draft.actions['base.move'] = { schema: Sample.name, ttl_ms: 200, rules: [ALLOW], ...action };
    draft.actions['crane.lift'] = { schema: Sample.name, ttl_ms: 200, rules: [ALLOW] };
    const entries = Object.entries(state).map(([name, schema]) => [name, { topic: name, schema, max_age_ms: 200 }]);
    draft.state = Object.fromEntries(entries);
  });
  assert.deepEqual(manifestProblems(manifest), []);
  const schema = (name) => ({ shape: [Sample, ...shapes].find((one) => one.name === name) ?? messageShape(name) });
  return compilePolicy(manifest, [robotPolicies, { schema, ...extensions }]);
}

/** Gives a function from a proposed value and the state to the ruling. */
export function judge(action, options) {
  const { policy, problems } = compile(action, options);
  assert.deepEqual(problems, []);
  return (value = {}, state = {}) => {
    const readings = Object.entries(state).map(([name, value]) => [name, { observation: { value }, ageMs: 0 }]);
    return new DryRun(policy).decide(
      { proposer: 'planner', action: 'base.move', value, at: 0 },
      Object.fromEntries(readings),
    );
  };
}

/** Gives a function from a proposed value and the state to true, false, or the reason why the condition has no answer. */
export function condition(when, { schema = Sample.name, ...options } = {}) {
  const decide = judge({ schema, rules: [{ id: 'tested', when, verdict: 'deny' }, ALLOW] }, options);
  return (value, state) => {
    const { reason } = decide(value, state);
    return { 'policy: denied': true, 'policy: allowed': false }[reason] ?? reason;
  };
}

/** A whole test/Sample, as a driver would give it. */
export const sample = (fields) => ({
  single: 0,
  double: 0,
  count: 0n,
  text: '',
  singles: new Float32Array(0),
  doubles: new Float64Array(0),
  point: { x: 0, y: 0 },
  points: [],
  named: {},
  ...fields,
});
