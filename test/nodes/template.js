// A template as `interlock init` writes it, with real nodes on DDS.
import assert from 'node:assert/strict';
import { randomInt } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { activateBundle, initDeployment } from '../../dist/nodes/deployment.js';
import { Deployment, PROPOSALS, TWIST, twist } from '../support/deployment.js';
import { scratch, until } from '../support/process.js';
import { logged, shutDown } from './support.js';

export const SCAN = ['/scan', 'sensor_msgs/msg/LaserScan'];
export const ESTOP = ['/estop', 'std_msgs/msg/Bool'];
export const TELEOP = '/interlock/proposals/teleop/base_velocity';

/** A scan with a wall all round, at one distance. */
export const scanAt = (range) => ({
  header: {},
  angle_min: -Math.PI,
  angle_max: Math.PI - Math.PI / 180,
  angle_increment: Math.PI / 180,
  time_increment: 0,
  scan_time: 0.1,
  range_min: 0.1,
  range_max: 10,
  ranges: new Array(360).fill(range),
  intensities: [],
});

/** `edit` changes the manifest, and `topics` are more for the robot's drivers to publish. */
export async function fromTemplate(template, driver, { edit, topics = [] } = {}) {
  const deployment = new Deployment(scratch(), driver);
  await initDeployment(deployment.dir, { template, domain: randomInt(1, 60), singleUser: true });
  if (!edit) return deployment;
  const policy = join(deployment.dir, 'policy.xml');
  const more = topics.map((topic) => `<topic>${topic}</topic>`).join('');
  writeFileSync(policy, readFileSync(policy, 'utf8').replace('<topic>estop', `${more}$&`));
  const file = await deployment.build(edit);
  assert.equal(deployment.cli('keystore', 'create').status, 0);
  await activateBundle(deployment.dir, file);
  return deployment;
}

export async function drivers(deployment, enclave, name) {
  const party = await deployment.party(enclave, name && { name });
  await party.learn(new URL('robot-orders.js', import.meta.url).href);
  return party;
}

/** The mobile base, with a clear lidar, a released e-stop, a planner and teleop. */
export class Base {
  async start(driver, options) {
    const deployment = await fromTemplate('mobile-base', driver, options);
    this.deployment = deployment;
    const parties = ['/base', '/planner', '/teleop'].map((enclave) => drivers(deployment, enclave));
    const started = await Promise.all([...parties, deployment.startRuntime(), deployment.startAdapter()]);
    [this.base, this.planner, this.teleop, this.runtime, this.adapter] = started;
    await this.base.subscribe('/cmd_vel', TWIST);
    await this.lidar();
    if (!deployment.manifest.state.estop.on_change) await this.base.sense(...ESTOP, { data: false });
    await until(() => this.teleop.listeners(TELEOP, TWIST), 'teleop to be heard');
    await until(() => this.planner.listeners(PROPOSALS, TWIST), 'the planner to be heard');
  }

  stop = () => this.deployment && shutDown(this.deployment);
  lidar = (how, range = 5) => this.base.sense(...SCAN, scanAt(range), how);
  drive = (x) => this.planner.stream(PROPOSALS, TWIST, x === undefined ? x : twist(x), 50);
  speeds = () => this.base.heard('/cmd_vel').map(({ linear }) => linear.x);
  reaches = (x) => until(() => this.speeds().at(-1) === x, `the base to get ${x} m/s`);

  /** Waits for a denial that has `detail`, and then sees that the base stays at rest while the planner goes on. */
  async staysStopped(reason, detail = /^/, forMs = 1000) {
    const since = Date.now();
    const fits = (one) => one.at >= since && one.reason === reason && detail.test(`${one.rule} ${one.detail}`);
    await logged(this.deployment, 'decision', fits);
    await this.reaches(0);
    const { length } = this.speeds();
    const stopped = Date.now();
    await sleep(forMs);
    await logged(this.deployment, 'decision', (one) => one.at >= stopped + forMs && fits(one));
    assert.deepEqual(this.speeds().slice(length).filter(Boolean), []);
  }
}
