import assert from 'node:assert/strict';
import {
  approvalOf,
  contentOf,
  EPOCH,
  KEYS,
  key,
  PROVEN,
  revocation,
  signedBundle,
  trusted,
  World,
} from '../../support/core.js';

const limit = (max) => (manifest) => (manifest.actions['base.move'].rules[0].inputs.max = max);
const version = (number, content) => signedBundle((manifest) => (manifest.version = number), content);
const live = ({ runtime, base }) => [runtime, base.adapter].map(({ bundle }) => bundle.manifest.version);

describe('bundles', () => {
  it('swaps while commands flow, and loses none', async () => {
    const world = await World.start(({ proposers }) => (proposers.planner.max_rate_hz = 1_000_000));
    const told = [];
    await world.swap(limit(0.5), {}, () => told.push(world.move(9)));
    told.push(world.move(9));
    assert.deepEqual(new Set(told.map(({ outcome }) => outcome.status)), new Set(['enacted']));
    assert.deepEqual([...new Set(world.base.target.speeds.slice(1))], [1, 0.5]);
    assert.deepEqual(live(world), [2, 2]);
  });

  it('keeps the last good bundle when one is refused, also after a restart', async () => {
    const world = await World.start(undefined, { durable: true });
    world.provider.answer = (method) => ({ ...PROVEN, exclusive: method === 'attest' });
    await assert.rejects(world.swap(limit(5)), /version 2 is refused/);
    assert.equal(world.last('event').event, 'bundle_refused');
    assert.deepEqual(world.move(9).decision.authorized, { speed: 1 });
    world.provider.answer = () => PROVEN;
    await world.restart();
    assert.deepEqual([world.move(9).outcome.status, live(world)], ['enacted', [1, 1]]);
  });

  it('refuses a bundle that is altered, or not signed by an operator in good standing', async () => {
    const world = await World.start();
    const good = version(2);
    await assert.rejects(world.activate({ ...good, body: good.body.replace('200', '900') }), /BAD_SIGNATURE/);
    await assert.rejects(world.activate(version(2, { signer: 'runtime' })), /UNKNOWN_KEY/);
    world.runtime.revoke(revocation({ type: 'revoke_key', key: key('deputy').kid }));
    await assert.rejects(world.activate(version(2, { signer: 'deputy' })), /KEY_REVOKED/);
    assert.deepEqual(live(world), [1, 1]);
  });

  it('refuses a bundle that lists a key twice', async () => {
    const world = await World.start();
    await assert.rejects(world.swap(undefined, { keys: [...KEYS, trusted('approver', 'runtime')] }), /listed twice/);
  });

  it('goes back only with a signed rollback, which a replay can neither undo nor redo', async () => {
    const world = await World.start(undefined, { durable: true });
    const third = version(3);
    const rollback = version(2, { rollback_from: 3, iat: EPOCH + 1 });
    await world.activate(third);
    await world.restart();
    await assert.rejects(world.activate(version(2, { iat: EPOCH + 1 })), /older than the live version 3/);
    await assert.rejects(world.activate(version(1, { rollback_from: 2, iat: EPOCH + 1 })), /older than/);
    await world.activate(rollback);
    assert.deepEqual([world.move(1).outcome.status, live(world)], ['enacted', [2, 2]]);
    await assert.rejects(world.activate(third), /signed before the live bundle/);
    await world.activate(version(3, { iat: EPOCH + 2 }));
    await assert.rejects(world.activate(rollback), /signed before the live bundle/);
  });

  it('brings an adapter that was away up to date before it authorizes anything', async () => {
    const world = await World.start();
    world.base.crash();
    await world.pass(1600);
    await world.swap(limit(0.5));
    world.onLink = (packet) => (packet.kind === 'bundle' ? undefined : packet);
    await world.base.start();
    await world.pass(25);
    assert.equal(world.move(9).decision.reason, 'execution-boundary: invalid');
    world.onLink = (packet) => packet;
    await world.pass(300);
    assert.deepEqual([world.move(9).outcome.status, world.base.target.speeds.at(-1)], ['enacted', 0.5]);
  });

  const ROTATED = [
    ...KEYS,
    trusted('runtime', 'runtime', 'runtime2'),
    trusted('adapter', 'base_adapter', 'base_adapter2'),
  ];

  it('rotates the keys of both nodes without a gap', async () => {
    const world = await World.start();
    await world.swap(undefined, { keys: ROTATED });
    await world.pass(2000, () => assert.equal(world.move(1).outcome.status, 'enacted'));
    assert.equal(JSON.parse(world.last('decision').envelope.body).kid, key('runtime2').kid);
    assert.equal(world.base.receipts.at(-1).kid, key('base_adapter2').kid);
    assert.deepEqual(world.records('deviation'), []);
  });

  it('obeys a stop under the new key that comes before any command under it', async () => {
    const world = await World.start();
    world.move(1);
    await world.swap(undefined, { keys: ROTATED });
    world.move(Number.NaN);
    assert.equal(world.base.receipts.at(-1).reason, 'STOP_DENIED');
  });

  for (const owner of ['runtime', 'base_adapter']) {
    it(`stops ahead of the end of the ${owner}'s key, signs nothing after it, and goes on with the next`, async () => {
      const world = await World.start();
      const end = EPOCH + 5000;
      const ending = KEYS.map((entry) => (entry.owner === owner ? { ...entry, not_after: end } : entry));
      await world.swap(undefined, { keys: ending });
      const sent = [];
      world.onLink = (packet) => sent.push(packet.envelope ?? packet) && packet;

      await world.pass(4000, () => world.move(1));
      assert.ok(world.base.target.speeds.includes(1));
      assert.deepEqual([world.boundary().reason, world.base.target.speeds.at(-1)], ['execution-boundary: expiring', 0]);
      assert.ok(world.base.receipts.some(({ reason }) => reason === 'STOP_BOUNDARY_UNHEALTHY'));

      await world.pass(5000, () => assert.equal(world.move(1).decision.reason, 'execution-boundary: expiring'));
      world.base.adapter.stop('LATE');
      world.flush();
      const late = [...sent, ...world.records('checkpoint')].map(contentOf).filter(({ iat }) => iat > end);
      assert.ok(late.length > 0 && late.every(({ kid }) => kid !== key(owner).kid));

      await world.swap(undefined, { keys: [...ending, ...ROTATED.slice(-2)] });
      await world.pass(3000);
      assert.equal(world.move(1).outcome.status, 'enacted');
      assert.ok(world.records('receipt').some(({ reason }) => reason === 'STOP_LATE'));
      assert.deepEqual(world.records('deviation'), []);
    });
  }

  it('takes an approval that came before the bundle with its key', async () => {
    const world = await World.start();
    const told = world.lift(500);
    world.runtime.approve(approvalOf(world.last('decision').approval_request, {}, 'approver2'));
    await world.pass(100);
    assert.equal(told.outcome, undefined);
    await world.swap(undefined, { keys: [...KEYS, trusted('approver', 'approver', 'approver2')] });
    await world.pass(500);
    assert.equal(told.outcome?.status, 'enacted');
  });

  it('leaves a target stopped when a swap moves the boundary to another', async () => {
    const world = await World.start();
    const held = [];
    world.onLink = (packet) => (packet.kind === 'authorization' ? void held.push(packet) : packet);
    world.move(0.3);
    await world.swap(({ execution_boundaries: [base] }) => (base.target.resource = 'spare'));
    world.move(0.4);
    world.base.give(...held);
    await world.pass(1000);
    assert.equal(world.base.target.speeds.at(-1), 0);
    assert.deepEqual(world.base.targets.spare.speeds, [0.4, 0]);
  });
});
