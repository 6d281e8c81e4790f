import { fileURLToPath } from 'node:url';
import { LOOPBACK_ENV } from '../../../../dist/ros2/drivers/loopback.js';
import { defaultDriver, openDriver } from '../../../../dist/ros2/drivers/open.js';
import { writeKeystore } from '../../../../dist/sros2/keystore/write.js';
import { scratch, start, until } from '../../../support/process.js';
import { needsRosPeers, skipBecause } from '../../support/rmw.js';

export const DOMAIN = 61;
export const RELIABLE = { reliable: true, latched: false, depth: 256 };
export const STRING = 'std_msgs/msg/String';
export const SET_BOOL = 'std_srvs/srv/SetBool';
export const GRIPPER = 'control_msgs/action/GripperCommand';

/** The driver under test, and its peer's. */
export const PAIRS = [
  ['cyclonedds', 'cyclonedds'],
  ['cyclonedds', 'rclnodejs'],
  ['rclnodejs', 'rclnodejs'],
  ['rclnodejs', 'cyclonedds'],
];

/** Skips unless these drivers can run here, and talk to each other. */
export function needsDrivers(context, ...drivers) {
  if (!drivers.includes('rclnodejs')) return;
  if (defaultDriver() !== 'rclnodejs') skipBecause(context, 'ROS 2 is not sourced');
  for (const driver of drivers) needsRosPeers(context, driver);
}

const OWN = ['ros_discovery_info', 'rt/parameter_events'];
const ALL = [...OWN, 'rt/*', 'rq/*', 'rr/*'];
const PARTS = ['send_goal', 'get_result', 'cancel_goal'].map((part) => `/grip/_action/${part}`);
const ENCLAVES = {
  '/local': { publish: ALL, subscribe: ALL },
  '/peer': { publish: ALL, subscribe: ALL },
  '/limited': {
    publish: [...OWN, 'rt/to/std_msgs/msg/String', ...PARTS.map((name) => `rq${name}Request`)],
    subscribe: [
      ...OWN,
      'rt/from/std_msgs/msg/String',
      ...PARTS.map((name) => `rr${name}Reply`),
      'rt/grip/_action/feedback',
      'rt/grip/_action/status',
    ],
  },
};

/** A new keystore on loopback, and the ways to join it. */
export async function securedNetwork() {
  Object.assign(process.env, LOOPBACK_ENV);
  const keystore = scratch();
  await writeKeystore(keystore, ENCLAVES, { domain: DOMAIN });
  const options = (name, more) => ({
    name,
    namespace: '',
    domain: DOMAIN,
    security: { keystore, enclave: `/${name}` },
    ...more,
  });
  return {
    keystore,
    options,
    open: (driver, name, more) => openDriver(driver, options(name, more)),
    /** Calls `main(driver, ...args)` in a process of its own. It can refer to nothing else. */
    run(driver, main, ...args) {
      const open = new URL('../../../../dist/ros2/drivers/open.js', import.meta.url);
      const source = `const [name, options, ...args] = JSON.parse(process.argv[1]);
        const { openDriver } = await import('${open}');
        await (${main})(await openDriver(name, options), ...args);`;
      const task = JSON.stringify([driver, options('peer'), ...args]);
      return start(process.execPath, ['--input-type=module', '-e', source, task]);
    },
    /** The environment in which ROS 2's own nodes join as the peer. */
    rosEnv: () => ({
      ...process.env,
      PYTHONUNBUFFERED: '1',
      ROS_DOMAIN_ID: DOMAIN,
      ROS_SECURITY_ENABLE: 'true',
      ROS_SECURITY_STRATEGY: 'Enforce',
      ROS_SECURITY_KEYSTORE: keystore,
      ROS_SECURITY_ENCLAVE_OVERRIDE: '/peer',
    }),
    /** Starts peer.js, which echoes these types. */
    async peer(driver, types = [STRING], { env, ...more } = {}) {
      const script = fileURLToPath(new URL('peer.js', import.meta.url));
      const task = JSON.stringify({ driver, options: options('peer', more), types });
      const child = start(process.execPath, [script, task], { env: { ...process.env, ...env } });
      await until(() => child.output.includes('ready') || child.exitCode !== null, 'the peer to start');
      if (child.exitCode !== null) throw new Error(child.output);
      return child;
    },
  };
}

/** Counts by cause, and the callback that adds to them. */
export function tally() {
  const dropped = {};
  const onDropped = (cause, count) => {
    dropped[cause] = (dropped[cause] ?? 0) + count;
  };
  return { dropped, onDropped };
}

/** Subscribes, and keeps what arrives and the counts of what was dropped. */
export function collect(driver, topic, type, options) {
  const { dropped, onDropped } = tally();
  const seen = { samples: [], messages: [], dropped };
  const subscription = driver.subscribe(topic, type, { ...RELIABLE, onDropped, ...options }, (samples) => {
    seen.samples.push(...samples);
    seen.messages.push(...samples.map(({ message }) => message));
  });
  return Object.assign(seen, { close: () => subscription.close(), publishers: () => subscription.publishers() });
}

/** A publisher to the peer, and what the peer sends back. */
export async function echoed(driver, type, options) {
  const seen = collect(driver, `/from/${type}`, type, options);
  const publisher = driver.publisher(`/to/${type}`, type, RELIABLE);
  await until(() => publisher.subscriptionCount() > 0, `the peer to subscribe to ${type}`);
  const { close } = seen;
  return Object.assign(seen, {
    publish: (message) => publisher.publish(message),
    close() {
      close();
      publisher.close();
    },
  });
}
