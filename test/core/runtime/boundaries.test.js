import assert from 'node:assert/strict';
import { PROVEN, signedBundle, untilStopped, World } from '../../support/core.js';

const because = (cause) => `execution-boundary: ${cause}`;
const onBase = (edit) => (manifest) => edit(manifest.execution_boundaries[0]);
const requiring = (requirements) => onBase((boundary) => Object.assign(boundary.requirements, requirements));
const PER_ENACTMENT = requiring({ runtime_attestation: { mode: 'per_enactment', interval_ms: 1000 } });
const FINDING = { code: 'open', blocking: true, file: 'acl.txt', line: 7, message: 'anyone can', fix: 'close it' };
const OPEN = { ...PROVEN, exclusive: false, findings: [FINDING] };
const never = () => new Promise(() => {});
const thrown = () => assert.fail('the cable is out');

function answering(answer) {
  const world = new World();
  world.provider.answer = answer;
  return world;
}

describe('preflight', () => {
  it('refuses a boundary that someone else can reach, and names the file and the fix', async () => {
    const world = answering(() => OPEN);
    await assert.rejects(
      world.start(),
      /"base": execution-boundary: invalid: not proven exclusive\n.*acl.txt:7.*\n.*close it/,
    );
    assert.equal(world.move(1).decision.reason, 'runtime: not_running');
  });

  it('refuses a boundary that the proposer can go around', async () => {
    await assert.rejects(
      answering(() => ({ ...PROVEN, proposerBlocked: false })).start(),
      /not proven proposer-blocked/,
    );
  });

  it('takes only true for a yes', async () => {
    for (const flag of ['valid', 'exclusive', 'proposerBlocked', 'adapterAuthorized']) {
      for (const value of [false, undefined, null, 'true', 1]) {
        await assert.rejects(answering(() => ({ ...PROVEN, [flag]: value })).start(), /invalid: not proven/);
      }
    }
    for (const answer of [thrown, () => undefined, () => ({})]) {
      await assert.rejects(answering(answer).start(), /provider_unavailable/);
    }
  });

  it('refuses an unknown provider, version, target kind, configuration, schema or transform', async () => {
    const cases = [
      [onBase(({ protection }) => (protection.provider = 'other')), /provider_unavailable: there is no provider other/],
      [onBase(({ protection }) => (protection.provider_version = 2)), /provider_unavailable: .* version 2/],
      [onBase(({ target }) => (target.kind = 'valve')), /invalid: .* kind valve/],
      [onBase(({ protection }) => (protection.configuration = { typo: 1 })), /invalid: unknown key typo/],
      [({ actions }) => (actions['base.move'].schema = 'test/Other'), /unknown schema/],
      [({ actions }) => (actions['base.move'].rules[0].transform = 'other'), /unknown transform/],
    ];
    for (const [edit, message] of cases) await assert.rejects(World.start(edit), message);
  });

  it('asks for no more than the requirements do', async () => {
    const world = await answering(() => OPEN).start(requiring({ exclusive: false }));
    assert.equal(world.move(1).outcome.status, 'enacted');
  });

  it('needs both proofs of a boundary that has a channel protection', async () => {
    const world = new World();
    world.domain.providers.push({ ...world.provider, id: 'test.channel', preflight: async () => OPEN });
    const edit = onBase(
      (boundary) => (boundary.channel_protection = { provider: 'test.channel', provider_version: 1 }),
    );
    await assert.rejects(world.start(edit), /not proven exclusive/);
  });

  it('records what an advisory validation finds, and blocks nothing', async () => {
    const world = await answering(() => OPEN).start(requiring({ preflight_validation: 'advisory' }));
    assert.equal(world.move(1).outcome.status, 'enacted');
    assert.equal(world.last('decision').boundary.state, 'unproven');
    assert.equal(world.boundary().healthy, false);
    assert.match(world.records('boundary_health').findLast(({ boundary }) => boundary === 'base').detail, /acl.txt:7/);
  });

  it('never asks about a disabled boundary, and never calls it healthy', async () => {
    const world = await answering(thrown).start(requiring({ preflight_validation: 'disabled' }));
    await world.pass(1500);
    assert.equal(world.move(1).outcome.status, 'enacted');
    assert.deepEqual([world.provider.calls, world.boundary().state], [[], 'unproven']);
  });
});

