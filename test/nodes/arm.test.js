import assert from 'node:assert/strict';
import { ADAPTER_PROCESSES, until } from '../support/process.js';
import { logged, onBothDrivers, shutDown } from './support.js';
import { drivers, ESTOP, fromTemplate } from './template.js';

const TRAJECTORY = 'trajectory_msgs/msg/JointTrajectory';
const GRIPPER = 'control_msgs/action/GripperCommand';
const CONTROLLER = '/arm_controller/follow_joint_trajectory';
const FINGERS = '/gripper_controller/gripper_cmd';
const [MOVE, GRIP] = ['trajectory', 'grip'].map((name) => `/interlock/proposals/planner/arm_${name}`);
const JOINTS = ['/joint_states', 'sensor_msgs/msg/JointState'];
const jointsOf = (name, position) => ({ header: {}, name, position, velocity: [], effort: [] });

/** A move of the first joint to `position`, in `count` steps over a second. */
function moveTo(position, count = 1) {
  const points = Array.from({ length: count }, (_, index) => {
    const nanosec = Math.round(((index + 1) / count) * 1e9);
    const time_from_start = { sec: Math.floor(nanosec / 1e9), nanosec: nanosec % 1e9 };
    const positions = [(position * (index + 1)) / count];
    return { positions, velocities: [], accelerations: [], effort: [], time_from_start };
  });
  return { header: { stamp: { sec: 0, nanosec: 0 }, frame_id: '' }, joint_names: ['joint_1'], points };
}

onBothDrivers('the arm template', (driver) => {
  let deployment;
  let arm;
  let planner;
  let adapter;
  const goals = (action) => arm.heard(action).filter((one) => one !== 'cancelled');
  const moving = (action = CONTROLLER) => 2 * goals(action).length > arm.heard(action).length;
  const holds = (action) => until(() => !moving(action), `every goal of ${action ?? CONTROLLER} to be cancelled`);

  /** Sends a trajectory until the controller has it, and gives it as it arrived. */
  async function underWay(trajectory = moveTo(2)) {
    const before = goals(CONTROLLER).length;
    await until(async () => {
      await planner.publish(MOVE, TRAJECTORY, trajectory);
      return until(() => goals(CONTROLLER).length > before && moving(), 'a goal', 1500).catch(() => false);
    }, 'the trajectory');
    return goals(CONTROLLER).at(-1).trajectory;
  }

  async function gripping() {
    const grip = () => void planner.send(GRIP, { command: { position: 0.02, max_effort: 20 } }).catch(() => {});
    await until(() => planner.ready(GRIP, GRIPPER), 'the proposal action');
    await until(() => grip() ?? until(() => moving(FINGERS), 'a grip', 1500).catch(() => false), 'the grip');
  }

  before(async () => {
    deployment = await fromTemplate('arm', driver);
    const nodes = [drivers(deployment, '/arm'), deployment.party('/planner'), deployment.startAdapter('arm_adapter')];
    [arm, planner, adapter] = await Promise.all([...nodes, deployment.startRuntime()]);
    const result = { error_code: 0, error_string: '' };
    await arm.serveAction(CONTROLLER, 'control_msgs/action/FollowJointTrajectory', result, 600_000);
    await arm.serveAction(FINGERS, GRIPPER, { position: 0, effort: 0, stalled: false, reached_goal: false }, 600_000);
  });
  after(() => deployment && shutDown(deployment));
  beforeEach(async () => {
    await arm.sense(...ESTOP, { data: false });
    await arm.sense(...JOINTS, jointsOf(['joint_1'], [0]), { everyMs: 20 });
    await deployment.healthy();
  });

  it('slows a trajectory, and cancels it and the grip on the e-stop', async () => {
    assert.deepEqual((await underWay()).points[0].time_from_start, { sec: 2, nanosec: 0 });
    await gripping();
    await arm.sense(...ESTOP, { data: true });
    await Promise.all([holds(), holds(FINGERS)]);
    await logged(deployment, 'receipt', ({ reason, status }) => reason === 'STOP_DENIED' && status === 'enacted');
  });

  it('lets the arm move along its path, beside a second publisher of joints, and stops it for a NaN', async () => {
    const hand = await drivers(deployment, '/arm', 'hand');
    await hand.sense(...JOINTS, jointsOf(['finger'], [0]), { everyMs: 20 });
    await underWay();
    const since = Date.now();
    await arm.sense(...JOINTS, jointsOf(['joint_1'], [-2.5]), { everyMs: 20 });
    await until(() => Date.now() > since + 500);
    await arm.sense(...JOINTS, jointsOf(['joint_1'], [Number.NaN]), { everyMs: 20 });
    await holds();
    const stops = deployment.records('stop').filter(({ at, reason }) => at >= since && reason !== 'state: stale');
    assert.ok(stops.every(({ at, reason }) => at >= since + 500 && reason === 'policy: joint_state_unknown'));
    assert.ok(deployment.records('stop').at(-1).at >= since);
    await hand.process.stop();
  });

  it('stops when a command that follows a large plan is over the rate', async () => {
    await until(async () => {
      const since = Date.now();
      await underWay(moveTo(0.5, 1500));
      await planner.publish(MOVE, TRAJECTORY, moveTo(0));
      const shed = ({ at, reason }) => at >= since && reason === 'proposal: rate_limited';
      return until(() => deployment.records('stop').some(shed), 'a stop', 1500).catch(() => false);
    });
    await holds();
  });

  for (const [signal, cause] of Object.entries({ SIGKILL: 'ADAPTER_DIED', SIGSTOP: 'ADAPTER_FROZEN' })) {
    for (const [which, processOf] of Object.entries(ADAPTER_PROCESSES)) {
      it(`cancels the goals of an adapter after ${signal} of ${which}, without waiting for the longest trajectory`, async () => {
        await underWay();
        await gripping();
        processOf(adapter).kill(signal);
        await until(() => !moving() && !moving(FINGERS), 'both goals to be cancelled', 20_000);
        await adapter.exited;
        assert.match(adapter.output, new RegExp(cause));
        adapter = await deployment.startAdapter('arm_adapter');
      });
    }
  }
});
