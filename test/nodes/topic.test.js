import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { canonical } from '../../dist/core/protocol/canonical.js';
import { signerFromSeed } from '../../dist/core/protocol/signing.js';
import { PROPOSALS, TWIST, twist } from '../support/deployment.js';
import { until } from '../support/process.js';
import {
  AUTHORIZED,
  CONTROL,
  deployments,
  logged,
  mint,
  onBothDrivers,
  onTheLink,
  RECEIPTS,
  refusalOf,
  STATUS,
  widen,
} from './support.js';

const STAMPED = 'geometry_msgs/msg/TwistStamped';
const stamped = (x) => ({ header: { stamp: { sec: 1, nanosec: 2 }, frame_id: 'claimed' }, twist: twist(x) });

onBothDrivers('a governed topic', (driver) => {
  const deploy = deployments();
  let deployment;
  let robot;
  before(async () => {
    deployment = await deploy(({ actions }) => (actions['base.velocity'].ttl_ms = 10_000), { driver });
    robot = await deployment.startRobot();
  });
  afterEach(async () => {
    await robot.drive();
    await deployment.healthy();
  });

  it('allows, clamps and denies, and stops on silence', async () => {
    const decisions = '/interlock/decisions/planner';
    await robot.planner.subscribe(decisions, 'interlock_msgs/msg/Decision');
    for (const [proposed, enacted, reason] of [
      [0.2, 0.2, 'policy: allowed'],
      [3, 0.5, 'policy: replaced'],
      [Number.NaN, 0, 'schema: non_finite'],
      [0.1, 0.1, 'policy: allowed'],
    ]) {
      await robot.drive(proposed);
      await robot.reaches(enacted);
      await until(() => robot.planner.heard(decisions).at(-1)?.reason === reason, reason);
    }
    await robot.drive();
    await robot.reaches(0);
    await logged(deployment, 'receipt', ({ reason }) => reason === 'STOP_TIMEOUT');
    assert.deepEqual(new Set(robot.speeds()), new Set([0, 0.1, 0.2, 0.5]));
  });

  it('takes a TwistStamped from the planner', async () => {
    await robot.planner.stream(`${PROPOSALS}_stamped`, STAMPED, stamped(0.15));
    await robot.reaches(0.15);
    await robot.planner.stream(`${PROPOSALS}_stamped`, STAMPED);
  });

  it("has DDS refuse the planner's own writer on the target, the link, or another proposer's topic", async () => {
    await robot.planner.listeners(PROPOSALS, TWIST);
    for (const topic of [
      ['/cmd_vel', TWIST],
      AUTHORIZED,
      CONTROL,
      ['/interlock/proposals/teleop/base_velocity', TWIST],
    ]) {
      await assert.rejects(robot.planner.listeners(...topic), refusalOf(topic[0]));
    }
  });

  it('lets no forged, altered, replayed or expired authorization reach the target', async () => {
    await robot.drive(0.3);
    await robot.reaches(0.3);
    await robot.drive();
    const [{ party, offer }] = await Promise.all([onTheLink(deployment), robot.reaches(0)]);
    const heard = robot.speeds().length;
    const { envelope, proposed } = deployment.records('decision').findLast(({ envelope }) => envelope);
    const good = () => mint(deployment, 7);
    const edited = good();
    const attempts = [
      [mint(deployment, 7, {}, signerFromSeed(randomBytes(32))), 'BAD_SIGNATURE'],
      [{ ...edited, envelope: edited.envelope.replace('"allow"', '"replace"') }, 'BAD_SIGNATURE'],
      [{ ...good(), parameters: canonical(twist(8)) }, 'PARAMETERS_MISMATCH'],
      [
        { ...good(), envelope: envelope.body, signature: envelope.signature, parameters: canonical(proposed) },
        'REPLAYED',
      ],
      [mint(deployment, 7, { iat: Date.now() - 2000, exp: Date.now() - 1000 }), 'EXPIRED'],
    ];
    for (const [message, reason] of attempts) assert.equal(await offer(message), reason);

    // The control: this way does lead to the target, for a thief of the runtime's key. The log shows the theft.
    assert.equal(await offer(mint(deployment, 0.01)), 'AUTHORIZED');
    await until(() => robot.speeds().includes(0.01), 'the control');
    assert.deepEqual(robot.speeds().slice(heard).filter(Boolean), [0.01]);
    await logged(deployment, 'deviation', ({ reason }) => reason === 'execution-boundary: receipt_mismatch');
    await party.process.stop();
    await robot.drive(0.3);
    await logged(deployment, 'decision', ({ reason }) => reason === 'execution-boundary: receipt_mismatch');
    assert.deepEqual(deployment.cli('resume', '--json').json.ended, [
      'the deviation of base_adapter (execution-boundary: receipt_mismatch)',
    ]);
    await robot.reaches(0.3);
  });

  it('goes on after malformed messages on every topic of the link', async () => {
    const [asRuntime, asAdapter] = await Promise.all([
      deployment.party('/interlock_runtime', { name: 'intruder' }),
      deployment.party('/base_adapter', { name: 'impostor' }),
    ]);
    const writers = [
      [asRuntime, AUTHORIZED],
      [asRuntime, CONTROL],
      [asAdapter, RECEIPTS],
      [asAdapter, STATUS],
    ];
    for (const [party, topic] of writers) await until(() => party.listeners(...topic), topic[0]);
    for (const body of ['', 'null', '{', '{"protocol_version":1,"session_id":[]}', 'é😀', '['.repeat(60_000)]) {
      const [signed, approval] = [
        { body, signature: body },
        { approval: body, approval_signature: body },
      ];
      await asRuntime.publish(...AUTHORIZED, { envelope: body, signature: body, parameters: body, ...approval });
      await asAdapter.publish(...RECEIPTS, { decision_id: body, action: '', status: '', reason: '', ...signed });
      for (const kind of ['control', 'bundle', 'status', 'receipt', 'authorization', '']) {
        await asRuntime.publish(...CONTROL, { kind, ...signed });
        await asAdapter.publish(...STATUS, { kind, ...signed });
      }
    }
    await logged(deployment, 'deviation', ({ reason }) => reason === 'receipt: unverifiable');
    await until(() => /refused: MALFORMED/.test(robot.adapter.output), 'the adapter to refuse');
    await Promise.all([asRuntime.process.stop(), asAdapter.process.stop()]);
    await robot.drive(0.35);
    await robot.reaches(0.35);
  });

  it('stops for a real second writer on the target, and resumes when it leaves', async () => {
    await robot.drive(0.4);
    await robot.reaches(0.4);
    const rival = await deployment.party('/base_adapter', { name: 'rival' });
    await rival.listeners('/cmd_vel', TWIST);
    await deployment.unhealthy('bypass_detected');
    await robot.reaches(0);
    const shown = deployment.cli('runtime', 'boundaries');
    assert.equal(shown.status, 1);
    assert.match(
      shown.stdout,
      /^base {2}unhealthy {2}ros2_topic:\/cmd_vel.*\n {2}execution-boundary: bypass_detected/m,
    );
    await rival.process.stop();
    await robot.reaches(0.4);
    const { status, json } = deployment.cli('runtime', 'boundaries', '--json');
    assert.deepEqual([status, json.boundaries[0].validation.writers], [0, ['/base_adapter']]);
  });

  it('stops the robot when the adapter is told to end', async () => {
    await robot.drive(0.25);
    await robot.reaches(0.25);
    assert.equal(await robot.adapter.stop(), 0);
    await robot.reaches(0);
    robot.adapter = await deployment.startAdapter();
    await robot.reaches(0.25);
  });

  // Last, because the repair replaces the permissions CA: a node that starts after it cannot join the others.
  it('stops within one attestation interval when permissions are widened, and resumes after the repair', async () => {
    await robot.drive(0.45);
    await robot.reaches(0.45);
    const repair = await widen(deployment);
    const widenedAt = Date.now();
    await until(async () => /not proven .*proposer-blocked/.test((await deployment.status()).boundaries[0].detail));
    await robot.reaches(0);
    const { interval_ms } = deployment.manifest.execution_boundaries[0].requirements.runtime_attestation;
    const lastAuthorized = deployment.records('decision').findLast(({ envelope }) => envelope);
    assert.ok(lastAuthorized.at <= widenedAt + interval_ms, `authorized ${lastAuthorized.at - widenedAt} ms after`);
    const after = ({ seq }) => seq > lastAuthorized.seq;
    assert.equal(deployment.records('boundary_health').find(after).severity, 'high');
    await logged(deployment, 'receipt', (record) => after(record) && record.reason.startsWith('STOP_'));
    await repair();
    await robot.reaches(0.45);
  });
});

