import assert from 'node:assert/strict';
import { approvalOf, PROVEN, untilStopped, World } from '../../support/core.js';

const latching = ({ proposers }) => (proposers.pilot.takeover = 'until_resumed');
const speedOf = (world) => world.base.target.speeds.at(-1);

/** Gives the base a second action kind, which only the planner may use. */
function nudging({ actions, proposers, execution_boundaries }) {
  actions['base.nudge'] = structuredClone(actions['base.move']);
  proposers.planner.actions.push('base.nudge');
  execution_boundaries[0].action_kinds.push('base.nudge');
}

describe('control of a target', () => {
  it('goes to a higher priority whose proposal is refused before the rules, or shed', async () => {
    const interruptions = [
      (world) => world.propose('base.move', { speed: 0 }, 'pilot', world.clock.now() - 1000),
      (world) => world.runtime.dropped('pilot', 'malformed', 1),
    ];
    for (const interrupt of interruptions) {
      const world = await World.start();
      world.move(1);
      interrupt(world);
      world.flush();
      assert.equal(speedOf(world), 0);
      assert.equal(world.move(1).decision.reason, 'policy: outranked');
    }
  });

  it('is not disturbed by what a lower priority gets wrong', async () => {
    const world = await World.start();
    world.move(1, 'pilot');
    world.runtime.dropped('planner', 'malformed', 1);
    world.propose('base.move', { speed: 0 }, 'planner', world.clock.now() - 1000);
    assert.deepEqual(world.base.target.speeds, [0, 1]);
  });

  it('holds across the action kinds of one target, which share one watchdog', async () => {
    const world = await World.start(nudging);
    const nudge = () => world.propose('base.nudge', { speed: 0.3 });
    world.move(1);
    await world.pass(1000, nudge);
    assert.deepEqual(new Set(world.base.target.speeds.slice(3)), new Set([0.3]));
    world.move(Number.NaN, 'pilot');
    assert.equal(speedOf(world), 0);
    assert.equal(nudge().decision.reason, 'policy: outranked');
  });

  it('stops for a proposal over the rate, which may have been a stop', async () => {
    const world = await World.start(({ proposers }) => (proposers.planner.max_rate_hz = 2));
    world.move(1);
    assert.equal(world.move(0).decision.reason, 'proposal: rate_limited');
    assert.deepEqual([speedOf(world), world.last('stop').reason], [0, 'proposal: rate_limited']);
  });

  it('stops when the adapter refuses the command that would have replaced the last', async () => {
    const world = await World.start(({ actions }) => (actions['base.move'].safe_action.after_ms = 30_000));
    world.move(1);
    world.onLink = (packet) => (packet.kind === 'authorization' ? { ...packet, parameters: '{}' } : packet);
    assert.equal(world.move(0.1).outcome.status, 'refused');
    assert.deepEqual([speedOf(world), world.last('receipt').reason], [0, 'STOP_NOT_ENACTED']);
  });

  it('repeats a stop that the link lost', async () => {
    const world = await World.start(({ actions }) => (actions['base.move'].safe_action.after_ms = 30_000));
    world.move(1);
    world.onLink = () => undefined;
    world.move(Number.NaN);
    world.onLink = (packet) => packet;
    await world.pass(250);
    assert.equal(speedOf(world), 0);
    world.move(0.5);
    await world.pass(1000);
    assert.equal(speedOf(world), 0.5);
  });

  it("cancels a lower priority's goal, and keeps it out while the higher one's runs", async () => {
    const world = await World.start(({ proposers }) => proposers.pilot.actions.push('crane.lift'));
    world.crane.target.behave = untilStopped;
    const lower = world.lift();
    const higher = world.propose('crane.lift', { to: '/yard/b' }, 'pilot');
    await world.pass(2000);
    assert.deepEqual([lower.outcome.reason, higher.outcome], ['OUTRANKED', undefined]);
    assert.equal(world.lift().decision.reason, 'policy: outranked');
  });

  it('stays taken over through a swap and a restart, until someone resumes', async () => {
    const world = await World.start(latching, { durable: true });
    world.move(0, 'pilot');
    await world.swap(latching);
    await world.restart();
    await world.pass(5000);
    assert.equal(world.move(1).decision.reason, 'policy: outranked');
    assert.equal(world.boundary().held, 'taken over by pilot, until someone resumes');
    assert.equal(world.lift().outcome.status, 'enacted');
    assert.deepEqual(world.runtime.resume('the test'), ["pilot's takeover of device:base"]);
    assert.equal(world.move(1).outcome.status, 'enacted');
  });

  it('is denied to everyone during a pause, which stops all and outlasts a restart', async () => {
    const world = await World.start(undefined, { durable: true });
    world.crane.target.behave = untilStopped;
    const lift = world.lift();
    world.move(1);
    world.runtime.pause('the test');
    await world.pass(25);
    assert.deepEqual([speedOf(world), lift.outcome.reason], [0, 'PAUSED']);
    await world.restart();
    assert.equal(world.move(1, 'pilot').decision.reason, 'operator: paused');
    world.runtime.resume('the test');
    await world.pass(500);
    assert.equal(world.move(1).outcome.status, 'enacted');
  });

  it('denies what waited in a queue while the runtime did not run', async () => {
    const world = await World.start();
    world.clock.pass(600);
    world.base.adapter.tick();
    world.flush();
    world.runtime.tick();
    assert.equal(world.lift().outcome.status, 'enacted');
    assert.equal(world.move(1).decision.reason, 'proposal: stale');
  });
});

