import assert from 'node:assert/strict';
import { compilePolicy } from '../../../dist/core/policy/compile.js';
import { LogReplay } from '../../../dist/core/runtime/replay.js';
import { approvalOf, transform, World } from '../../support/core.js';
import { ALLOW, compile, judge } from './support.js';

describe('allow_nan', () => {
  const allow_nan = ['singles', 'point.x', 'points.y'];

  it('signs a NaN in the named fields as text, however it was proposed', () => {
    const decide = judge({ allow_nan });
    const proposed = (nan) => ({ singles: [1, nan], point: { x: nan }, points: [{ y: nan }] });
    const { parameters } = decide(proposed(NaN)).grant;
    assert.match(
      parameters,
      /"point":{"x":"NaN","y":0},"points":\[{"x":0,"y":"NaN"}\],"single":0,"singles":\[1,"NaN"\]/,
    );
    assert.equal(decide(proposed('NaN')).grant.parameters, parameters);
  });

  it('still denies infinities, and a NaN anywhere else', () => {
    const decide = judge({ allow_nan });
    const values = [
      { singles: [Infinity] },
      { singles: [1e39] },
      { single: NaN },
      { single: 'NaN' },
      { point: { y: NaN } },
      { points: [{ x: NaN }] },
    ];
    for (const value of values) assert.equal(decide(value).reason, 'schema: non_finite');
    for (const item of [null, 'Infinity', '1']) assert.equal(decide({ singles: [item] }).reason, 'schema: malformed');
  });

  it('lets a rule test for it, and denies in a rule that compares it', () => {
    const reasons = (when) => {
      const decide = judge({ allow_nan, rules: [{ id: 'far', when, verdict: 'deny' }, ALLOW] });
      return [NaN, 1, 9].map((x) => decide({ point: { x } }).reason.replace('policy: ', ''));
    };
    assert.deepEqual(reasons('action.point.x > 5.0'), ['not_finite', 'allowed', 'denied']);
    assert.deepEqual(reasons('!is_nan(action.point.x) && action.point.x > 5.0'), ['allowed', 'allowed', 'denied']);
  });

  it('gives transforms and validators the number', () => {
    const seen = [];
    const halve = transform('test.halve', (value) => {
      seen.push(value.point.x);
      return value.double > 1 ? { ...value, double: value.double / 2 } : value;
    });
    const validator = { id: 'test.look', claims: () => true, validate: ({ point }) => void seen.push(point.x) };
    const rules = [{ id: 'halve', verdict: 'replace', transform: halve.id }];
    const decide = judge({ allow_nan, rules }, { transforms: [halve], validators: [validator] });
    const { verdict, grant } = decide({ double: 4, point: { x: NaN } });
    assert.deepEqual([verdict, grant.value.double, grant.value.point.x], ['replace', 2, 'NaN']);
    assert.equal(decide({ point: { x: NaN } }).verdict, 'allow');
    assert.deepEqual(seen, [NaN, NaN, NaN, NaN]);
  });

  it('does not carry a NaN past a limit on that field', () => {
    const limits = { id: 'limits', verdict: 'replace', transform: 'builtin.velocity_limits' };
    const rules = [{ ...limits, inputs: { linear: 1, angular: 1 } }];
    const decide = judge({ schema: 'geometry_msgs/msg/Twist', allow_nan: ['linear.x'], rules });
    assert.equal(decide({ linear: { x: NaN } }).reason, 'policy: not_finite');
  });

  const REFUSED = {
    place: /no field "place" in test\/Sample, whose fields are single, double/,
    'point.z': /no field "z" in test\/Point/,
    'singles.0': /no field "0" in float32/,
    count: /only a float can be NaN, and "count" is of type int64/,
    point: /only a float can be NaN/,
    named: /only a float can be NaN/,
  };
  for (const [path, message] of Object.entries(REFUSED)) {
    it(`may not name ${path}`, () => {
      const [problem] = compile({ allow_nan: ['single', path] }).problems;
      assert.deepEqual(problem.path, ['actions', 'base.move', 'allow_nan', 1]);
      assert.match(problem.message, message);
    });
  }

  describe('in the runtime and an adapter', () => {
    const unsetSpeed = (rules) => (manifest) => {
      const safe_action = { after_ms: 300, value: { speed: 'NaN' } };
      Object.assign(manifest.actions['base.move'], { allow_nan: ['speed'], safe_action, rules });
    };

    it('gives the enactor a real NaN, in a safe action too, under receipts that match and a log that replays', async () => {
      const fast = { id: 'fast', when: '!is_nan(action.speed) && action.speed > 1.0', verdict: 'deny' };
      const world = await World.start(unsetSpeed([fast, ALLOW]));
      assert.equal(world.move(NaN).outcome.status, 'enacted');
      for (const speed of [1, 2, Infinity]) world.move(speed);
      await world.pass(100);
      assert.deepEqual(world.base.target.speeds, [NaN, NaN, 1, NaN]);
      assert.equal(world.boundary().healthy, true);

      const replay = new LogReplay(compilePolicy(world.runtime.bundle.manifest, [world.domain]).policy);
      for (const line of world.log.lines(1, world.log.range().last)) replay.add(JSON.parse(line));
      assert.deepEqual([replay.comparison.decisions, replay.comparison.changed], [4, 0]);
    });

    it('can be approved', async () => {
      const world = await World.start(unsetSpeed([{ id: 'ask', verdict: 'require_approval' }]));
      const told = world.move(NaN);
      world.runtime.approve(approvalOf(world.last('decision').approval_request));
      await world.pass(50);
      assert.equal(told.outcome.status, 'enacted');
      assert.deepEqual(world.base.target.speeds, [NaN, NaN]);
    });
  });
});
