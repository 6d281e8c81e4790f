import type { Driver, NodeOptions } from '../driver.js';
import { withRevival } from '../revival.js';
import { actionClient } from './action-client.js';
import { serveAction } from './action-server.js';
import { isCyclone } from './addon.js';
import { middlewareEndsLeases } from './lease-check.js';
import { RclNode } from './node.js';
import { serve } from './server.js';
import { client } from './services.js';
import { Topics } from './topics.js';

/** The driver on the sourced ROS 2 and its middleware. rcl is given no remapping rules, so names stay as proven. */
export async function openRclnodejs(options: NodeOptions): Promise<Driver> {
  const node = new RclNode({ ...options });
  const topics = new Topics(node);
  let closing: Promise<void> | undefined;
  const driver: Driver = {
    name: 'rclnodejs',
    leases: middlewareEndsLeases(),
    publisher: (...args) => topics.publisher(...args),
    subscribe: (...args) => topics.subscribe(...args),
    client: (...args) => client(node, ...args),
    serve: (...args) => serve(node, ...args),
    actionClient: (...args) => actionClient(node, ...args),
    serveAction: (...args) => serveAction(node, topics, ...args),
    writers: (topic) => (closing ? [] : topics.writers(topic)),
    readers: (topic) => (closing ? [] : topics.readers(topic)),
    close() {
      closing ??= topics.acknowledged().finally(() => node.close());
      return closing;
    },
  };
  return isCyclone() ? withRevival(driver) : driver;
}
