// The mobile-base template under a 20 Hz stream, beside large state and oversized proposals on DDS.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { Base, drivers, TELEOP } from '../nodes/template.js';
import { TWIST, twist } from '../support/deployment.js';
import { until } from '../support/process.js';
import { residentMb } from './robot.js';

const SECONDS = Number(process.env.FAULT_SECONDS ?? 5);
const PATH = ['/interlock/proposals/planner/base_path', 'trajectory_msgs/msg/JointTrajectory'];
const IMAGE = { header: {}, height: 480, width: 640, encoding: 'rgb8', is_bigendian: 0, step: 1920 };
const CLOUD = {
  header: {},
  height: 1,
  width: 312_500,
  fields: [],
  is_bigendian: false,
  point_step: 16,
  row_step: 5e6,
  is_dense: true,
};
const POINT = { positions: [], velocities: [], accelerations: [], effort: [], time_from_start: { sec: 0, nanosec: 0 } };

const sensor = (schema, when) => (manifest) => {
  manifest.state.sensor = { topic: 'sensor', schema, max_age_ms: 2000 };
  manifest.actions['base.velocity'].rules.unshift({ id: 'sensor', when, verdict: 'deny' });
};
function paths({ actions, proposers, execution_boundaries: all }) {
  actions['base.path'] = { schema: PATH[1], ttl_ms: 200, rules: [{ id: 'any', verdict: 'allow' }] };
  proposers.planner.actions.push('base.path');
  all.push({ ...all[0], id: 'path', action_kinds: ['base.path'], target: { kind: 'ros2_topic', resource: 'path' } });
}
const camera = (type, message, how) => async (robot) =>
  (await drivers(robot.deployment, '/base', 'camera')).sense('/sensor', type, message, how);
const planning = (count) => (robot) =>
  robot.planner.sense(
    ...PATH,
    { header: {}, joint_names: [], points: new Array(count).fill(POINT) },
    { everyMs: 200, qos: { reliable: true } },
  );

const LOADS = {
  'a VGA image at 15 Hz': {
    edit: sensor('sensor_msgs/msg/Image', 'state.sensor.width != 640'),
    start: camera('sensor_msgs/msg/Image', IMAGE, { everyMs: 67, bytes: 921_600 }),
  },
  'a VGA image at 15 Hz whose pixels a rule reads': {
    edit: sensor('sensor_msgs/msg/Image', 'state.sensor.data[1000] != 7'),
    start: camera('sensor_msgs/msg/Image', IMAGE, { everyMs: 67, bytes: 921_600 }),
  },
  'a 5 MB cloud at 10 Hz': {
    edit: sensor('sensor_msgs/msg/PointCloud2', 'state.sensor.width == 0'),
    start: camera('sensor_msgs/msg/PointCloud2', CLOUD, { everyMs: 100, bytes: 5e6 }),
  },
  '1 MB trajectories of empty points': { edit: paths, start: planning(43_000), dropped: 'oversized' },
};

describe('a 20 Hz stream', () => {
  let robot;
  afterEach(() => robot.stop());

  for (const [name, { edit, start, dropped }] of Object.entries(LOADS)) {
    it(`loses nothing beside ${name}`, async () => {
      robot = new Base();
      await robot.start(process.env.FAULT_DRIVER, { edit, topics: ['sensor'] });
      await start(robot);
      const send = (x) => robot.teleop.publish(TELEOP, TWIST, twist(x));
      await until(() => send(0.001).then(() => sleep(50, robot.speeds().at(-1) === 0.001)), 'the first command');

      const sent = new Map();
      for (let number = 1; number <= 20 * SECONDS; number++) {
        // Each is slower than the last, so that the acceleration limit changes none.
        const x = 0.001 - number / 1e7;
        sent.set(x, Date.now());
        await Promise.all([send(x), sleep(50)]);
      }
      await robot.reaches(0);
      const arrived = robot.base.received.filter(({ message }) => sent.has(message.linear.x));
      const slowest = Math.max(...arrived.map(({ at, message }) => at - sent.get(message.linear.x)));
      const peak = residentMb(robot.runtime, 'VmHWM');
      console.log(
        `      ${arrived.length} of ${sent.size} arrived, the slowest in ${slowest} ms; the runtime took ${peak} MB`,
      );
      const speeds = robot.speeds();
      const first = speeds.indexOf(sent.keys().next().value);
      assert.deepEqual(speeds.slice(first, first + sent.size), [...sent.keys()], robot.runtime.output);
      assert.ok(peak < 250);
      if (dropped) assert.ok(robot.deployment.records('dropped').some(({ cause }) => cause === dropped));
    });
  }
});
