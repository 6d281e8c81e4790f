import assert from 'node:assert/strict';
import { cpSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { layout } from '../../dist/deployment/files.js';
import { Deployment, PROPOSALS, TWIST, twist } from '../support/deployment.js';
import { scratch, until } from '../support/process.js';
import { deployments, logged, mint, onTheLink, shutDown } from './support.js';

const limit = (linear) => (manifest) => (manifest.actions['base.velocity'].rules.at(-1).inputs.linear = linear);
/** A swap must lose nothing even where a busy machine delays commands and attestations. */
function patient({ actions, execution_boundaries: [boundary] }) {
  Object.assign(actions['base.velocity'], { ttl_ms: 300_000, safe_action: { after_ms: 10_000, value: {} } });
  boundary.requirements.runtime_attestation.interval_ms = 20_000;
}

describe('operating a running deployment', () => {
  const deploy = deployments();
  let deployment;
  let robot;
  const succeeds = (...args) => {
    const run = deployment.cli(...args, '--json');
    assert.equal(run.status, 0, run.stderr);
    return run.json;
  };
  before(async () => {
    deployment = await deploy(patient);
    robot = await deployment.startRobot();
  });

  it('swaps a bundle while commands flow, and loses none', async () => {
    const sent = [];
    const send = () => robot.planner.publish(PROPOSALS, TWIST, twist(sent[sent.push((sent.length + 1) / 1e5) - 1]));
    let swapped = false;
    await send();
    await logged(deployment, 'decision', () => true);
    const swap = deployment.swap(limit(0.4)).finally(() => (swapped = true));
    await until(() => send().then(() => swapped));
    await swap;
    await send();
    await robot.reaches(sent.at(-1));
    assert.deepEqual(robot.speeds().slice(robot.speeds().indexOf(sent[0])), sent);
    assert.deepEqual(new Set(deployment.records('decision').map((one) => one.policy_version)), new Set([1, 2]));
    await robot.drive(3);
    await robot.reaches(0.4);
  });

  it('keeps the last good bundle when one is refused, also after a restart', async () => {
    // In another domain, the adapter has no grant at all.
    const moved = (by) => (manifest) => (manifest.execution_boundaries[0].protection.configuration.domain += by);
    const unprovable = await deployment.build((manifest) => limit(0.9)(manifest) && moved(1)(manifest));
    await deployment.build(moved(-1));
    assert.equal(deployment.cli('bundle', 'activate', unprovable).status, 1);
    cpSync(unprovable, layout.bundle(deployment.dir, 'active'));
    assert.match(await until(async () => (await deployment.status()).bundle_refused), /version 3 is refused/);

    await robot.runtime.stop();
    await robot.reaches(0);
    robot.runtime = await deployment.startRuntime();
    await robot.reaches(0.4);
    assert.match(robot.runtime.output, /The last good bundle stays live/);
    assert.ok(!robot.speeds().includes(0.9));
  });

  it('goes back to an older version only with a signed rollback', async () => {
    const first = layout.bundle(deployment.dir, 1);
    cpSync(first, layout.bundle(deployment.dir, 'active'));
    await until(async () => /older than the live version 2/.test((await deployment.status()).bundle_refused));
    cpSync(layout.bundle(deployment.dir, 2), layout.bundle(deployment.dir, 'active'));
    assert.match(deployment.cli('bundle', 'activate', first).stderr, /older than the live version 2/);
    assert.equal(succeeds('bundle', 'activate', first, '--rollback').live, true);
    await robot.reaches(0.5);
  });

  it('rotates the keys of both nodes while commands flow, and the log still verifies', async () => {
    const { seq: before } = deployment.records('decision').at(-1);
    const kids = ['runtime', 'base_adapter'].map((owner) => succeeds('key', 'rotate', owner).kid);
    await deployment.swap(limit(0.3));
    await robot.reaches(0.3);
    await logged(deployment, 'decision', ({ envelope }) => envelope?.body.includes(kids[0]));
    await logged(deployment, 'receipt', ({ body }) => body.includes(kids[1]));
    // Each authorization across the rotation has its receipt, and that receipt matched.
    const issued = deployment.records('decision').filter(({ seq, envelope }) => envelope && seq > before);
    await logged(deployment, 'receipt', ({ decision_id }) => decision_id === issued.at(-1).decision_id);
    const receipts = new Map(deployment.records('receipt').map((receipt) => [receipt.decision_id, receipt]));
    const ends = issued.map(({ decision_id }) => receipts.get(decision_id)).map((one) => one?.deviation ?? one?.status);
    assert.deepEqual(new Set(ends), new Set(['enacted']));
    assert.equal(new Set(issued.map(({ envelope }) => JSON.parse(envelope.body).kid)).size, 2);
    const file = join(scratch(), 'log.jsonl');
    writeFileSync(file, deployment.cli('log', 'export').stdout);
    succeeds('log', 'verify', file);
  });

  it('enacts what needs approval only after `interlock approve`, which shows it, across a restart', async () => {
    await robot.drive();
    const reversing = { id: 'reverse', when: 'action.linear.x < 0.0', verdict: 'require_approval' };
    await deployment.swap(({ actions }) => actions['base.velocity'].rules.unshift(reversing));
    await robot.planner.publish(PROPOSALS, TWIST, twist(-2));
    const { decision_id } = await logged(deployment, 'decision', ({ verdict }) => verdict === 'require_approval');
    await robot.runtime.stop('SIGKILL');
    robot.runtime = await deployment.startRuntime();
    await deployment.healthy();
    assert.ok(!robot.speeds().includes(-0.3));
    assert.deepEqual(succeeds('approve', decision_id, '--yes').authorized, twist(-0.3));
    await until(() => robot.speeds().includes(-0.3));
    assert.equal(deployment.cli('approve', decision_id, '--yes').status, 1);
    assert.equal(robot.speeds().filter((speed) => speed < 0).length, 1);
  });
});

describe('an adapter with a folder of its own', () => {
  const deploy = deployments();
  let host;
  after(() => host && shutDown(host));

  it('learns the revocations and the floor that it missed, and keeps them without the runtime', async () => {
    const deployment = await deploy(patient);
    host = new Deployment(scratch());
    const ownKey = readdirSync(join(deployment.dir, 'keys')).find((name) => name.startsWith('base_adapter.'));
    for (const path of ['trust.yaml', 'bundles/active.json', `keys/${ownKey}`, 'keystore/enclaves/base_adapter']) {
      cpSync(join(deployment.dir, path), join(host.dir, path), { recursive: true, dereference: true });
    }
    const beforeFloor = Date.now();
    const [runtime, planner] = await Promise.all([deployment.startRuntime(), deployment.party('/planner')]);
    for (const what of [['--all'], ['--decision', 'abcdef01-7']])
      assert.equal(deployment.cli('revoke', ...what).status, 0);
    let adapter = await host.startAdapter();
    await planner.stream(PROPOSALS, TWIST, twist(0.2));
    await logged(deployment, 'receipt', ({ reason }) => reason === 'AUTHORIZED');
    await Promise.all([runtime.stop('SIGKILL'), adapter.stop()]);

    const linking = onTheLink(deployment);
    adapter = await host.startAdapter();
    const { offer, session } = await linking;
    const minted = (fields) => mint(deployment, 0.1, { session_id: session(), ...fields });
    assert.equal(await offer(minted({ iat: beforeFloor, exp: beforeFloor + 300_000 })), 'BELOW_FLOOR');
    assert.equal(await offer(minted({ decision_id: 'abcdef01-7' })), 'DECISION_REVOKED');
    assert.equal(await offer(minted()), 'AUTHORIZED');

    const { kid } = deployment.cli('key', 'list', '--json').json.find(({ role }) => role === 'runtime');
    deployment.cli('revoke', '--key', kid);
    await deployment.startRuntime();
    await until(() => adapter.output.includes('revocation: revoke_key'));
    assert.equal(await offer(minted()), 'KEY_REVOKED');
  });
});
