import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { InterlockError, messageOf } from '../../core/errors.js';
import { messageShape, serviceShapes } from '../interfaces.js';
import { openActionClient } from './actions/client.js';
import { openActionServer } from './actions/server.js';
import type { BaseDriver } from './base-driver.js';
import { decoderOf } from './cdr/decode.js';
import type { Driver, DriverName, Endpoint, NodeOptions, Subscription } from './driver.js';
import { OpenEndpoints } from './endpoints.js';
import { ServiceClient } from './services/client.js';
import { showParameters } from './services/parameters.js';
import { ServiceServer } from './services/server.js';

/** rclnodejs where that package is installed and ROS 2 is sourced with interlock_msgs; otherwise the embedded driver. */
export function defaultDriver(): DriverName {
  const prefixes = process.env.AMENT_PREFIX_PATH?.split(':') ?? [];
  if (!prefixes.some((prefix) => existsSync(`${prefix}/share/interlock_msgs`))) return 'cyclonedds';
  try {
    createRequire(import.meta.url).resolve('rclnodejs');
    return 'rclnodejs';
  } catch {
    return 'cyclonedds';
  }
}

/** Joins the ROS 2 graph as one node. */
export async function openDriver(name: DriverName | undefined, options: NodeOptions): Promise<Driver> {
  const driver = withServicesAndActions(await openBaseDriver(name ?? defaultDriver(), options));
  try {
    if (options.parameters) showParameters(driver, `${options.namespace}/${options.name}`, options.parameters);
  } catch (error) {
    await driver.close();
    throw error;
  }
  return driver;
}

/** Only the chosen driver's code is loaded. */
async function openBaseDriver(name: DriverName, options: NodeOptions): Promise<BaseDriver> {
  if (name === 'cyclonedds') return (await import('./cyclonedds/index.js')).openCyclonedds(options);
  if (name === 'rclnodejs') return (await loadRclnodejs()).openRclnodejs(options);
  throw new InterlockError('usage', `${options.name}: there is no driver "${name}". Use rclnodejs or cyclonedds.`);
}

async function loadRclnodejs(): Promise<typeof import('./rclnodejs/index.js')> {
  const otherDriver = 'or choose the cyclonedds driver';
  if (!process.env.AMENT_PREFIX_PATH) {
    throw new InterlockError('usage', `ROS 2 is not sourced. Source its setup.bash, ${otherDriver}.`);
  }
  try {
    return await import('./rclnodejs/index.js');
  } catch (cause) {
    const why = messageOf(cause).split('\n')[0];
    const fix = `Install Interlock again with this ROS 2 sourced, as docs/ros2.md says, ${otherDriver}.`;
    throw new InterlockError('usage', `rclnodejs does not load: ${why}. ${fix}`, { cause });
  }
}

function withServicesAndActions(base: BaseDriver): Driver {
  // These are closed with the driver, so that no call goes on waiting and no goal reports its status afterwards.
  const endpoints = new OpenEndpoints();
  function track<Opened extends Endpoint>(endpoint: Opened): Opened {
    endpoint.close = endpoints.add({ close: endpoint.close.bind(endpoint) });
    return endpoint;
  }
  return {
    name: base.name,
    leases: base.leases,
    publisher: (topic, type, qos) => base.publisher(topic, messageShape(type), qos),
    subscribe(topic, type, options, receive): Subscription {
      const shape = messageShape(type);
      return base.subscribe(topic, shape, { ...options, decode: decoderOf(shape, options) }, receive);
    },
    client: (service, type) => track(new ServiceClient(base, service, serviceShapes(type))),
    serve: (service, type, handle, options = {}) =>
      base.replier(service, serviceShapes(type), new ServiceServer(handle, options)),
    actionClient: (action, type) => track(openActionClient(base, action, type)),
    serveAction: (action, type, handle, options = {}) => track(openActionServer(base, action, type, handle, options)),
    writers: (topic) => base.writers(topic),
    readers: (topic) => base.readers(topic),
    close: () => base.close().finally(() => endpoints.close()),
  };
}
