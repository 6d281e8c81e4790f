// The other side of the driver tests: echoes /to/TYPE on /from/TYPE, and serves /switch and /grip.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { openDriver } from '../../../../dist/ros2/drivers/open.js';
import { GRIPPER, RELIABLE, SET_BOOL, STRING } from './network.js';

const task = JSON.parse(process.argv[2]);
const driver = await openDriver(task.driver, task.options);

for (const type of task.types) {
  const publisher = driver.publisher(`/from/${type}`, type, RELIABLE);
  const matched = async () => {
    while (publisher.subscriptionCount() === 0) await sleep(5, undefined, { ref: false });
  };
  let queue = Promise.resolve();
  driver.subscribe(`/to/${type}`, type, RELIABLE, (samples) => {
    queue = queue.then(matched).then(() => {
      for (const { message } of samples) publisher.publish(message);
    });
  });
}

driver.publisher('/latched', STRING, { reliable: true, latched: true, depth: 1 }).publish({ data: 'kept' });
driver.publisher('/sensor', STRING, { reliable: false, latched: false, depth: 1 });
driver.serve('/switch', SET_BOOL, async ({ data }) => ({ success: data, message: data ? 'on ✓' : 'off' }));
driver.serve('/broken', SET_BOOL, () => Promise.reject(new Error('no answer')));

// The position picks the behaviour: below 0 is rejected, 1 aborts, 2 runs until it is cancelled, the rest succeed.
driver.serveAction('/grip', GRIPPER, ({ command: { position, max_effort } }, signal) => {
  const result = { position, effort: max_effort, stalled: false, reached_goal: position !== 2 };
  console.log(`goal ${position} ${max_effort}`);
  if (position < 0) return undefined;
  if (position === 1) return Promise.resolve({ status: 'aborted' });
  if (position === 2) return once(signal, 'abort').then(() => ({ status: 'cancelled', result }));
  return Promise.resolve({ status: 'succeeded', result });
});

process.once('SIGTERM', () => driver.close());
console.log('ready');
