import assert from 'node:assert/strict';
import { digest } from '../../../dist/core/protocol/canonical.js';
import { contentOf, key, sign, untilStopped, World } from '../../support/core.js';

/** Makes the base's adapter sign something else in its next receipt. */
function lying(world, fields, signer = 'base_adapter') {
  world.onLink = (packet) => {
    if (packet.kind !== 'receipt') return packet;
    world.onLink = (next) => next;
    return { kind: 'receipt', ...sign('receipt', signer, { ...contentOf(packet), kid: key(signer).kid, ...fields }) };
  };
}
const deviations = (world) => world.records('deviation').map(({ reason }) => reason);

describe('receipts', () => {
  it('binds a receipt to its adapter, boundary, target and authorization', async () => {
    const world = await World.start();
    world.crane.target.behave = () => ({ height: 2.5 });
    const { outcome } = world.lift();
    const { envelope, decision_id } = world.last('decision');
    const { serial, previous, iat, ...receipt } = contentOf(world.last('receipt'));
    assert.deepEqual(receipt, {
      protocol_version: 1,
      enforcer: '/crane_adapter',
      decision_id,
      action: 'crane.lift',
      boundary: 'crane',
      target: 'device:crane',
      authorization_digest: digest(envelope.body),
      parameters_digest: digest('{"load":1,"to":"/yard/a"}'),
      policy_digest: world.runtime.bundle.digest,
      status: 'enacted',
      reason: 'AUTHORIZED',
      result: '{"height":2.5}',
      kid: key('crane_adapter').kid,
    });
    assert.deepEqual([outcome.result, deviations(world)], [{ height: 2.5 }, []]);
  });

  const lies = {
    'the wrong enforcer': [{ enforcer: '/other' }, 'identity_mismatch'],
    'the wrong target': [{ target: 'device:crane' }, 'target_mismatch'],
    'the wrong boundary': [{ boundary: 'crane' }, 'target_mismatch'],
    'other parameters': [{ parameters_digest: digest('{}') }, 'receipt_mismatch'],
    'another authorization': [{ authorization_digest: digest('') }, 'receipt_mismatch'],
    'another action kind': [{ action: 'crane.lift' }, 'receipt_mismatch'],
    'a decision never made': [{ decision_id: 'none-1' }, 'receipt_mismatch'],
    'a safe action that is not the signed one': [{ decision_id: null, authorization_digest: null }, 'receipt_mismatch'],
  };
  const MODES = {
    'by default': (manifest) => delete manifest.execution_boundaries[0].requirements,
    periodically: undefined,
  };
  for (const [name, [fields, cause]] of Object.entries(lies)) {
    it(`takes ${name} as ${cause}, and stops until an operator clears it`, async () => {
      for (const [attested, edit] of Object.entries(MODES)) {
        const world = await World.start(edit);
        const reason = `execution-boundary: ${cause}`;
        lying(world, fields);
        assert.notEqual(world.move(1).outcome?.status, 'enacted');
        assert.deepEqual(deviations(world), [reason]);
        assert.equal(world.base.target.speeds.at(-1), 0);
        await world.pass(1500, () => assert.equal(world.move(1).decision.reason, reason, `attested ${attested}`));
        world.runtime.clear();
        assert.equal(world.move(1).outcome.status, 'enacted');
      }
    });
  }

  it('keeps a deviation through a swap, a restart and a resume from the button', async () => {
    const world = await World.start(undefined, { durable: true });
    lying(world, { parameters_digest: digest('{}') });
    world.move(1);
    await world.swap();
    await world.restart();
    world.runtime.resume('a button');
    assert.equal(world.move(1).decision.reason, 'execution-boundary: receipt_mismatch');
    assert.equal(world.lift().outcome.status, 'enacted');
  });

  it("takes a faithful receipt under another adapter's key as a deviation", async () => {
    const world = await World.start();
    lying(world, { previous: 0 }, 'crane_adapter');
    world.move(1);
    assert.deepEqual(deviations(world), ['execution-boundary: identity_mismatch']);
    assert.equal(world.boundary('crane').reason, 'execution-boundary: identity_mismatch');
  });

  it('lets no other adapter end a decision, so that it can still be stopped', async () => {
    const world = await World.start();
    world.crane.target.behave = untilStopped;
    const told = world.lift();
    const { decision_id } = told.decision;
    const last = world.base.receipts.at(-1);
    const claim = sign('receipt', 'base_adapter', {
      ...last,
      decision_id,
      previous: last.serial,
      serial: last.serial + 1,
    });
    world.runtime.receive('base_adapter', [{ kind: 'receipt', ...claim }]);
    world.runtime.cancel('planner', decision_id);
    await world.pass(25);
    assert.equal(told.outcome.status, 'cancelled');
  });

  it('tells an unverifiable receipt from a missing one', async () => {
    const world = await World.start();
    world.onLink = (packet) => (packet.kind === 'receipt' ? undefined : packet);
    const told = world.lift();
    const receipt = world.crane.sent.findLast(({ kind }) => kind === 'receipt');
    world.runtime.receive('crane_adapter', [{ ...receipt, body: receipt.body.replace('enacted', 'refused') }]);
    assert.deepEqual([deviations(world), world.last('deviation').detail], [['receipt: unverifiable'], 'BAD_SIGNATURE']);
    assert.equal(told.outcome, undefined);
    await world.pass(5100);
    assert.deepEqual(deviations(world), ['receipt: unverifiable', 'receipt: missing']);
    assert.equal(told.outcome.status, 'missing');

    world.onLink = (packet) => packet;
    await world.pass(600);
    assert.deepEqual([world.last('receipt').decision_id, deviations(world).length], [told.decision.decision_id, 2]);
  });

  it('logs each receipt once and in order, through loss, repeats and a restart', async () => {
    const world = await World.start(undefined, { durable: true });
    let count = 0;
    world.onLink = (packet) => (packet.kind === 'receipt' && count++ % 3 === 0 ? undefined : packet);
    await world.pass(500, () => world.move(1));
    world.onLink = (packet) => packet;
    await world.restart();
    await world.pass(1000);
    world.runtime.receive('base_adapter', world.base.sent);
    const issued = [...new Set(world.base.receipts.map(({ serial }) => serial))];
    assert.deepEqual(
      world.records('receipt').map((record) => contentOf(record).serial),
      issued,
    );
    assert.deepEqual(deviations(world), []);
  });

  for (const restarted of [false, true]) {
    it(`takes a second enactment of one decision as a deviation${restarted ? ', also after a restart' : ''}`, async () => {
      const world = await World.start(undefined, { durable: true });
      world.lift();
      if (restarted) await world.restart();
      const last = world.crane.receipts.at(-1);
      const again = sign('receipt', 'crane_adapter', { ...last, previous: last.serial, serial: last.serial + 1 });
      world.runtime.receive('crane_adapter', [{ kind: 'receipt', ...again }]);
      assert.deepEqual(deviations(world), ['execution-boundary: receipt_mismatch']);
      assert.match(world.last('deviation').detail, /a second time/);
    });
  }

  it('after a slow restart, misses only the receipts that the adapter does not repeat', async () => {
    const world = await World.start(undefined, { durable: true });
    world.onLink = (packet) => (packet.kind === 'receipt' ? undefined : packet);
    world.lift();
    world.onLink = () => undefined;
    const neverArrived = world.lift().decision.decision_id;
    await world.restart();
    await world.pass(8000);
    assert.deepEqual(deviations(world), []);
    world.onLink = (packet) => packet;
    await world.pass(5000);
    assert.deepEqual(
      world.records('deviation').map(({ decision_id, reason }) => [decision_id, reason]),
      [[neverArrived, 'receipt: missing']],
    );
  });

  it('logs the receipts behind a gap that an adapter with a new ledger cannot fill', async () => {
    const world = await World.start();
    world.onLink = (packet) => (packet.kind === 'receipt' ? undefined : packet);
    world.move(1);
    world.onLink = (packet) => packet;
    const { decision } = world.move(1);
    const logged = () => world.records('receipt').some(({ decision_id }) => decision_id === decision.decision_id);
    assert.ok(!logged());
    world.base.crash();
    world.base.clock.pass(10);
    await world.base.start();
    await world.pass(500);
    assert.ok(logged());
  });

  it('waits for an enactment that the adapter is still running', async () => {
    const world = await World.start();
    let finish;
    world.crane.target.behave = () => new Promise((resolve) => (finish = resolve));
    const told = world.lift();
    await world.pass(8000);
    finish('done');
    await world.pass(25);
    assert.deepEqual([told.outcome.status, told.outcome.result, deviations(world)], ['enacted', 'done', []]);
  });

  it('goes on after malformed packets, and logs few of them', async () => {
    const world = await World.start();
    const bodies = [undefined, null, 7, {}, '', 'null', '[]', '{"protocol_version":1}', 'x'.repeat(1 << 21)];
    const junk = ['receipt', 'status', 'other'].flatMap((kind) =>
      bodies.map((body) => ({ kind, body, signature: body })),
    );
    for (let round = 0; round < 20; round++) world.runtime.receive('base_adapter', junk);
    assert.ok(deviations(world).length <= 10);
    assert.equal(world.move(1).outcome.status, 'enacted');
  });
});
