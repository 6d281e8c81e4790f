import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setImmediate as turn } from 'node:timers/promises';
import fc from 'fast-check';
import { EnactmentFailure } from '../../../dist/core/adapter/enactor.js';
import { REFUSALS } from '../../../dist/core/protocol/reasons.js';
import { approvalOf, contentOf, revocation, Station, signedBundle, untilStopped } from '../../support/core.js';
import { scratch } from '../../support/process.js';

const LIFT = { load: 500, to: '/yard/a' };

async function station(id = 'base_adapter', { durable, edit } = {}) {
  const started = await new Station(id, durable && { path: join(scratch(), 'ledger.db') }).start(signedBundle(edit));
  started.pass(25);
  started.move = (speed, fields) => started.authorization({ speed }, fields);
  started.stop = (sequence) =>
    started.directive({ type: 'stop', sequence, action: 'base.move', decision_id: null, cause: 'DENIED' });
  return started;
}

describe('adapter: single use and order', () => {
  it('enacts an authorization once, however it is repeated', async () => {
    const base = await station();
    const packet = base.move(1);
    assert.deepEqual(base.give(packet, packet).sort(), ['AUTHORIZED', 'REPLAYED']);
    assert.deepEqual(base.give(packet), ['REPLAYED']);
    assert.deepEqual(base.target.speeds, [0, 1]);
  });

  it('never enacts what it has signed a refusal of', async () => {
    const base = await station();
    const packet = base.move(1);
    assert.deepEqual(base.give({ ...packet, parameters: '{"speed":9}' }), ['PARAMETERS_MISMATCH']);
    assert.deepEqual(base.give(packet), ['REPLAYED']);
  });

  it('signs few receipts for a flood of forgeries or of one expired envelope', async () => {
    const base = await station();
    const expired = base.move(1);
    base.pass(200);
    const forged = base.authorization({ speed: 1 }, {}, { signer: 'stranger' });
    for (const packet of [expired, forged]) assert.ok(base.give(...Array(500).fill(packet)).length <= 21);
  });

  it('drops, and records, a command older than one already enacted', async () => {
    const base = await station();
    const [older, newer] = [base.move(0.1), base.move(0.2)];
    assert.deepEqual([base.give(newer), base.give(older)], [['AUTHORIZED'], ['SUPERSEDED']]);
    assert.deepEqual(base.target.speeds, [0, 0.2]);
  });

  it('lets a stop overtake an older command, and ignores a stop that a newer one overtook', async () => {
    const base = await station();
    base.give(base.move(0.1));
    assert.deepEqual(base.give(base.move(0.2), base.stop(3)), ['STOP_DENIED', 'SUPERSEDED']);
    assert.deepEqual([base.give(base.move(0.3, { sequence: 5 })), base.give(base.stop(4))], [['AUTHORIZED'], []]);
  });

  it('voids every earlier envelope when it restarts, even with a new ledger', async () => {
    const base = await station();
    const packet = base.move(1);
    base.crash();
    await base.start();
    assert.deepEqual(base.give(packet), ['SESSION_MISMATCH']);
  });

  it('lets an approval be used once, across restarts, whatever the runtime signs', async () => {
    const crane = await station('crane_adapter', { durable: true });
    const first = crane.authorization(LIFT, {}, { approve: approvalOf });
    assert.deepEqual(crane.give(first), ['AUTHORIZED']);
    crane.pass(3000);
    crane.give(crane.authorization(LIFT));
    const acknowledged = crane.receipts.at(-1).serial;
    const policy_digest = crane.adapter.bundle.digest;
    crane.give(
      crane.directive({ type: 'sync', instance: 'first', policy_digest, received: acknowledged, acknowledged }),
    );
    crane.pass(300);
    crane.crash();
    await crane.start();
    const { envelope_id, nonce } = contentOf(first.envelope);
    const again = crane.authorization(LIFT, { envelope_id, nonce }, { approve: () => first.approval });
    assert.deepEqual(crane.give(again), ['REPLAYED']);
  });

  it('asks for an approval that every path through the rules needs, whatever the runtime signs', async () => {
    const crane = await station('crane_adapter', { edit: ({ actions }) => delete actions['crane.lift'].rules[0].when });
    assert.deepEqual(crane.give(crane.authorization(LIFT)), ['APPROVAL_REQUIRED']);
  });

  it('says unknown, and does not act again, after a crash between consuming and signing', async () => {
    const crane = await station('crane_adapter', { durable: true });
    crane.target.behave = () => new Promise(() => {});
    crane.give(crane.authorization(LIFT));
    crane.crash();
    await crane.start();
    crane.crash();
    await crane.start();
    const told = crane.receipts.map(({ decision_id, status, reason }) => [decision_id, status, reason]);
    assert.deepEqual([told, crane.target.values.length], [[['test-1', 'unknown', 'CRASH']], 1]);
  });

  it('misses a target that it cannot reach only if a crash left something running there', async () => {
    const crane = await station('crane_adapter', { durable: true });
    crane.target.behave = () => new Promise(() => {});
    crane.give(crane.authorization(LIFT));
    crane.target.audience = 0;
    assert.equal(crane.adapter.missesTarget(), false);
    crane.crash();
    await crane.start();
    assert.equal(crane.adapter.missesTarget(), true);
    crane.target.audience = 1;
    assert.equal(crane.adapter.missesTarget(), false);
  });

  it('cancels the goal of a crashed run once its server is found, however many restarts later, and once', async () => {
    const crane = new Station('crane_adapter', { path: join(scratch(), 'ledger.db') });
    const shared = signedBundle((manifest) => {
      for (const boundary of manifest.execution_boundaries) boundary.requirements = { exclusive: false };
    });
    let cancels = 0;
    crane.target.cancelAll = async () => cancels++;
    crane.target.behave = () => new Promise(() => {});
    await crane.start(shared);
    crane.give(crane.authorization(LIFT));
    for (const [audience, stoppedAll, expected] of [
      [0, false, 0],
      [0, false, 0],
      [1, true, 1],
      [1, true, 1],
    ]) {
      crane.crash();
      crane.target.audience = audience;
      await crane.start(shared);
      assert.deepEqual([crane.adapter.stop('ADAPTER_DIED'), cancels], [stoppedAll, expected]);
    }
  });

  it('stops a moving target even while nothing listens, and says that the stop is unheard', async () => {
    const base = await station('base_adapter');
    base.give(base.move(0.1));
    base.target.audience = 0;
    assert.equal(base.adapter.stop('ADAPTER_DIED'), false);
    assert.deepEqual(base.target.speeds.slice(-2), [0.1, 0]);
  });

  it('enacts nothing that it could not record, but still stops', async () => {
    const base = await station();
    base.give(base.move(0.1));
    base.ledger.database.close();
    base.adapter.receive([base.move(0.2)]);
    assert.equal(base.failures.length, 1);
    await base.adapter.close();
    assert.deepEqual(base.target.speeds, [0, 0.1, 0]);
  });
});

