// Source and sink in one process, so that one clock times each command. Its parent orders trials over IPC.
import { setTimeout as sleep } from 'node:timers/promises';
import { openDriver } from '../dist/ros2/drivers/open.js';

const TWIST = 'geometry_msgs/msg/Twist';
const QOS = { reliable: true, latched: false, depth: 1000 };
/** A command's number rides in its speed, which stays far below any limit. */
const UNIT = 2 ** -30;
const NEVER = new Int32Array(new SharedArrayBuffer(4));

const { driver: name, options, source, sink } = JSON.parse(process.argv[2]);
const driver = await openDriver(name, options);
const publisher = driver.publisher(source, TWIST, QOS);
let [next, trial] = [1, undefined];
driver.subscribe(sink, TWIST, QOS, (samples) => {
  const now = performance.now();
  for (const { message } of samples) {
    const index = message.linear.x / UNIT - trial?.first;
    if (index >= 0 && trial.sentAt[index] > 0) {
      trial.latencies.push(now - trial.sentAt[index]);
      trial.sentAt[index] = 0;
    }
  }
  trial?.idle?.();
});

/**
 * Open loop: it sends what is due, whatever has or has not arrived. Timers are too coarse to space commands evenly at
 * 1 kHz, so once nothing is in flight, and nothing can be missed, it sleeps until the next is due.
 */
async function run({ rate, seconds }) {
  const count = Math.max(1, Math.round(rate * seconds));
  trial = { first: next, sentAt: new Float64Array(count), latencies: [] };
  const began = performance.now();
  for (let sent = 0; sent < count; ) {
    const wait = began + (sent * 1000) / rate - performance.now();
    if (wait > 0 && trial.latencies.length === sent) Atomics.wait(NEVER, 0, 0, wait);
    for (const due = Math.min(count, ((performance.now() - began) * rate) / 1000); sent < due; sent++) {
      trial.sentAt[sent] = performance.now();
      publisher.publish({ linear: { x: next++ * UNIT, y: 0, z: 0 }, angular: { x: 0, y: 0, z: 0 } });
    }
    let timer;
    await new Promise((resolve) => {
      trial.idle = () => trial.latencies.length === sent && resolve();
      timer = setTimeout(resolve, 1);
    });
    clearTimeout(timer);
  }
  const onTime = performance.now() - began < seconds * 1020 + 20;
  for (let seen = -1; trial.latencies.length < count && trial.latencies.length > seen; ) {
    seen = trial.latencies.length;
    await sleep(200);
  }
  return { latencies: trial.latencies, lost: count - trial.latencies.length, onTime };
}

process.on('message', async (order) => process.send(await run(order)));
process.on('disconnect', () => process.exit());
process.send('ready');
