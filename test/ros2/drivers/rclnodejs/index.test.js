import assert from 'node:assert/strict';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { encoderOf } from '../../../../dist/ros2/drivers/cdr/encode.js';
import { defaultDriver } from '../../../../dist/ros2/drivers/open.js';
import { profileOf } from '../../../../dist/ros2/drivers/rclnodejs/qos-profile.js';
import { messageShape } from '../../../../dist/ros2/interfaces.js';
import { start, until } from '../../../support/process.js';
import { EXAMPLES, emptyTrajectory } from '../support/examples.js';
import { collect, DOMAIN, echoed, GRIPPER, RELIABLE, STRING, securedNetwork } from '../support/network.js';

/** The driver's modules load only where ROS 2 is sourced. */
const load = (name) => import(`../../../../dist/ros2/drivers/rclnodejs/${name}.js`);

describe('rclnodejs driver', () => {
  let rcl;
  let network;
  let driver;

  before(async function () {
    if (defaultDriver() !== 'rclnodejs') this.skip();
    rcl = await load('rcl');
    network = await securedNetwork();
    driver = await network.open('rclnodejs', 'local');
  });
  after(() => driver?.close());

  it('drops a message that is cut short, overlong in its counts or not UTF-8, and goes on', async () => {
    const type = 'std_msgs/msg/Float64MultiArray';
    const seen = collect(driver, '/raw', type);
    const { SecuredNode } = await load('node');
    const node = await SecuredNode.open(network.options('local', { name: 'raw' }));
    try {
      const create = () => node.rcl.publisher('/raw', rcl.typeSupportOf('message', type), profileOf(RELIABLE));
      const publisher = node.open('publish', create).entity;
      await until(() => publisher.subscriptionCount());
      const words = (...each) => Buffer.from(Uint32Array.of(0x100, ...each).buffer);
      for (const cdr of [
        words(0),
        words(0, 7, 3, 0, 0, 0),
        words(0, 7, 0x7fffffff, 0),
        words(0, 7, 0xffffffff, 0),
        words(0x7fffffff, 0),
        words(1, 2, 0xff, 0, 0, 7, 0),
        words(0, 7, 0),
      ]) {
        publisher.publish(cdr);
      }
      await until(() => seen.messages.some(({ layout }) => layout.data_offset === 7));
      assert.deepEqual(seen.messages, [{ layout: { dim: [], data_offset: 7 }, data: new Float64Array() }]);
      assert.deepEqual(seen.dropped, { malformed: 6 });
    } finally {
      node.close();
    }
  });

  it("measures a message in C's layout, and refuses none that is within the limits", async () => {
    const { measurerOf } = await load('measure');
    function serialize(type, message, maxBytes) {
      const shape = messageShape(type);
      const inC = new rcl.CMessageType(type);
      return inC.lend(encoderOf(shape)(message), (struct) => {
        measurerOf(shape, maxBytes)(struct);
        return inC.serialize(struct);
      });
    }
    const trajectory = 'trajectory_msgs/msg/JointTrajectory';
    for (const [type, message] of Object.entries(EXAMPLES)) serialize(type, message, serialize(type, message).length);
    assert.throws(() => serialize(trajectory, emptyTrajectory(40_000)), { why: 'oversized' });
    assert.throws(() => serialize(trajectory, EXAMPLES[trajectory], 30_000), { why: 'oversized' });
    assert.throws(() => serialize(STRING, { data: 'x'.repeat(101) }, 100), { why: 'oversized' });
  });

  it("counts a writer that has taken this node's name", async () => {
    const twin = await network.open('rclnodejs', 'local');
    driver.publisher('/twin', STRING, RELIABLE);
    twin.publisher('/twin', STRING, RELIABLE);
    await until(() => driver.writers('/twin').length === 1).finally(() => twin.close());
  });

  it('never takes its own writer for another, while it opens or closes it', async () => {
    for (let round = 0; round < 100; round++) {
      const publisher = driver.publisher('/brief', STRING, RELIABLE);
      assert.deepEqual(driver.writers('/brief'), []);
      await sleep(1);
      publisher.close();
      assert.deepEqual(driver.writers('/brief'), []);
    }
  });

  it('is secured whatever the environment says', async () => {
    const env = { ROS_SECURITY_ENABLE: 'false', ROS_SECURITY_ENCLAVE_OVERRIDE: '/limited', ROS_DOMAIN_ID: '3' };
    const peer = await network.peer('rclnodejs', [STRING], { env });
    const echo = await echoed(driver, STRING);
    echo.publish({ data: 'heard' });
    await until(() => echo.messages.length);
    assert.equal(await peer.stop(), 0);
    assert.equal(process.env.ROS_SECURITY_KEYSTORE, undefined);
  });

  it('refuses a second enclave in one process', async () => {
    await assert.rejects(network.open('rclnodejs', 'limited'), /\/limited would get the permissions of \/local/);
  });

  it('refuses a second enclave while the first is still being opened', async () => {
    const first = network.open('rclnodejs', 'local', { domain: DOMAIN + 1 });
    const second = network.open('rclnodejs', 'limited', { domain: DOMAIN + 1 });
    // The keystore grants nothing in that domain, so the first is refused too, but later.
    await Promise.all([
      assert.rejects(first, /cannot join/),
      assert.rejects(second, /\/limited would get the permissions of \/local/),
    ]);
  });

  it("serves an action that rclpy's own client finds and cancels", async () => {
    const cancelled = (_, signal) => once(signal, 'abort').then(() => ({ status: 'cancelled' }));
    const server = driver.serveAction('/hand', GRIPPER, cancelled);
    const script = fileURLToPath(new URL('../support/canceller.py', import.meta.url));
    const canceller = start('python3', [script], { env: network.rosEnv() });
    await canceller.exited.finally(() => server.close());
    assert.match(canceller.output, /cancelling 1, cancelled True/);
  });

  it('can still publish after Ctrl-C', async () => {
    function stopOnCtrlC(driver) {
      const publisher = driver.publisher('/last', 'std_msgs/msg/String', { reliable: true, latched: true, depth: 1 });
      process.once('SIGINT', () => setImmediate(() => publisher.publish({ data: 'stop' })));
      process.kill(process.pid, 'SIGINT');
    }
    const seen = collect(driver, '/last', STRING, { latched: true });
    const peer = network.run('rclnodejs', stopOnCtrlC);
    await until(() => seen.messages.length).finally(() => peer.stop('SIGKILL'));
    assert.deepEqual(seen.messages, [{ data: 'stop' }]);
  });

  it('carries a type that was built after rclnodejs was', async () => {
    const type = 'interlock_msgs/msg/Signed';
    const seen = collect(driver, '/signed', type, { latched: true });
    const message = { kind: 'control', body: '{"é":1}', signature: '' };
    driver.publisher('/signed', type, { ...RELIABLE, latched: true }).publish(message);
    await until(() => seen.messages.length);
    assert.deepEqual(seen.messages, [message]);
  });

  it('names the package to build for a type that is defined but not built', () => {
    assert.throws(
      () => rcl.typeSupportOf('message', 'my_msgs/msg/Drive'),
      /Build my_msgs with colcon and source its install/,
    );
  });

  it('refuses a ROS 2 whose options are not laid out as it expects', () => {
    const documented = { reliable: true, latched: false, depth: 10 };
    rcl.checkStructs(profileOf(documented));
    for (const other of [{ reliable: false }, { latched: true }, { depth: 11 }, { leaseMs: 1 }]) {
      assert.throws(() => rcl.checkStructs(profileOf({ ...documented, ...other })), { code: 'refused' });
    }
  });
});
