import assert from 'node:assert/strict';
import { contentOf, untilStopped, World } from '../../support/core.js';
import { replayOf } from '../../support/replay.js';

const clamp = (id, max, when) => ({ id, when, verdict: 'replace', transform: 'test.clamp', inputs: { max } });
const CRAWL = [clamp('limit', 1), clamp('crawl', 0.1, 'state.estop.on')];

async function start(rules, setpoint = false) {
  const world = new World();
  const { schema } = world.domain;
  world.domain.schema = (name) => ({ ...schema(name), setpoint });
  return world.start(({ actions }) => (actions['base.move'].rules = rules));
}

describe('an action in effect', () => {
  it('stops when a replace rule comes to change it, and not when that leaves it as it is', async () => {
    for (const [speed, after] of [
      [0.8, 0],
      [0.05, 0.05],
    ]) {
      const world = await start(CRAWL);
      world.move(speed);
      world.estop = true;
      await world.pass(25);
      assert.equal(world.base.target.speeds.at(-1), after);
    }
  });

  it('goes on when the rules come to allow more', async () => {
    const world = await start(CRAWL);
    world.estop = true;
    await world.pass(25);
    world.move(0.8);
    world.estop = false;
    await world.pass(100);
    assert.deepEqual(world.base.target.speeds, [0, 0.1]);
  });

  it('is slowed if it is a setpoint, for no longer than it had left, and the log replays', async () => {
    const world = await start(CRAWL, true);
    const { decision } = world.move(0.8);
    await world.pass(100);
    world.estop = true;
    await world.pass(175);
    assert.deepEqual(world.base.target.speeds, [0, 0.8, 0.1]);
    const { revision, request_id, rule, envelope } = world.last('decision');
    assert.deepEqual([revision, request_id, rule], [true, decision.decision_id, 'crawl']);
    assert.equal(contentOf(envelope).agent_id, 'planner');
    await world.pass(25);
    assert.equal(world.base.target.speeds.at(-1), 0);
    world.move(0.8);
    assert.deepEqual([replayOf(world).decisions, replayOf(world).changed, world.records('deviation')], [2, 0, []]);
  });

  it('stops when it comes to need an approval', async () => {
    const world = await start([{ id: 'ask', when: 'state.estop.on', verdict: 'require_approval' }, clamp('limit', 1)]);
    world.move(1);
    world.estop = true;
    await world.pass(25);
    assert.deepEqual([world.base.target.speeds.at(-1), world.last('stop').reason], [0, 'policy: approval_required']);
  });

  it('is judged by a bundle that comes after it', async () => {
    const world = await World.start();
    world.crane.target.behave = untilStopped;
    const told = world.lift(50);
    const stricter = { id: 'light', when: 'action.load > 10.0', verdict: 'deny' };
    await world.swap(({ actions }) => actions['crane.lift'].rules.unshift(stricter));
    await world.pass(25);
    assert.deepEqual([told.outcome.status, world.last('stop').detail], ['cancelled', 'rule light']);
  });
});

describe('a state with two publishers', () => {
  async function decide(rules, values) {
    const world = await start(rules);
    for (const [publisher, on] of Object.entries(values))
      world.runtime.observe('estop', { on }, undefined, { publisher });
    const { decision } = world.move(0.8);
    assert.equal(replayOf(world).changed, 0);
    return decision.authorized?.speed ?? decision.reason;
  }

  it('allows only what the rules allow for each of them', async () => {
    const both = { a: true, b: false };
    const deny = [{ id: 'estop', when: 'state.estop.on', verdict: 'deny' }, clamp('limit', 1)];
    assert.equal(await decide(deny, both), 'policy: denied');
    assert.equal(await decide(deny, { a: false, b: false }), 0.8);
    assert.equal(
      await decide([{ id: 'go', when: '!state.estop.on', verdict: 'allow' }], both),
      'policy: no_matching_rule',
    );
    assert.equal(await decide(CRAWL, both), 0.1);
    const fixed = (when, speed) => ({ id: `to${speed}`, when, verdict: 'replace', value: { speed } });
    assert.equal(await decide([fixed('state.estop.on', 1), fixed('!state.estop.on', 2)], both), 'state: conflicting');
  });
});
