import assert from 'node:assert/strict';
import { once } from 'node:events';
import { defaultOf } from '../../../dist/ros2/drivers/shapes.js';
import { actionShapes } from '../../../dist/ros2/interfaces.js';
import { until } from '../../support/process.js';
import { emptyTrajectory } from './support/examples.js';
import { collect, GRIPPER, RELIABLE, SET_BOOL, tally } from './support/network.js';
import { withDriver } from './support/suite.js';

const TRAJECTORY = 'trajectory_msgs/msg/JointTrajectory';
const FOLLOW = 'control_msgs/action/FollowJointTrajectory';
const GRIP = { command: { position: 1, max_effort: 1 } };
const patient = () => AbortSignal.timeout(30_000);

/** Reliably, since whether so large a best-effort message arrives depends on the kernel's socket buffers. */
function publishSensors(driver) {
  const header = { stamp: { sec: 1, nanosec: 2 }, frame_id: 'camera' };
  const qos = { reliable: true, latched: true, depth: 1 };
  const camera = driver.publisher('/image', 'sensor_msgs/msg/Image', qos);
  const lidar = driver.publisher('/cloud', 'sensor_msgs/msg/PointCloud2', qos);
  const image = { header, height: 480, width: 640, encoding: 'rgb8', is_bigendian: 0, step: 1920 };
  const cloud = { header, height: 1, width: 312_500, fields: [], is_bigendian: false, is_dense: true };
  camera.publish({ ...image, data: new Uint8Array(921_600) });
  lidar.publish({ ...cloud, point_step: 16, row_step: 5e6, data: new Uint8Array(5e6) });
}

for (const name of ['cyclonedds', 'rclnodejs']) {
  describe(`limits on what is received, on ${name}`, () => {
    const suite = withDriver(name);
    const { keep, run } = suite;

    it('converts only the wanted fields of an image and a cloud', async () => {
      const options = { latched: true, depth: 1, maxBytes: 1000 };
      const subscribe = (topic, type, fields) => keep(collect(suite.driver, topic, type, { ...options, fields }));
      const images = subscribe('/image', 'sensor_msgs/msg/Image', ['header', 'width']);
      const clouds = subscribe('/cloud', 'sensor_msgs/msg/PointCloud2', ['width', 'is_dense']);
      run(publishSensors);
      await until(() => images.messages.length && clouds.messages.length);
      const header = { stamp: { sec: 1, nanosec: 2 }, frame_id: 'camera' };
      assert.deepEqual(images.messages[0], { header, width: 640 });
      assert.deepEqual(clouds.messages[0], { width: 312_500, is_dense: true });
      assert.ok(images.samples[0].bytes < 40);
    });

    it('refuses a trajectory of empty points that is under maxBytes on the wire', async () => {
      const seen = keep(collect(suite.driver, '/plan', TRAJECTORY, { maxBytes: 2 ** 20 }));
      const publisher = keep(suite.driver.publisher('/plan', TRAJECTORY, RELIABLE));
      await until(() => publisher.subscriptionCount());
      publisher.publish(emptyTrajectory(40_000));
      publisher.publish(emptyTrajectory(3));
      await until(() => seen.messages.length);
      assert.equal(seen.messages[0].points.length, 3);
      assert.deepEqual(seen.dropped, { oversized: 1 });
    });

    it('drops requests that are oversized or not admitted, and tells when the others were sent', async () => {
      const type = 'rcl_interfaces/srv/GetParameterTypes';
      const { dropped, onDropped } = tally();
      const handled = [];
      let asked = 0;
      const handle = async ({ names }, sentAt) => ({ types: [handled.push({ names, sentAt })] });
      keep(suite.driver.serve('/types', type, handle, { maxBytes: 100, admit: () => ++asked > 1, onDropped }));
      const client = keep(suite.driver.client('/types', type));
      await until(() => client.ready());
      const before = Date.now();
      for (const text of ['first', 'x'.repeat(200)]) client.call({ names: [text] }, patient()).catch(() => {});
      const answer = client.call({ names: ['third'] }, patient());
      await answer;
      assert.deepEqual(dropped, { not_admitted: 1, oversized: 1 });
      assert.deepEqual(handled[0].names, ['third']);
      assert.ok(handled[0].sentAt >= before - 1 && handled[0].sentAt <= Date.now() + 1);
    });

    it('sheds requests past 1,024 unanswered ones, and serves again once those are answered', async () => {
      const { dropped, onDropped } = tally();
      const waiting = [];
      const hold = () => new Promise((resolve) => waiting.push(resolve));
      keep(suite.driver.serve('/slow', SET_BOOL, hold, { onDropped }));
      const client = keep(suite.driver.client('/slow', SET_BOOL));
      const call = () => client.call({ data: true }, patient());
      for (let sent = 1; sent <= 1100; sent++) {
        call().catch(() => {});
        if (sent % 100 === 0) await until(() => waiting.length + (dropped.not_admitted ?? 0) === sent);
      }
      assert.equal(waiting.length, 1024);
      assert.deepEqual(dropped, { not_admitted: 76 });
      for (const answer of waiting.splice(0, 10)) answer({ success: false, message: '' });
      await new Promise(setImmediate);
      const next = call();
      await until(() => waiting.length === 1015);
      waiting.pop()({ success: true, message: 'again' });
      assert.equal((await next).message, 'again');
    });

    it('rejects an oversized goal unseen, and tells when the next was sent', async () => {
      const { dropped, onDropped } = tally();
      const handled = [];
      async function handle(goal, _, sentAt) {
        handled.push({ points: goal.trajectory.points.length, sentAt });
        return { status: 'succeeded' };
      }
      keep(suite.driver.serveAction('/follow', FOLLOW, handle, { maxBytes: 2 ** 20, onDropped }));
      const client = keep(suite.driver.actionClient('/follow', FOLLOW));
      const blank = defaultOf(actionShapes(FOLLOW).goal);
      const send = (points) => client.send({ ...blank, trajectory: emptyTrajectory(points) }, patient());
      assert.equal((await send(40_000)).status, 'rejected');
      const before = Date.now();
      assert.equal((await send(2)).status, 'succeeded');
      assert.deepEqual(dropped, { oversized: 1 });
      assert.equal(handled[0].points, 2);
      assert.ok(handled[0].sentAt >= before - 1 && handled[0].sentAt <= Date.now() + 1);
    });

    it('rejects goals past 256 running ones or not admitted, and still takes a cancel', async () => {
      const { dropped, onDropped } = tally();
      let admitting = true;
      let running = 0;
      function handle(_, signal) {
        running++;
        return once(signal, 'abort').then(() => ({ status: 'cancelled' }));
      }
      keep(suite.driver.serveAction('/many', GRIPPER, handle, { admit: () => admitting, onDropped }));
      const client = keep(suite.driver.actionClient('/many', GRIPPER));
      const send = (signal = patient()) => client.send(GRIP, signal);
      const first = new AbortController();
      const outcome = send(first.signal);
      for (let sent = 2; sent <= 256; sent++) {
        send().catch(() => {});
        if (sent % 64 === 0) await until(() => running === sent);
      }
      assert.equal((await send(AbortSignal.timeout(5000))).status, 'rejected');
      admitting = false;
      first.abort();
      assert.equal((await outcome).status, 'cancelled');
      assert.equal((await send()).status, 'rejected');
      assert.deepEqual(dropped, { not_admitted: 2 });
    });
  });
}
