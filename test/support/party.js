// One of the robot's own nodes, driven over IPC by `Deployment.party`. A process can hold only one enclave.
import { openDriver } from '../../dist/ros2/drivers/open.js';

const { driver: name, options } = JSON.parse(process.argv[2]);
const driver = await openDriver(name, options);
const QOS = { reliable: true, latched: false, depth: 1000 };
const endpoints = new Map();
const streams = new Map();
const goals = new Map();
const tell = (topic, message) => process.send({ topic, message, at: Date.now() });
const endpoint = (key, open) => endpoints.get(key) ?? endpoints.set(key, open()).get(key);
const publisher = (topic, type) => endpoint(topic, () => driver.publisher(topic, type, QOS));

const orders = {
  /** Takes more orders from a module's `ordersFor`. */
  learn: async (url) => void Object.assign(orders, (await import(url)).ordersFor(driver, publisher)),
  listeners: (topic, type) => publisher(topic, type).subscriptionCount(),
  publish: (topic, type, message) => publisher(topic, type).publish(message),
  /** Publishes until called again for the topic. Without a message, it goes silent. */
  stream(topic, type, message, everyMs = 20) {
    clearInterval(streams.get(topic));
    if (!message) return;
    publisher(topic, type);
    streams.set(topic, setInterval(orders.publish, everyMs, topic, type, message));
  },
  subscribe(topic, type, qos) {
    driver.subscribe(topic, type, { ...QOS, ...qos }, (samples) => {
      for (const { message } of samples) tell(topic, message);
    });
  },
  writers: (topic) => driver.writers(topic).length,
  serve(service, type, response) {
    driver.serve(service, type, async (request) => tell(service, request) && response);
  },
  /** Each goal succeeds with `result` after `afterMs`, unless it is cancelled first. */
  serveAction(action, type, result, afterMs) {
    driver.serveAction(action, type, (goal, signal) => {
      tell(action, goal);
      return new Promise((resolve) => {
        setTimeout(resolve, afterMs, { status: 'succeeded', result });
        signal.addEventListener('abort', () => {
          tell(action, 'cancelled');
          resolve({ status: 'cancelled', result });
        });
      });
    });
  },
  ready: (name, type) =>
    endpoint(name, () => driver[type.includes('/srv/') ? 'client' : 'actionClient'](name, type)).ready(),
  call: (service, request) => endpoints.get(service).call(request, AbortSignal.timeout(20_000)),
  send: (action, goal) => endpoints.get(action).send(goal, goals.set(action, new AbortController()).get(action).signal),
  cancel: (action) => goals.get(action).abort(),
};

process.on('message', async ({ id, order, args }) => {
  try {
    process.send({ id, result: await orders[order](...args) });
  } catch (error) {
    process.send({ id, error: error.message, code: error.code });
  }
});
process.on('disconnect', () => process.exit());
process.on('SIGTERM', () => driver.close().then(() => process.exit()));
process.send({ id: 0 });