describe('adapter: time', () => {
  it('refuses when its clock has gone back past a consumption, also after a restart, until it is reset', async () => {
    const base = await station('base_adapter', { durable: true });
    base.give(base.move(1));
    base.clock.wall -= 250;
    assert.deepEqual(base.give(base.move(1)), ['AUTHORIZED']);
    base.clock.wall -= 1;
    assert.deepEqual(base.give(base.move(1)), ['CLOCK_ROLLBACK']);
    base.crash();
    await base.start();
    assert.deepEqual(base.give(base.move(1)), ['CLOCK_ROLLBACK']);
    base.ledger.resetClock();
    assert.deepEqual(base.give(base.move(1)), ['AUTHORIZED']);
  });

  it('refuses what expires while the disk is slow', async () => {
    const base = await station();
    base.ledger.database.sync = () => base.clock.pass(200);
    assert.deepEqual([base.give(base.move(1)), base.target.speeds], [['EXPIRED'], [0]]);
  });

  it('honours a revocation that comes in the same batch as its envelope', async () => {
    const base = await station();
    const revoked = revocation({ type: 'revoke_decision', decision_id: 'test-1' });
    assert.deepEqual(base.give(base.move(1), { kind: 'control', ...revoked }), ['DECISION_REVOKED']);
  });
});

