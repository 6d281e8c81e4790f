import type { BaseDriver } from '../base-driver.js';
import type { NodeOptions } from '../driver.js';
import { withRevival } from '../revival.js';
import { IS_CYCLONE, middlewareEndsLeases } from './environment.js';
import { SecuredNode } from './node.js';
import { NodePublishers } from './publishers.js';
import { openReplier, openRequester } from './services.js';
import { NodeSubscriptions } from './subscriptions.js';

/** The driver on the sourced ROS 2 and its middleware. No user's remap reaches rcl, so names stay as proven. */
export async function openRclnodejs(options: NodeOptions): Promise<BaseDriver> {
  const node = await SecuredNode.open({ ...options });
  const publishers = new NodePublishers(node);
  const subscriptions = new NodeSubscriptions(node);
  let closing: Promise<void> | undefined;
  const driver: BaseDriver = {
    name: 'rclnodejs',
    leases: middlewareEndsLeases(),
    publisher: (...args) => publishers.open(...args),
    subscribe: (...args) => subscriptions.open(...args),
    requester: (...args) => openRequester(node, ...args),
    replier: (...args) => openReplier(node, ...args),
    writers: (topic) => (closing ? [] : publishers.others(topic)),
    readers: (topic) => (closing ? [] : subscriptions.others(topic)),
    close(): Promise<void> {
      closing ??= publishers.acknowledged().finally(() => node.close());
      return closing;
    },
  };
  return IS_CYCLONE ? withRevival(driver) : driver;
}