describe('attestation', () => {
  it('takes a baseline, and authorizes nothing if that fails', async () => {
    const world = await answering((method) => (method === 'attest' ? OPEN : PROVEN)).start();
    assert.deepEqual(world.provider.calls, ['preflight', 'attest']);
    assert.equal(world.move(1).decision.reason, because('unhealthy'));
  });

  const drifts = {
    'finds a gap': [() => OPEN, 'unhealthy'],
    'finds a gap later': [async () => OPEN, 'unhealthy'],
    throws: [thrown, 'provider_unavailable'],
    rejects: [async () => thrown(), 'provider_unavailable'],
    hangs: [never, 'attestation_stale'],
  };
  for (const [name, [answer, cause]] of Object.entries(drifts)) {
    it(`stops within one interval when a periodic attestation ${name}, and resumes after the next good one`, async () => {
      const world = await World.start();
      await world.pass(500, () => world.move(1));
      world.provider.answer = answer;
      await world.pass(1025, () => world.move(1));
      assert.equal(world.move(1).decision.reason, because(cause));
      assert.equal(world.base.receipts.at(-1).reason, 'STOP_BOUNDARY_UNHEALTHY');
      assert.equal(world.base.target.speeds.at(-1), 0);
      const { severity, state, reason } = world.last('boundary_health');
      assert.deepEqual([severity, state, reason], ['high', 'unhealthy', because(cause)]);
      assert.equal(world.lift().outcome.status, 'enacted', 'the other boundary is not affected');

      world.provider.answer = () => PROVEN;
      assert.equal(world.move(1).decision.verdict, 'deny');
      await world.pass(answer === never ? 31_000 : 600);
      assert.equal(world.move(1).outcome.status, 'enacted');
      assert.equal(world.last('boundary_health').state, 'healthy');
    });
  }

  it('decides at once while a periodic attestation is under way', async () => {
    const world = await World.start();
    world.provider.answer = never;
    await world.pass(600);
    assert.equal(world.provider.calls.length, 3);
    assert.equal(world.move(1).outcome.status, 'enacted');
  });

  it('attests before each decision in per_enactment mode', async () => {
    const world = await World.start(PER_ENACTMENT);
    assert.equal(world.move(1).outcome.status, 'enacted');
    for (const [answer, reason] of [
      [() => OPEN, because('unhealthy')],
      [thrown, because('provider_unavailable')],
      [() => PROVEN, 'policy: allowed'],
    ]) {
      world.provider.answer = answer;
      assert.equal(world.move(1).decision.reason, reason);
    }
  });

  it('holds a proposal for an attestation that began after it arrived, and keeps the order', async () => {
    const world = await World.start(PER_ENACTMENT);
    const answers = [];
    world.provider.answer = () => new Promise((resolve) => answers.push(resolve));
    const proposals = [world.move(0.1), world.move(0.2), world.move(0.3)];
    assert.deepEqual(proposals, [{}, {}, {}]);
    answers[0](PROVEN);
    await world.pass(1);
    assert.deepEqual(world.base.target.speeds, [0, 0.1]);
    answers[1](PROVEN);
    await world.pass(1);
    assert.deepEqual(world.base.target.speeds, [0, 0.1, 0.2, 0.3]);
  });

  it('denies what waits for a per-enactment attestation that hangs, and recovers', async () => {
    const world = await World.start(PER_ENACTMENT);
    world.provider.answer = never;
    const waiting = [world.move(1), world.move(1)];
    await world.pass(2200);
    assert.deepEqual(
      waiting.map(({ decision }) => decision?.reason),
      Array(2).fill(because('attestation_stale')),
    );
    world.provider.answer = () => PROVEN;
    assert.equal(world.move(1).outcome.status, 'enacted');
  });

  it('lets no verdict or replacement around an unhealthy boundary', async () => {
    const rules = [
      { id: 'direct', when: 'action.speed == 1.0', verdict: 'replace', value: { speed: 0.1 } },
      { id: 'clamped', when: 'action.speed == 2.0', verdict: 'replace', transform: 'test.clamp', inputs: { max: 1 } },
      { id: 'asked', when: 'action.speed == 3.0', verdict: 'require_approval' },
      { id: 'rest', verdict: 'allow' },
    ];
    const world = await World.start(({ actions }) => (actions['base.move'].rules = rules));
    const verdicts = () => [1, 2, 3, 4].map((speed) => world.move(speed).decision.verdict);
    assert.deepEqual(verdicts(), ['replace', 'replace', 'require_approval', 'allow']);
    world.provider.answer = () => OPEN;
    await world.pass(600);
    const enacted = world.base.target.values.length;
    assert.deepEqual(verdicts(), ['deny', 'deny', 'deny', 'deny']);
    assert.equal(world.base.target.values.length, enacted);
  });

  it('denies an action kind that has no boundary', async () => {
    const world = await World.start();
    for (const kind of ['arm.wave', 'constructor', '']) {
      assert.equal(world.propose(kind, {}).decision.reason, because('missing'));
    }
  });

  it('stops for an unexpected writer on the target, until it leaves', async () => {
    const world = await World.start();
    world.move(1);
    world.base.target.writers = 1;
    await world.pass(225);
    assert.equal(world.base.receipts.at(-1).reason, 'STOP_BYPASS_DETECTED');
    assert.equal(world.move(1).decision.reason, because('bypass_detected'));
    world.base.target.writers = 0;
    await world.pass(225);
    assert.equal(world.move(1).outcome.status, 'enacted');
  });

  it('is stale while the adapter is silent, and the adapter cancels what it runs', async () => {
    const world = await World.start();
    world.crane.target.behave = untilStopped;
    world.lift();
    world.onLink = () => undefined;
    await world.pass(1600);
    assert.equal(world.move(1).decision.reason, because('attestation_stale'));
    assert.equal(world.crane.receipts.at(-1).reason, 'RUNTIME_SILENT');
  });

  it('stops when the clock is stepped, until it has attested again', async () => {
    const world = await World.start();
    world.move(1);
    world.clock.wall += 3_600_000;
    await world.pass(25);
    assert.equal(world.move(1).decision.reason, because('attestation_stale'));
    assert.deepEqual([world.last('event').event, world.base.target.speeds.at(-1)], ['clock_stepped', 0]);
    await world.pass(600);
    assert.equal(world.move(1).outcome.status, 'enacted');
  });

  it('shares no provider between two runtimes', async () => {
    const equipped = new World();
    const bare = new World();
    bare.domain.providers = [];
    await equipped.activate(signedBundle());
    await assert.rejects(bare.activate(signedBundle()), /there is no provider test.provider/);
  });
});
