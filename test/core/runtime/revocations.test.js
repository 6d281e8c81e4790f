import assert from 'node:assert/strict';
import { Revocations } from '../../../dist/core/protocol/revocations.js';
import { YEAR_MS } from '../../support/clock-shift.js';
import {
  approvalOf,
  EPOCH,
  KEYS,
  key,
  OPERATORS,
  revocation,
  trusted,
  untilStopped,
  World,
} from '../../support/core.js';

const revokeKey = (name, fields, signer) => revocation({ type: 'revoke_key', key: key(name).kid, ...fields }, signer);

describe('revocations', () => {
  it("stops at once when the runtime's key is revoked, also after restarts, until the key is replaced", async () => {
    const world = await World.start(undefined, { durable: true });
    world.move(1);
    world.runtime.revoke(revokeKey('runtime'));
    world.flush();
    assert.equal(world.base.receipts.at(-1).reason, 'STOP_KEY_REVOKED');
    world.base.crash();
    await world.base.start();
    assert.deepEqual(world.base.give(world.base.authorization({ speed: 1 })), ['KEY_REVOKED']);
    await world.restart();
    assert.equal(world.move(1).decision.reason, 'revocation: key_revoked');
    await world.swap(undefined, { keys: [...KEYS, trusted('runtime', 'runtime', 'runtime2')] });
    await world.pass(500);
    assert.equal(world.move(1).outcome.status, 'enacted');
  });

  it('authorizes nothing for an adapter whose key is revoked', async () => {
    const world = await World.start();
    world.runtime.revoke(revokeKey('base_adapter'));
    assert.match(world.move(1).decision.reason, /identity_mismatch/);
    await world.pass(1600);
    assert.match(world.boundary().detail, /KEY_REVOKED/);
  });

  it('cancels a revoked decision, and no other', async () => {
    const world = await World.start();
    world.crane.target.behave = untilStopped;
    const first = world.lift();
    const second = world.lift();
    world.runtime.revoke(revocation({ type: 'revoke_decision', decision_id: first.decision.decision_id }));
    await world.pass(25);
    assert.deepEqual([first.outcome.reason, second.outcome], ['DECISION_REVOKED', undefined]);
  });

  it('voids everything under the floor, and goes on above it', async () => {
    const world = await World.start();
    world.crane.target.behave = untilStopped;
    const told = world.lift();
    world.move(1);
    world.runtime.revoke(revocation({ type: 'floor', iat: world.clock.now() }));
    await world.pass(25);
    assert.deepEqual([told.outcome.reason, world.base.target.speeds.at(-1)], ['BELOW_FLOOR', 0]);
    assert.equal(world.move(1).decision.reason, 'revocation: below_floor');
    await world.pass(250);
    assert.equal(world.move(1).outcome.status, 'enacted');
  });

  it('authorizes nothing for an adapter that was away until it has every revocation', async () => {
    const world = await World.start();
    world.base.crash();
    for (let n = 0; n < 150; n++)
      world.runtime.revoke(revocation({ type: 'revoke_decision', decision_id: `old-${n}` }));
    world.flush();
    await world.base.start();
    await world.pass(25);
    assert.equal(world.move(1).decision.verdict, 'deny');
    assert.match(world.boundary().detail, /still lacks revocations/);
    await world.pass(500);
    assert.equal(world.move(1).outcome.status, 'enacted');
    const revoked = world.base.authorization({ speed: 1 }, { decision_id: 'old-149' });
    assert.deepEqual(world.base.give(revoked), ['DECISION_REVOKED']);
  });

  it("passes on an operator's earlier revocations after that operator's key is revoked, in any order", async () => {
    const world = await World.start();
    const earlier = revocation({ type: 'revoke_decision', decision_id: 'old-1' }, 'deputy');
    const dismissal = revokeKey('deputy', { iat: EPOCH + 1 });
    world.base.crash();
    for (const signed of [earlier, dismissal]) world.runtime.revoke(signed);
    world.flush();
    await world.base.start();
    world.base.adapter.revoke(dismissal);
    await world.pass(500);
    assert.equal(world.move(1).outcome.status, 'enacted');
    assert.throws(() => world.runtime.revoke(revocation({ type: 'floor', iat: EPOCH + 2 }, 'deputy')), {
      code: 'KEY_REVOKED',
    });
  });

  it('takes a revocation only from an operator', async () => {
    const world = await World.start();
    for (const signer of ['runtime', 'approver', 'base_adapter']) {
      const signed = revokeKey('runtime', {}, signer);
      assert.throws(() => world.runtime.revoke(signed), { code: 'UNKNOWN_KEY' });
      world.base.give({ kind: 'control', ...signed });
    }
    assert.equal(world.move(1).outcome.status, 'enacted');
  });

  describe('from a clock that is wrong', () => {
    const floor = (iat) => revocation({ type: 'floor', iat });

    for (const [name, error] of Object.entries({ ahead: YEAR_MS, behind: -YEAR_MS })) {
      it(`voids all so far with a floor that is a year ${name}, and nothing later, also after restarts`, async () => {
        const world = await World.start(undefined, { durable: true });
        world.crane.target.behave = untilStopped;
        const running = world.lift();
        const asked = world.lift(500);
        world.runtime.revoke(floor(EPOCH + error));
        await world.pass(1500);
        assert.deepEqual([running.outcome.reason, asked.outcome.reason], ['BELOW_FLOOR', 'approval: revoked']);
        assert.equal(world.move(1).outcome.status, 'enacted');

        world.lift(500);
        const request = world.last('decision').approval_request;
        const approval = approvalOf(request, { iat: world.clock.now() });
        await world.pass(100);
        world.crane.crash();
        await world.crane.start();
        await world.restart();
        world.runtime.approve(approval);
        await world.pass(1000);
        assert.equal(world.crane.target.values.at(-1).load, 500);
      });
    }

    it('goes on under a floor that an earlier release stored a year ahead', async () => {
      const world = await World.start(undefined, { durable: true });
      const signed = floor(EPOCH + YEAR_MS);
      for (const { database } of [world.log, world.base.ledger])
        database.set(`revocation:${Revocations.idOf(signed)}`, signed);
      world.base.crash();
      await world.base.start();
      await world.restart();
      await world.pass(1000);
      assert.equal(world.move(1).outcome.status, 'enacted');
    });

    it("goes on once the nodes' own clock, which signed the floor, is set back", async () => {
      const world = await World.start();
      world.clock.wall += YEAR_MS;
      await world.pass(1500);
      world.runtime.revoke(floor(world.clock.now()));
      await world.pass(1500);
      const asked = world.lift(500);
      world.clock.wall -= YEAR_MS;
      await world.pass(3000);
      assert.deepEqual([asked.outcome.reason, world.move(1).outcome.status], ['approval: expired', 'enacted']);
    });

    it('takes the receipts of a new ledger after those of a clock that was ahead', async () => {
      const world = await World.start();
      world.clock.wall += YEAR_MS;
      await world.pass(1500);
      assert.equal(world.move(1).outcome.status, 'enacted');
      world.base.crash();
      world.clock.wall -= YEAR_MS;
      await world.base.start();
      await world.pass(3000);
      assert.equal(world.move(1).outcome?.status, 'enacted');
    });

    it('takes an approval that is dated ahead, unless it was asked for under the floor', async () => {
      const { crane, clock } = await World.start();
      const { approval_timeout_ms } = crane.adapter.bundle.manifest.actions['crane.lift'];
      const askedAt = (at) => {
        const approve = (request) => approvalOf(request, { iat: EPOCH + YEAR_MS, exp: at + approval_timeout_ms });
        return crane.authorization({ load: 500 }, { sequence: 2 ** 52 }, { approve });
      };
      crane.adapter.revoke(floor(clock.now()));
      crane.pass(500);
      assert.deepEqual(crane.give(askedAt(EPOCH)), ['APPROVAL_INVALID']);
      assert.deepEqual(crane.give(askedAt(clock.now())), ['AUTHORIZED']);
    });
  });

  describe('whose operator key is removed', () => {
    const listed = [...OPERATORS];
    afterEach(() => OPERATORS.splice(0, Infinity, ...listed));

    it('still reach an adapter with a new ledger, and bind it', async () => {
      const world = await World.start();
      for (const signed of [
        revocation({ type: 'revoke_decision', decision_id: 'old-1' }, 'deputy'),
        revocation({ type: 'floor' }, 'deputy'),
        revokeKey('runtime2', {}, 'deputy'),
      ])
        world.runtime.revoke(signed);
      world.flush();
      OPERATORS.pop();
      world.base.crash();
      await world.base.start();
      await world.pass(1500);
      assert.equal(world.move(1).outcome.status, 'enacted');
      const revoked = world.base.authorization({ speed: 1 }, { decision_id: 'old-1' });
      assert.deepEqual(world.base.give(revoked), ['DECISION_REVOKED']);
    });

    it('are relayed by the runtime alone', async () => {
      const { base } = await World.start();
      const claim = { type: 'relay', revocation: revokeKey('runtime', {}, 'stranger') };
      for (const signer of ['stranger', 'approver', 'base_adapter']) base.give(base.directive(claim, signer));
      base.give(base.directive({ ...claim, session_id: 'another' }));
      assert.deepEqual(base.give(base.authorization({ speed: 1 }, { sequence: 2 ** 52 })), ['AUTHORIZED']);
    });

    it("leave nothing behind that a thief of the runtime's key made up", async () => {
      const world = await World.start();
      for (const victim of ['operator', 'runtime2'])
        world.base.give(world.base.directive({ type: 'relay', revocation: revokeKey(victim, {}, 'stranger') }));
      await world.pass(25);
      world.runtime.revoke(revokeKey('runtime', { iat: world.clock.now() }));
      await world.swap(undefined, { keys: [...KEYS, trusted('runtime', 'runtime', 'runtime2')] });
      await world.pass(1000);
      assert.equal(world.move(1).outcome.status, 'enacted');
      assert.equal(world.base.ledger.database.list('revocation:*').length, 1);
    });
  });
});
