import type { BaseDriver } from '../base-driver.js';
import type { NodeOptions, Peer } from '../driver.js';
import { openTogether } from '../endpoints.js';
import { withRevival } from '../revival.js';
import { Codec } from './codec.js';
import { type EndpointKind, followGraph } from './graph.js';
import { Node } from './node.js';
import { createReplier, createRequester } from './services.js';
import { subscribe } from './topics.js';

/** The embedded driver: ROS 2's conventions on the system's Cyclone DDS, with no ROS 2 installed. */
export async function openCyclonedds(options: NodeOptions): Promise<BaseDriver> {
  const node = new Node(options);
  const graph: Partial<Record<EndpointKind, (topic: string) => Peer[]>> = {};

  /** The graph is followed only from the first time that it is asked for. */
  function peers(kind: EndpointKind, topic: string): Peer[] {
    graph[kind] ??= followGraph(node, kind);
    return graph[kind](`rt${topic}`);
  }

  return withRevival({
    name: 'cyclonedds',
    leases: true,
    publisher: (topic, shape, qos) => node.writer(`rt${topic}`, new Codec(shape), qos),
    subscribe: (...args) => subscribe(node, ...args),
    requester: (...args) => openTogether((parts) => createRequester(node, parts, ...args)),
    replier: (...args) => openTogether((parts) => createReplier(node, parts, ...args)),
    writers: (topic) => peers('publication', topic),
    readers: (topic) => peers('subscription', topic),
    close: () => node.close(),
  });
}