describe('adapter: watchdog', () => {
  const reasons = ({ receipts }) => receipts.map(({ reason }) => reason);

  it('enacts the safe action at start, on silence and at shutdown, each with a receipt', async () => {
    const base = await station();
    base.give(base.move(1));
    base.pass(299);
    assert.deepEqual([base.target.speeds, base.adapter.tick()], [[0, 1], 1]);
    base.pass(2000);
    await base.adapter.close();
    assert.deepEqual(base.target.speeds, [0, 1, 0, 0]);
    assert.deepEqual(reasons(base), ['STOP_START', 'AUTHORIZED', 'STOP_TIMEOUT', 'STOP_SHUTDOWN']);
  });

  it('is not fed by refused commands', async () => {
    const base = await station();
    const packet = base.move(1);
    for (let step = 0; step < 6; step++) base.give(packet) && base.pass(50);
    assert.deepEqual(base.target.speeds, [0, 1, 0]);
  });

  it('repeats a stop that failed, and one that a new listener has not heard', async () => {
    const base = await station();
    base.give(base.move(1));
    base.target.behave = () => assert.fail('the port is busy');
    base.pass(300);
    base.target.behave = () => {};
    base.pass(300);
    base.target.audience++;
    base.pass(25);
    assert.deepEqual(reasons(base).slice(2), ['ENACTOR_ERROR', 'STOP_TIMEOUT', 'STOP_NEW_LISTENER']);
  });

  it('stops for a new runtime, and takes nothing while it hears two', async () => {
    const base = await station();
    base.give(base.move(1));
    base.pass(25, 'second');
    assert.equal(reasons(base).at(-1), 'STOP_RUNTIME_CHANGED');
    base.pass(25, 'first');
    assert.deepEqual(base.give(base.move(1)), ['DUPLICATE_RUNTIME']);
  });

  it('takes nothing while its target has another writer', async () => {
    const base = await station();
    base.target.writers = 1;
    base.pass(250);
    assert.deepEqual(base.give(base.move(1)), ['BYPASS_DETECTED']);
  });

  it('cancels what runs when it shuts down', async () => {
    const crane = await station('crane_adapter');
    crane.target.behave = untilStopped;
    crane.give(crane.authorization(LIFT));
    await crane.adapter.close();
    assert.deepEqual([crane.receipts[0].status, crane.receipts[0].reason], ['cancelled', 'SHUTDOWN']);
  });
});

describe('adapter: reasons', () => {
  it('puts no error text or value in a reason', async () => {
    const crane = await station('crane_adapter');
    for (const error of [new Error('/secret'), new EnactmentFailure('at /secret'), new EnactmentFailure('JAMMED')]) {
      crane.target.behave = () => Promise.reject(error);
      crane.give(crane.authorization(LIFT));
      await turn();
    }
    assert.deepEqual(
      crane.receipts.map(({ reason }) => reason),
      ['ENACTOR_ERROR', 'ENACTOR_ERROR', 'JAMMED'],
    );
    assert.doesNotMatch(JSON.stringify(crane.sent), /secret/);
  });

  it('refuses when the verifier itself fails', async () => {
    const base = await station();
    assert.deepEqual(base.give(base.authorization({}, {}, { parameters: '{secret' })), ['VERIFIER_INTERNAL_ERROR']);
    assert.deepEqual(base.target.speeds, [0]);
  });

  it('answers any packet with a closed reason or not at all, and goes on', async () => {
    const base = await station();
    const anything = fc.oneof(fc.jsonValue(), fc.json(), fc.constant({ toString: 0 }), fc.constant('"session_id"'));
    const signed = fc.record({ body: anything, signature: anything }, { requiredKeys: [] });
    const kind = fc.constantFrom('authorization', 'control', 'bundle', 'status');
    const fields = {
      kind,
      envelope: fc.oneof(signed, anything),
      parameters: anything,
      body: anything,
      signature: anything,
    };
    const property = fc.property(fc.record(fields, { requiredKeys: ['kind'] }), (packet) => {
      base.pass(50);
      return base.give(packet).every((reason) => REFUSALS.includes(reason));
    });
    fc.assert(property, { seed: 4, numRuns: 400 });
    assert.deepEqual([base.target.speeds, base.give(base.move(1))], [[0], ['AUTHORIZED']]);
  });
});