describe('a proposal that waits for its attestation', () => {
  /** Each attestation of the base then waits for `release`. */
  async function attestingSlowly(edit = () => {}) {
    const world = await World.start((manifest) => {
      delete manifest.execution_boundaries[0].requirements;
      edit(manifest);
    });
    const answers = [];
    const slow = () => (world.provider.answer = () => new Promise((resolve) => answers.push(resolve)));
    const release = () => {
      world.provider.answer = () => PROVEN;
      for (const answer of answers) answer(PROVEN);
      return world.pass(50);
    };
    return { world, slow, release };
  }

  it('can be cancelled after its approval', async () => {
    const asking = ({ actions }) => actions['base.move'].rules.unshift({ id: 'ask', verdict: 'require_approval' });
    const { world, slow, release } = await attestingSlowly(asking);
    const told = world.move(1);
    slow();
    world.runtime.approve(approvalOf(world.last('decision').approval_request));
    await world.pass(25);
    world.runtime.cancel('planner', told.decision.decision_id);
    await release();
    assert.deepEqual([told.outcome.reason, world.base.target.speeds], ['proposal: cancelled', [0]]);
  });

  it('can be withdrawn before it has a decision', async () => {
    const { world, slow, release } = await attestingSlowly();
    const withdrawal = new AbortController();
    slow();
    world.runtime.propose([
      { proposer: 'planner', action: 'base.move', value: { speed: 1 }, signal: withdrawal.signal },
    ]);
    withdrawal.abort();
    await release();
    assert.deepEqual([world.last('decision').reason, world.base.target.speeds], ['proposal: cancelled', [0]]);
  });

  it("does not overtake its proposer's later proposal that was shed, which may have been a stop", async () => {
    const { world, slow, release } = await attestingSlowly(({ proposers }) => (proposers.planner.max_rate_hz = 4));
    slow();
    const earlier = [world.move(0.8), world.move(0.9)];
    assert.equal(world.move(0).decision.reason, 'proposal: rate_limited');
    await release();
    for (const { outcome } of earlier) assert.equal(outcome.reason, 'proposal: cancelled');
    assert.deepEqual([world.records('decision').length, world.base.target.speeds], [2, [0]]);
  });

  it('outlasts what is shed for another proposer or another target', async () => {
    const { world, slow, release } = await attestingSlowly(({ proposers }) =>
      proposers.pilot.actions.push('crane.lift'),
    );
    slow();
    const told = world.move(0.8, 'pilot');
    world.runtime.dropped('planner', 'malformed', 1);
    world.runtime.dropped('pilot', 'malformed', 1, 'crane.lift');
    await release();
    assert.equal(told.outcome.status, 'enacted');
  });

  it('stops a lower priority at once', async () => {
    const { world, slow, release } = await attestingSlowly();
    world.move(1);
    slow();
    const told = world.move(0.2, 'pilot');
    assert.deepEqual([told.decision, speedOf(world)], [undefined, 0]);
    await release();
    assert.equal(speedOf(world), 0.2);
  });
});
