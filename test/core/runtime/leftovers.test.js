import assert from 'node:assert/strict';
import { Station, signedBundle, World } from '../../support/core.js';

const lasting = ({ actions }) => (actions['base.move'].safe_action.after_ms = 30_000);
const speed = (world) => world.base.target.speeds.at(-1);

describe('a long command', () => {
  it('stops when a slow adapter refuses each of its successors in turn', async () => {
    const world = await World.start(lasting);
    world.base.crash();
    world.base.syncInBackground = true;
    await world.base.start(world.runtime.lastGood());
    let syncMs = 0;
    const syncs = [];
    world.base.ledger.database.syncInBackground = () =>
      new Promise((done) => syncs.push({ at: world.clock.steady + syncMs, done }));
    const finishSyncs = () => {
      while (syncs[0]?.at <= world.clock.steady) syncs.shift().done();
    };
    await world.pass(1000, finishSyncs);
    world.move(0.8);
    await world.pass(100, finishSyncs);
    assert.equal(speed(world), 0.8);
    syncMs = 250;
    for (let sent = 0; sent < 6; sent++) {
      world.move(0.1);
      await world.pass(100, finishSyncs);
    }
    assert.equal(speed(world), 0);
  });

  it('is not revised back to life once its adapter has stopped it', async () => {
    const world = new World();
    const { schema } = world.domain;
    world.domain.schema = (name) => ({ ...schema(name), setpoint: true });
    await world.start((manifest) => {
      lasting(manifest);
      const crawl = { verdict: 'replace', transform: 'test.clamp', inputs: { max: 0.1 } };
      manifest.actions['base.move'].rules.push({ id: 'crawl', when: 'state.estop.on', ...crawl });
    });
    world.move(0.8);
    assert.equal(speed(world), 0.8);
    world.base.crash();
    await world.pass(600);
    await world.base.start(world.runtime.lastGood());
    await world.pass(1500);
    world.estop = true;
    await world.pass(100);
    assert.equal(speed(world), 0);
  });

  it('stops after a stall of the runtime, even behind an advisory boundary', async () => {
    const world = await World.start((manifest) => {
      lasting(manifest);
      manifest.execution_boundaries[0].requirements.preflight_validation = 'advisory';
    });
    world.move(0.8);
    assert.equal(speed(world), 0.8);
    for (let tick = 0; tick < 44; tick++) {
      world.clock.pass(25);
      world.base.adapter.tick();
    }
    world.flush();
    await world.pass(50);
    assert.equal(speed(world), 0);
  });

  it('stops at once when a new bundle renames its action kind', async () => {
    const world = await World.start(lasting);
    world.move(0.8);
    await world.swap((manifest) => {
      lasting(manifest);
      manifest.actions['base.drive'] = manifest.actions['base.move'];
      delete manifest.actions['base.move'];
      manifest.execution_boundaries[0].action_kinds = ['base.drive'];
      manifest.proposers.planner.actions = ['base.drive', 'crane.lift'];
      manifest.proposers.pilot.actions = ['base.drive'];
    });
    world.flush();
    assert.equal(speed(world), 0);
  });
});

describe('what an earlier run leaves behind', () => {
  it('includes a pressed e-stop that has gone, until an operator forgets it', async () => {
    const estop = { id: 'estop', when: 'state.estop.on', verdict: 'deny' };
    const world = await World.start(({ actions }) => actions['base.move'].rules.unshift(estop), { durable: true });
    world.runtime.observe('estop', { on: true }, undefined, { publisher: 'remote' });
    await world.pass(50);
    await world.restart();
    await world.pass(1000);
    assert.equal(world.move(0.5).decision.reason, 'state: stale');
    assert.match(world.boundary().held, /interlock resume --forget estop/);
    world.runtime.clear(['estop']);
    world.move(0.5);
    assert.equal(speed(world), 0.5);
  });

  it('is no deviation if it is the stop of an adapter that started under an older bundle', async () => {
    const world = new World({ durable: true });
    const inbox = [];
    const station = new Station('base_adapter', { clock: world.clock, send: (packet) => inbox.push(packet) });
    await station.start(signedBundle());
    station.adapter.tick();
    world.stations.base_adapter = station;
    await world.activate(signedBundle((manifest) => (manifest.version = 2)));
    await world.pass(4000, () => {
      world.runtime.receive('base_adapter', inbox.splice(0));
      world.flush();
    });
    assert.ok(world.records('receipt').some(({ reason }) => reason === 'STOP_START'));
    assert.deepEqual(world.records('deviation'), []);
  });
});
