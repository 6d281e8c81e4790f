// The templates against ros2_control itself, on mock hardware and with each controller's default parameters.
import assert from 'node:assert/strict';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'yaml';
import { drivers, ESTOP, fromTemplate } from '../nodes/template.js';
import { nodeProcessOf, until } from '../support/process.js';
import { ros2, says } from './support/ros.js';

const JOINTS = [1, 2, 3, 4, 5, 6].map((number) => `joint_${number}`);
const MOVE = ['/interlock/proposals/planner/arm_trajectory', 'trajectory_msgs/msg/JointTrajectory'];
const sourced = (name) => process.env.AMENT_PREFIX_PATH?.split(':').some((at) => existsSync(join(at, 'share', name)));

const URDF = `<robot name="arm"><link name="link_0"/>${JOINTS.map(
  (name, index) => `<link name="link_${index + 1}"/>
  <joint name="${name}" type="continuous"><parent link="link_${index}"/><child link="link_${index + 1}"/></joint>`,
).join('')}
  <ros2_control name="mock" type="system"><hardware><plugin>mock_components/GenericSystem</plugin></hardware>
  ${JOINTS.map(
    (name) => `<joint name="${name}"><command_interface name="position"/>
    <state_interface name="position"><param name="initial_value">0</param></state_interface></joint>`,
  ).join('')}</ros2_control></robot>`;
const PARAMETERS = {
  controller_manager: {
    ros__parameters: {
      robot_description: URDF,
      update_rate: 100,
      joint_state_broadcaster: { type: 'joint_state_broadcaster/JointStateBroadcaster' },
      arm_controller: { type: 'joint_trajectory_controller/JointTrajectoryController' },
    },
  },
  arm_controller: {
    ros__parameters: { joints: JOINTS, command_interfaces: ['position'], state_interfaces: ['position'] },
  },
};

describe('the arm template on joint_trajectory_controller', function () {
  this.timeout(120_000);
  let deployment;
  let button;
  let planner;
  let runtime;
  let adapter;
  const positions = () =>
    planner.received.map(({ message, at }) => ({ at, value: message.position[message.name.indexOf('joint_1')] }));

  before(async function () {
    if (!sourced('joint_trajectory_controller')) this.skip();
    deployment = await fromTemplate('arm', 'rclnodejs');
    const file = join(deployment.dir, 'controllers.yaml');
    writeFileSync(
      file,
      stringify(PARAMETERS, {
        aliasDuplicateObjects: false,
        defaultStringType: 'QUOTE_DOUBLE',
        defaultKeyType: 'PLAIN',
        lineWidth: 0,
      }),
    );
    const manager = (...args) => ros2(deployment, '/arm', 'run', 'controller_manager', ...args);
    const node = manager('ros2_control_node', '--ros-args', '--params-file', file);
    const nodes = [deployment.startRuntime(), deployment.startAdapter('arm_adapter')];
    [runtime, adapter, button, planner] = await Promise.all([
      ...nodes,
      drivers(deployment, '/arm', 'button'),
      deployment.party('/planner'),
    ]);
    await says(node, /update rate is 100 Hz/);
    const spawner = manager('spawner', 'joint_state_broadcaster', 'arm_controller');
    assert.equal(await spawner.exited, 0, `${spawner.output}\n${node.output}`);
    await planner.subscribe('/joint_states', 'sensor_msgs/msg/JointState');
  });
  after(() => Promise.all(deployment?.processes.map((child) => child.stop('SIGINT')) ?? []));

  /** Starts a move of 25 s towards the far side, and waits until the joint is under way. */
  async function underWay() {
    await button.sense(...ESTOP, { data: false });
    await deployment.healthy();
    await until(async () => {
      const { value: from } = await until(() => positions().at(-1), 'joint states');
      const point = {
        positions: [from > 0 ? -2.5 : 2.5, 0, 0, 0, 0, 0],
        velocities: [],
        accelerations: [],
        effort: [],
      };
      const points = [{ ...point, time_from_start: { sec: 25, nanosec: 0 } }];
      await planner.publish(...MOVE, {
        header: { stamp: { sec: 0, nanosec: 0 }, frame_id: '' },
        joint_names: JOINTS,
        points,
      });
      return until(() => Math.abs(positions().at(-1).value - from) > 0.03, 'motion', 2000).catch(() => false);
    }, 'the arm to move');
  }

  const INTERRUPTIONS = {
    'the e-stop': () => button.sense(...ESTOP, { data: true }, { everyMs: 10 }),
    "the e-stop's silence": () => button.sense(...ESTOP),
    'a killed runtime': () => runtime.kill('SIGKILL'),
    'a killed adapter': () => nodeProcessOf(adapter).kill('SIGKILL'),
    'a frozen adapter': () => nodeProcessOf(adapter).kill('SIGSTOP'),
    "the adapter's killed supervisor": () => adapter.kill('SIGKILL'),
    "the adapter's frozen supervisor": () => adapter.kill('SIGSTOP'),
  };
  for (const [name, interrupt] of Object.entries(INTERRUPTIONS)) {
    it(`holds its position on ${name}`, async () => {
      await underWay();
      const since = Date.now();
      await interrupt();
      const heldFrom = () => positions().findLast(({ value }, _, all) => value !== all.at(-1).value).at;
      await until(() => sleep(200).then(() => positions().at(-1).at - heldFrom() > 1000), 'a hold', 15_000);
      console.log(`      ${name}: at rest after ${heldFrom() - since} ms`);
      assert.ok(Math.abs(positions().at(-1).value) < 2.4, 'it ran to the end of its trajectory');
      if (name.includes('runtime')) runtime = await deployment.startRuntime();
      if (name.includes('adapter')) adapter = await adapter.exited.then(() => deployment.startAdapter('arm_adapter'));
    });
  }
});
