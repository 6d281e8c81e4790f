import assert from 'node:assert/strict';
import { defaultDriver } from '../../dist/ros2/drivers/open.js';
import { skipBecause } from '../ros2/support/rmw.js';
import { TWIST, twist } from '../support/deployment.js';
import { until } from '../support/process.js';
import { logged, onBothDrivers } from './support.js';
import { Base, drivers, ESTOP, fromTemplate } from './template.js';

// This module loads only where ROS 2 is sourced.
const { middlewareEndsLeases } =
  defaultDriver() === 'rclnodejs' ? await import('../../dist/ros2/drivers/rclnodejs/environment.js') : {};

onBothDrivers("the mobile-base template's evidence", (driver) => {
  const robot = new Base();
  before(() => robot.start(driver));
  after(robot.stop);
  beforeEach(async () => {
    await robot.lidar();
    await robot.drive(0.2);
    await robot.reaches(0.2);
  });

  it('stops for a lidar that repeats one scan, and doctor says so', async () => {
    await robot.lidar({ frozen: true });
    await robot.staysStopped('state: stale', /state.scan is older than 250 ms/);
    await until(() => /problem: frozen-stamps/.test(robot.deployment.cli('doctor', '--driver', driver).stdout));
  });

  it('stops for scans that come late with true stamps, or are stamped ahead', async () => {
    await robot.lidar({ lateMs: 2000 });
    await robot.staysStopped('state: stale', /state.scan is older/);
    await robot.lidar({ lateMs: -2000 });
    await robot.staysStopped('state: stale', /state.scan is stamped in the future/);
  });

  it('drives on zero stamps and in simulated time, but not on scans that lag /clock', async () => {
    for (const how of [{ zero: true }, { simulated: true }]) {
      await robot.lidar(how);
      const since = Date.now();
      await logged(robot.deployment, 'decision', ({ at, envelope }) => envelope && at > since + 500);
    }
    await robot.lidar({ simulated: true, lateMs: 2000 });
    await robot.staysStopped('state: stale', /state.scan is older/);
  });

  it('denies a TwistStamped that was stamped long ago', async () => {
    const stamped = ['/interlock/proposals/planner/base_velocity_stamped', `${TWIST}Stamped`];
    const command = { header: {}, twist: twist(0.15) };
    await robot.drive();
    await robot.planner.sense(...stamped, command, { lateMs: 20_000, qos: { reliable: true } });
    await robot.staysStopped('proposal: stale');
    await robot.planner.sense(...stamped, command);
    await robot.reaches(0.15);
    await robot.planner.sense(...stamped);
  });

  it('stops while either of two e-stops is pressed, and stays so if the pressed one goes', async () => {
    const remote = await drivers(robot.deployment, '/base', 'remote');
    await remote.sense(...ESTOP, { data: true }, { everyMs: 100 });
    await robot.staysStopped('policy: denied', /^estop/);
    await remote.sense(...ESTOP, { data: false });
    await robot.reaches(0.2);
    await remote.sense(...ESTOP, { data: true });
    await robot.reaches(0);
    await robot.staysStopped('policy: denied', /^estop/, 200);
    await remote.process.stop();
    await robot.staysStopped('state: stale', /state.estop has lost a publisher/);
    await until(() => robot.deployment.cli('resume', '--forget', 'estop', '--json').json.ended.length > 0);
    await robot.reaches(0.2);
  });

  it('slows a command in effect when an obstacle comes near, with no new proposal', async () => {
    const lasting = (ms) => (manifest) => (manifest.actions['base.velocity'].safe_action.after_ms = ms);
    await robot.deployment.swap(lasting(20_000));
    await until(async () => {
      await robot.lidar();
      await robot.drive(0.5);
      await robot.reaches(0.5);
      await robot.drive();
      await robot.lidar({}, 1);
      // A busy machine may have let the scan go stale instead.
      return (await until(() => robot.speeds().at(-1) < 0.5 && robot.speeds())).at(-1) === 0.2;
    });
    await logged(robot.deployment, 'decision', ({ revision, rule }) => revision && rule === 'zones');
    await robot.lidar({}, 0.5);
    await robot.reaches(0);
  });
});

