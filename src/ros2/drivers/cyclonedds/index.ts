import type { BaseDriver } from '../base-driver.js';
import type { NodeOptions, Peer } from '../driver.js';
import { withRevival } from '../revival.js';
import { Codec } from './codec.js';
import { followGraph, type Side } from './graph.js';
import { Node } from './node.js';
import { createReplier, createRequester } from './services.js';
import { subscribe } from './topics.js';

/** The embedded driver: ROS 2's conventions on the system's Cyclone DDS, with no ROS 2 installed. */
export async function openCyclonedds(options: NodeOptions): Promise<BaseDriver> {
  const node = new Node(options);
  const graph: Partial<Record<Side, (topic: string) => Peer[]>> = {};
  const peers = (side: Side) => (topic: string) => {
    graph[side] ??= followGraph(node, side);
    return graph[side](`rt${topic}`);
  };

  return withRevival({
    name: 'cyclonedds',
    leases: true,
    publisher: (topic, shape, qos) => node.writer(`rt${topic}`, new Codec(shape), qos),
    subscribe: (...args) => subscribe(node, ...args),
    requester: (...args) => node.together(() => createRequester(node, ...args)),
    replier: (...args) => node.together(() => createReplier(node, ...args)),
    writers: peers('publication'),
    readers: peers('subscription'),
    close: () => node.close(),
  });
}
