import assert from 'node:assert/strict';
import { appendFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { proposalFindings, targetFindings } from '../../dist/cli/doctor/peers.js';
import { stateFindings } from '../../dist/cli/doctor/state.js';
import { readManifest } from '../../dist/deployment/manifest/read.js';
import { activateBundle } from '../../dist/nodes/deployment.js';
import { stampOf } from '../../dist/ros2/stamps.js';
import { Deployment, PROPOSALS, smallManifest, TWIST } from '../support/deployment.js';
import { interlock, ROOT, scratch, until } from '../support/process.js';

const STAMPED = 'geometry_msgs/msg/TwistStamped';
const BOOL = 'std_msgs/msg/Bool';

describe('interlock doctor', () => {
  let deployment;
  afterEach(() => deployment?.stop());

  async function create(edit = () => {}) {
    const manifest = smallManifest();
    edit(manifest);
    deployment = await Deployment.create(manifest);
    deployment.env.ROS_DOMAIN_ID = `${manifest.execution_boundaries[0].protection.configuration.domain}`;
  }

  /** The problems, by code. */
  function doctor(wait = 0) {
    const run = deployment.cli('doctor', '--json', '--wait', `${wait}`, '--driver', deployment.driver);
    const problems = run.json.findings.filter(({ blocking }) => blocking);
    assert.equal(run.status, problems.length > 0 ? 1 : 0, run.stderr);
    return Object.fromEntries(problems.map(({ code, file, message, fix }) => [code, `${file} ${message} ${fix}`]));
  }

  it('finds nothing wrong with a new deployment, also after a comment is added', async () => {
    await create();
    appendFileSync(join(deployment.dir, 'manifest.yaml'), '# a comment\r\n');
    assert.deepEqual(doctor(), {});
  });

  it('exits 2 on a folder that is no deployment', () => {
    assert.equal(interlock(['doctor', '--dir', scratch()]).status, 2);
  });

  it('names every fault of the environment at once', async () => {
    await create();
    Object.assign(deployment.env, {
      ROS_SECURITY_ENABLE: 'True',
      RMW_IMPLEMENTATION: 'rmw_zenoh_cpp',
      ROS_DOMAIN_ID: '99',
    });
    const { environment, domain } = doctor();
    assert.match(environment, /ROS_SECURITY_ENABLE is "True".*rmw_zenoh_cpp/);
    assert.match(domain, /ROS_DOMAIN_ID is 99.*export ROS_DOMAIN_ID=\d+/);
  });

  it('says that the chosen driver is not available', async () => {
    await create();
    deployment.env.AMENT_PREFIX_PATH = '';
    assert.match(deployment.cli('doctor', '--driver', 'rclnodejs').stdout, /problem: driver\n {2}ROS 2 is not sourced/);
  });

  it('names a bundle that is out of date, missing or not made from a valid manifest', async () => {
    await create();
    const file = join(deployment.dir, 'manifest.yaml');
    const text = readFileSync(file, 'utf8');
    writeFileSync(file, text.replace('linear: 0.5', 'linear: 0.4'));
    assert.match(doctor()['stale-bundle'], /manifest\.yaml.*interlock bundle build/);
    writeFileSync(file, text.replace('ttl_ms', 'ttl'));
    assert.match(doctor().manifest, /manifest\.yaml:\d+/);
    rmSync(join(deployment.dir, 'bundles/active.json'));
    assert.match(doctor()['no-bundle'], /interlock bundle activate/);
  });

  it("names missing grants, Interlock's and the robot's", async () => {
    await create();
    const file = await deployment.build((manifest) => (manifest.execution_boundaries[0].target.resource = '/drive'));
    assert.match(doctor()['missing-grant'], /cannot publish rt\/drive.*interlock keystore create/);
    assert.equal(deployment.cli('keystore', 'create').status, 0);
    await activateBundle(deployment.dir, file);
    assert.match(doctor()['missing-grant'], /No enclave may subscribe \/drive.*policy\.xml/);
  });

  it('names a grant that is in policy.xml but not yet in the keystore', async () => {
    await create();
    const file = join(deployment.dir, 'policy.xml');
    writeFileSync(file, readFileSync(file, 'utf8').replace('<topic>odom', '<topic>battery</topic>$&'));
    assert.match(doctor()['stale-keystore'], /\/base cannot publish rt\/battery.*interlock keystore create/);
  });

  it('follows a live robot from nothing running to healthy', async () => {
    await create((manifest) => (manifest.state = { estop: { topic: 'estop', schema: BOOL, max_age_ms: 500 } }));
    assert.deepEqual(Object.keys(doctor(1)), ['not-running', 'no-publisher', 'no-subscriber']);
    const { base } = await deployment.startRobot();
    await base.listeners('/estop', BOOL);
    assert.match(await until(() => doctor(1)['slow-state']), /\/estop is silent/);
    await base.stream('/estop', BOOL, { data: false }, 20);
    await until(() => Object.keys(doctor(2)).length === 0, 'no problems');
  });

  describe('on the graph', () => {
    const { manifest } = readManifest(join(ROOT, 'templates/mobile-base/manifest.yaml'));
    const graph = (topic, peer) => {
      const peers = (name) => (name === topic ? [{ reliable: true, latched: false, ...peer }] : []);
      return { writers: peers, readers: peers };
    };
    const fixes = (findings) => findings.filter(({ blocking }) => blocking).map(({ code, fix }) => `${code}: ${fix}`);

    it('tells a proposer which topic takes its type, and what takes its QoS', () => {
      const of = (peer) => fixes(proposalFindings(graph(PROPOSALS, peer), manifest));
      assert.deepEqual(of({ type: TWIST }), []);
      assert.deepEqual(of({ type: STAMPED }), [`type-mismatch: Remap it to ${PROPOSALS}_stamped.`]);
      assert.deepEqual(of({ type: TWIST, reliable: false }), [
        'qos-mismatch: Set proposers.planner.options.best_effort to true.',
      ]);
    });

    it("names the controller's type and durability", () => {
      const of = (peer) => fixes(targetFindings(graph('/cmd_vel', peer), manifest, manifest.execution_boundaries[0]));
      assert.deepEqual(of({ type: TWIST, reliable: false }), []);
      assert.deepEqual(of({ type: STAMPED }), [
        `type-mismatch: Set schema to ${STAMPED} in the target of boundary base.`,
      ]);
      assert.match(of({ type: TWIST, latched: true })[0], /^qos-mismatch/);
    });

    /** Five messages of one publisher. `stampAt` gives the stamp of one that is sent at a time. */
    function watched(period, stampAt) {
      const arrivals = [0, 1, 2, 3, 4].map((number) => {
        const at = 1_800_000_000_000 + number * period;
        return { writer: 'a', at, sentAt: at, message: stampAt ? { header: { stamp: stampOf(stampAt(at)) } } : {} };
      });
      return { arrivals, waitMs: 3000 };
    }

    it('names stamps that are old, frozen, ahead, zero or simulated', () => {
      const lidar = graph('/scan', { type: 'sensor_msgs/msg/LaserScan' });
      const of = (stampAt) =>
        stateFindings(lidar, manifest, 'scan', watched(100, stampAt)).map(({ code, blocking }) => [code, blocking]);
      const cases = [
        [(at) => at - 20],
        [(at) => at - 200, ['slow-state', true]],
        [(at) => at - 2000, ['old-stamps', true]],
        [() => 1_800_000_000_000, ['frozen-stamps', true]],
        [(at) => at + 2000, ['clock-differs', true]],
        [() => 0, ['zero-stamps', false]],
        [(at) => (at % 1000) + 5000, ['simulated-time', false]],
      ];
      for (const [stampAt, ...expected] of cases) assert.deepEqual(of(stampAt), expected);
    });

    it('names state of another type, or that comes too seldom', () => {
      const of = (peer, period) =>
        fixes(stateFindings(graph('/estop', peer), manifest, 'estop', period && watched(period)));
      assert.deepEqual(of({ type: BOOL, reliable: false }, 100), []);
      assert.deepEqual(of({ type: TWIST }), [`type-mismatch: Set state.estop.schema to ${TWIST}.`]);
      assert.deepEqual(of({ type: BOOL }, 1000), [
        'slow-state: Publish it more often, or raise state.estop.max_age_ms.',
      ]);
    });
  });
});