onBothDrivers('e-stops that are published only on a change', (driver) => {
  const robot = new Base();
  const qos = { reliable: true, latched: true, depth: 1, leaseMs: 500 };
  const leases = () => driver === 'cyclonedds' || middlewareEndsLeases();
  function onChange(max_age_ms) {
    return {
      edit: ({ state }) => Object.assign(state.estop, { on_change: true, max_age_ms, options: { latched: true } }),
    };
  }
  before(() => robot.start(driver, onChange(leases() ? 500 : 20_000)));
  after(robot.stop);

  async function button(name, data) {
    const party = await drivers(robot.deployment, '/base', name);
    await party.publishOnce(...ESTOP, { data }, qos);
    return party;
  }

  it('count while their publishers live, and stop the robot when one dies', async function () {
    this.timeout(120_000);
    await robot.drive(0.2);
    await robot.staysStopped('state: missing', /estop/, 100);
    const [front, rear] = await Promise.all([button('front', false), button('rear', false)]);
    await until(async () => (await rear.writers(ESTOP[0])) === 1, 'the buttons to see each other');
    const since = Date.now();
    await logged(robot.deployment, 'decision', ({ at, envelope }) => envelope && at > since + 2000);
    await rear.publishOnce(...ESTOP, { data: true });
    await front.publishOnce(...ESTOP, { data: false });
    await robot.staysStopped('policy: denied', /^estop/);
    await rear.publishOnce(...ESTOP, { data: false });
    await robot.reaches(0.2);

    await front.process.stop('SIGKILL');
    await robot.staysStopped('state: stale', /state.estop has lost a publisher/);
    if (leases()) assert.equal(await rear.writers(ESTOP[0]), 1, 'the stop waited for DDS discovery');
    await button('front', false);
    await robot.reaches(0.2);
    if (!leases()) return;

    process.kill(rear.process.pid, 'SIGSTOP');
    await robot.reaches(0).finally(() => process.kill(rear.process.pid, 'SIGCONT'));
    await robot.reaches(0.2);
  });

  it('are refused a deadline that the middleware cannot keep', async function () {
    if (leases()) skipBecause(this, 'this middleware keeps it');
    const deployment = await fromTemplate('mobile-base', driver, onChange(500));
    const runtime = deployment.spawn('runtime', '--http-port', '0');
    assert.equal(await runtime.exited, 1);
    assert.match(runtime.output, /state.estop is on_change, and this Fast DDS .* max_age_ms: 20000/);
  });
});

onBothDrivers('large messages as state', (driver) => {
  const robot = new Base();
  const IMAGE = ['/image', 'sensor_msgs/msg/Image'];
  const CLOUD = ['/cloud', 'sensor_msgs/msg/PointCloud2'];
  function edit({ state, actions }) {
    state.image = { topic: IMAGE[0], schema: IMAGE[1], max_age_ms: 5000 };
    state.cloud = { topic: CLOUD[0], schema: CLOUD[1], max_age_ms: 5000 };
    const when = 'state.image.width != 640 || state.cloud.width == 0';
    actions['base.velocity'].rules.unshift({ id: 'cameras', when, verdict: 'deny' });
  }
  before(() => robot.start(driver, { edit, topics: ['image', 'cloud'] }));
  after(robot.stop);

  it('are read for the fields that rules name, and refused and counted where those are too large', async () => {
    const camera = await drivers(robot.deployment, '/base', 'camera');
    const image = { header: {}, height: 480, width: 640, encoding: 'rgb8', is_bigendian: 0, step: 1920 };
    const layout = { fields: [], is_bigendian: false, point_step: 16, row_step: 5e6, is_dense: true };
    await camera.sense(...IMAGE, image, { everyMs: 67, bytes: 921_600 });
    await camera.sense(...CLOUD, { header: {}, height: 1, width: 312_500, ...layout }, { everyMs: 500, bytes: 5e6 });
    await robot.drive(0.2);
    await robot.reaches(0.2);
    const largest = Math.max(...robot.deployment.records('state').map((record) => JSON.stringify(record).length));
    assert.ok(largest < 10_000, `a state record has ${largest} bytes`);

    const whole = 'size(state.cloud.data) == 0';
    await robot.deployment.swap(({ actions }) => (actions['base.velocity'].rules[0].when = whole));
    await logged(robot.deployment, 'dropped', (one) => one.proposer === 'state.cloud' && one.cause === 'oversized');
    await robot.staysStopped('state: missing', /state.cloud/, 100);
  });
});
