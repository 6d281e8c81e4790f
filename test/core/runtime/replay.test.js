import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { storedBundle } from '../../../dist/core/manifest/bundle.js';
import { compilePolicy } from '../../../dist/core/policy/compile.js';
import { LogReplay } from '../../../dist/core/runtime/replay.js';
import { World } from '../../support/core.js';
import { replayOf } from '../../support/replay.js';

const OUTRANKED = 'policy: outranked';
const latching = ({ proposers }) => (proposers.pilot.takeover = 'until_resumed');
const notLatching = ({ proposers }) => delete proposers.pilot.takeover;
const plan = (world) => world.move(0.5).decision.reason;
const drop = (world, proposer = 'pilot') => world.runtime.dropped(proposer, 'malformed', 1, 'base.move');

function assertReplays(world) {
  const { transitions, decisions } = replayOf(world);
  assert.deepEqual(transitions, {});
  assert.equal(decisions, world.records('decision').filter(({ state }) => state).length);
}

describe('a replay of the log', () => {
  it('gives control to a dropped proposal, for as long as the runtime did', async () => {
    const world = await World.start();
    drop(world);
    await world.pass(275);
    assert.equal(plan(world), OUTRANKED);
    await world.pass(25);
    assert.equal(plan(world), 'policy: allowed');
    assertReplays(world);
    assert.equal(replayOf(world, ({ proposers }) => (proposers.pilot.priority = 0)).changed, 1);
  });

  it('gives control to proposals over the rate', async () => {
    const world = await World.start(({ proposers }) => (proposers.pilot.max_rate_hz = 2));
    await world.pass(2000, () => {
      world.move(0.1, 'pilot');
      assert.equal(plan(world), OUTRANKED);
    });
    assertReplays(world);
  });

  it('needs one record for a flood of dropped proposals', async () => {
    const world = await World.start();
    await world.pass(2000, () => {
      for (let count = 0; count < 20; count++) drop(world);
    });
    assert.equal(plan(world), OUTRANKED);
    assert.equal(world.records('claim').length, 1);
    assertReplays(world);
  });

  it('lets a dropped proposal take over until someone resumes, if the manifest does', async () => {
    const world = await World.start(latching, { durable: true });
    drop(world);
    await world.restart();
    assert.equal(plan(world), OUTRANKED);
    drop(world);
    world.runtime.resume('the test');
    await world.pass(500);
    assert.equal(plan(world), 'policy: allowed');
    assertReplays(world);
    assert.equal(replayOf(world, notLatching).changed, 1);
  });

  for (const step of [6000, 900, -900, -2000]) {
    it(`times control across a clock step of ${step} ms, also before the runtime notices it`, async () => {
      const world = await World.start(({ actions }) => (actions['base.move'].hold_ms = 5000));
      world.move(0.1, 'pilot');
      world.clock.wall += step;
      assert.equal(plan(world), OUTRANKED);
      await world.pass(4975);
      assert.equal(plan(world), OUTRANKED);
      await world.pass(25);
      assert.equal(plan(world), 'policy: allowed');
      assertReplays(world);
    });
  }

  it('knows of a takeover whose records were removed before a restart', async () => {
    const world = await World.start(latching, { durable: true });
    world.move(0, 'pilot');
    await world.pass(2100);
    world.log.database.prepare('DELETE FROM log WHERE seq <= ?').run(world.log.lastCheckpoint());
    await world.restart();
    assert.equal(plan(world), OUTRANKED);
    assert.match(world.records('event')[0].detail, /pilot's takeover of device:base stands/);
    assertReplays(world);
  });

  it('gives the same decisions for any mix of proposals, drops, resumes and clock steps', async () => {
    const proposer = fc.constantFrom('planner', 'pilot', 'warden');
    const step = fc.oneof(
      proposer.map((id) => (world) => world.move(0.5, id)),
      proposer.map((id) => (world) => drop(world, id)),
      fc.integer({ min: 1, max: 400 }).map((ms) => (world) => world.pass(ms)),
      fc.integer({ min: -1500, max: 1500 }).map((ms) => (world) => (world.clock.wall += ms)),
      fc.constant((world) => world.runtime.resume('the test')),
    );
    const property = fc.asyncProperty(fc.array(step, { minLength: 30, maxLength: 40 }), async (steps) => {
      const world = await World.start((manifest) => {
        manifest.isolation.warden = { ...manifest.isolation.pilot, credentials: '/warden' };
        manifest.proposers.warden = { isolation: 'warden', actions: ['base.move'], priority: 20, max_rate_hz: 2 };
        latching(manifest);
      });
      for (const act of steps) await act(world);
      assertReplays(world);
    });
    await fc.assert(property, { seed: 1, numRuns: 25 });
  });

  it('gives the same decisions for a log of 0.1.0', () => {
    const text = readFileSync(new URL('../formats/0.1.0/export.jsonl', import.meta.url), 'utf8');
    const records = text
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    const { manifest } = storedBundle(records.find(({ event }) => event === 'bundle_activated').signed);
    const replay = new LogReplay(compilePolicy(manifest, [new World().domain]).policy);
    for (const record of records) replay.add(record);
    assert.deepEqual(replay.comparison.transitions, {});
    assert.ok(replay.comparison.decisions > 0);
  });
});