describe('a grant for the planner on /cmd_vel', () => {
  const deploy = deployments();

  it('is delivered by DDS, and keeps the runtime from starting', async () => {
    const deployment = await deploy();
    await widen(deployment);
    const runtime = deployment.spawn('runtime', '--http-port', '0');
    const [planner, base] = await Promise.all([deployment.party('/planner'), deployment.party('/base')]);
    await base.subscribe('/cmd_vel', TWIST);
    await planner.stream('/cmd_vel', TWIST, twist(9));
    assert.deepEqual(await until(() => base.heard('/cmd_vel')[0]), twist(9));
    assert.equal(await runtime.exited, 1);
    assert.match(runtime.output, /not proven exclusive, proposer-blocked/);
    assert.match(runtime.output, /enclaves\/planner\/permissions\.p7s:\d+: .*rt\/cmd_vel/);
  });
});

describe('a base that takes TwistStamped, with teleop, an e-stop and per-enactment attestation', () => {
  const deploy = deployments();
  const TELEOP = '/interlock/proposals/teleop/base_velocity';
  const ESTOP = ['/estop', 'std_msgs/msg/Bool'];
  let [deployment, planner, teleop, base, button] = [];
  const reaches = (x) => until(() => base.heard('/cmd_vel').at(-1)?.twist.linear.x === x, `${x} m/s`);

  before(async () => {
    deployment = await deploy((manifest) => {
      const [boundary] = manifest.execution_boundaries;
      const { waivers } = boundary.protection.configuration;
      manifest.isolation.teleop = { ...manifest.isolation.planner, credentials: '/teleop' };
      manifest.proposers.teleop = { isolation: 'teleop', actions: ['base.velocity'], priority: 10 };
      manifest.state = { estop: { topic: ESTOP[0], schema: ESTOP[1], max_age_ms: 1000 } };
      manifest.actions['base.velocity'].rules.unshift({ id: 'estop', when: 'state.estop.data', verdict: 'deny' });
      Object.assign(boundary.target, { schema: STAMPED, options: { frame_id: 'base_link' } });
      boundary.requirements.runtime_attestation = { mode: 'per_enactment', interval_ms: 600_000 };
      waivers.push({ ...waivers[0], enclave: '/teleop' });
    });
    const parties = ['/planner', '/teleop', '/base', '/base'].map((enclave) => deployment.party(enclave));
    [planner, teleop, base, button] = await Promise.all([
      ...parties,
      deployment.startRuntime(),
      deployment.startAdapter(),
    ]);
    await base.subscribe('/cmd_vel', STAMPED);
    await button.stream(...ESTOP, { data: false });
    await planner.stream(PROPOSALS, TWIST, twist(0.2));
  });
  beforeEach(() => reaches(0.2));

  it("gives each command the adapter's own header, with a zero stamp for the controller to set", async () => {
    await planner.stream(`${PROPOSALS}_stamped`, STAMPED, stamped(0.15));
    const { header } = await until(() => base.heard('/cmd_vel').find(({ twist }) => twist.linear.x === 0.15));
    await planner.stream(`${PROPOSALS}_stamped`, STAMPED);
    assert.deepEqual(header, { stamp: { sec: 0, nanosec: 0 }, frame_id: 'base_link' });
  });

  it('stamps with the wall clock where the target asks for it', async () => {
    await deployment.swap(({ execution_boundaries: [{ target }] }) => (target.options.use_wall_time = true));
    const { header } = await until(() => base.heard('/cmd_vel').find(({ header }) => header.stamp.sec > 0));
    assert.ok(header.stamp.sec >= performance.timeOrigin / 1000 && header.stamp.sec <= Date.now() / 1000);
  });

  it('lets teleop override the planner, and hands control back', async () => {
    await teleop.stream(TELEOP, TWIST, twist(-0.3));
    await reaches(-0.3);
    const outranked = await logged(deployment, 'decision', ({ reason }) => reason === 'policy: outranked');
    assert.equal(outranked.proposer, 'planner');
    await teleop.stream(TELEOP, TWIST);
    await reaches(0.2);
  });

  it('notices widened permissions at the next command, long before the interval', async () => {
    const repair = await widen(deployment);
    const widenedAt = Date.now();
    await logged(deployment, 'decision', ({ at, reason }) => at > widenedAt && reason.endsWith(': unhealthy'));
    await reaches(0);
    const late = ({ envelope, boundary }) => envelope && boundary.attested_at > widenedAt;
    assert.deepEqual(deployment.records('decision').filter(late), []);
    await repair();
  });

  it('stops when the e-stop engages, and when its publisher dies', async () => {
    await button.stream(...ESTOP, { data: true });
    await logged(deployment, 'decision', ({ rule, reason }) => rule === 'estop' && reason === 'policy: denied');
    await reaches(0);
    await button.stream(...ESTOP, { data: false });
    await reaches(0.2);
    await button.process.stop('SIGKILL');
    await until(() => deployment.records('decision').at(-1).reason === 'state: stale');
    await reaches(0);
  });
});
