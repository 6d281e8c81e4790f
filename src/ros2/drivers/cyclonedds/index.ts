import { messageShape, serviceShapes } from '../../interfaces.js';
import type { Driver, NodeOptions, Peer } from '../driver.js';
import { withRevival } from '../revival.js';
import { createActionClient } from './action-client.js';
import { createActionServer } from './action-server.js';
import { Codec } from './codec.js';
import { followGraph, type Side } from './graph.js';
import { Node } from './node.js';
import { createClient, createServer } from './services.js';
import { subscribe } from './topics.js';

/** The embedded driver: ROS 2's conventions on the system's Cyclone DDS, with no ROS 2 installed. */
export async function openCyclonedds(options: NodeOptions): Promise<Driver> {
  const node = new Node(options);
  const graph: Partial<Record<Side, (topic: string) => Peer[]>> = {};
  const peers = (side: Side) => (topic: string) => {
    graph[side] ??= followGraph(node, side);
    return graph[side](`rt${topic}`);
  };

  return withRevival({
    name: 'cyclonedds',
    leases: true,
    publisher: (topic, type, qos) => node.writer(`rt${topic}`, new Codec(messageShape(type)), qos),
    subscribe: (...args) => subscribe(node, ...args),
    client: (service, type) => node.together(() => createClient(node, service, serviceShapes(type))),
    serve: (service, type, handle, options = {}) =>
      node.together(() => createServer(node, service, serviceShapes(type), { handle, options })),
    actionClient: (action, type) => node.together(() => createActionClient(node, action, type)),
    serveAction: (action, type, handle, options = {}) =>
      node.together(() => createActionServer(node, action, type, handle, options)),
    writers: peers('publication'),
    readers: peers('subscription'),
    close: () => node.close(),
  });
}
