import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { start, until } from '../../../support/process.js';
import { skipBecause } from '../../support/rmw.js';
import { EXAMPLES } from '../support/examples.js';
import { collect, GRIPPER, RELIABLE, SET_BOOL, securedNetwork } from '../support/network.js';

const CYCLONE = 'rmw_cyclonedds_cpp';
const TRAJECTORY = 'trajectory_msgs/msg/JointTrajectory';

describe("cyclonedds with ROS 2's own tools", () => {
  let driver;
  let env;
  const children = [];
  const run = (command, ...args) => children[children.push(start(command, args, { env })) - 1];
  const python = (file) => run('python3', fileURLToPath(new URL(`../support/${file}`, import.meta.url)));
  async function ros2(...args) {
    const child = run('ros2', ...args);
    assert.equal(await child.exited, 0, child.output);
    return child.output;
  }
  /** Without the daemon, a tool may answer before it has discovered the node. */
  const eventually = (pattern, ...args) =>
    until(
      async () => {
        const child = run('ros2', ...args, '--no-daemon');
        await child.exited;
        return pattern.test(child.output) && child.output;
      },
      `ros2 ${args.join(' ')}`,
    );

  before(async function () {
    // The embedded driver is Cyclone DDS, and secured vendors do not mix reliably.
    const prefixes = process.env.AMENT_PREFIX_PATH?.split(':') ?? [];
    if (!prefixes.some((prefix) => existsSync(`${prefix}/share/${CYCLONE}`)))
      skipBecause(this, `it needs ROS 2 with ${CYCLONE}`);
    const network = await securedNetwork();
    env = { ...network.rosEnv(), RMW_IMPLEMENTATION: CYCLONE };
    driver = await network.open('cyclonedds', 'local', { namespace: '/robot1', parameters: { bundle: 'a/b.json' } });
  });
  afterEach(() => Promise.all(children.splice(0).map((child) => child.stop('SIGKILL'))));
  after(() => driver?.close());

  it('hears ros2 topic pub', async () => {
    const seen = collect(driver, '/in', TRAJECTORY);
    const text = '{joint_names: [épaule], points: [{positions: [1.5, -0.0]}, {time_from_start: {sec: 3}}]}';
    run('ros2', 'topic', 'pub', '-r', '20', '/in', TRAJECTORY, text);
    const { joint_names, points } = await until(() => seen.messages[0]);
    assert.deepEqual([joint_names, points[0].positions], [['épaule'], Float64Array.of(1.5, -0)]);
    assert.deepEqual(points[1].time_from_start, { sec: 3, nanosec: 0 });
  });

  it('is heard by ros2 topic echo', async () => {
    const type = 'rcl_interfaces/msg/ParameterValue';
    driver.publisher('/out', type, { ...RELIABLE, latched: true }).publish(EXAMPLES[type]);
    const qos = ['--qos-durability', 'transient_local', '--qos-reliability', 'reliable'];
    const output = await ros2('topic', 'echo', '--no-daemon', '--once', ...qos, '/out', type);
    assert.match(output, /integer_value: -9223372036854775808\ndouble_value: -0.0/);
    assert.match(output, /- 9007199254740993\n.*- ä\n- ''\n- 語/s);
  });

  it('shows in ros2 node and ros2 param', async () => {
    driver.publisher('/listed', TRAJECTORY, RELIABLE);
    await eventually(/Publishers:.*\/listed: trajectory_msgs/s, 'node', 'info', '/robot1/local');
    await eventually(/String value is: a\/b.json/, 'param', 'get', '/robot1/local', 'bundle');
    await eventually(/failed: .*read-only/, 'param', 'set', '/robot1/local', 'bundle', 'other');
  });

  it('answers ros2 service call', async () => {
    driver.serve('/ours', SET_BOOL, async ({ data }) => ({ success: data, message: 'embedded' }));
    assert.match(await ros2('service', 'call', '/ours', SET_BOOL, '{data: true}'), /success=True, message='embedded'/);
  });

  it('runs a goal from ros2 action, and lets rclpy cancel one', async () => {
    driver.serveAction('/hand', GRIPPER, async ({ command: { position } }, signal) => {
      if (position === 2) await once(signal, 'abort');
      const result = { position, effort: 0, stalled: false, reached_goal: true };
      return { status: signal.aborted ? 'cancelled' : 'succeeded', result };
    });
    const output = await ros2('action', 'send_goal', '/hand', GRIPPER, '{command: {position: 0.5}}');
    assert.match(output, /position: 0.5.*SUCCEEDED/s);
    const canceller = python('canceller.py');
    await canceller.exited;
    assert.match(canceller.output, /cancelling 1, cancelled True/);
  });

  it('calls the service and the action of an rclpy node', async () => {
    python('gripper.py');
    const patient = AbortSignal.timeout(30_000);
    const response = await driver.client('/switch', SET_BOOL).call({ data: true }, patient);
    assert.deepEqual(response, { success: true, message: 'rclpy ✓' });
    const client = driver.actionClient('/grip', GRIPPER);
    const done = await client.send({ command: { position: 0.5, max_effort: 1 } }, patient);
    assert.deepEqual([done.status, done.result.position], ['succeeded', 0.5]);
    const stopped = await client.send({ command: { position: 2, max_effort: 1 } }, AbortSignal.timeout(50));
    assert.equal(stopped.status, 'cancelled');
  });
});
