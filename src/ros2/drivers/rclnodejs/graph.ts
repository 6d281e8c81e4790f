import type { Peer } from '../driver.js';
import { type GraphProfile, peerOf } from './qos-profile.js';

/** A writer or a reader, as ROS 2's graph lists it. */
export interface GraphEntry {
  node_name: string;
  node_namespace: string;
  topic_type: string;
  qos_profile: GraphProfile;
}

const NAMELESS = '_NODE_NAME_UNKNOWN_';
/** How long a closed endpoint may still be listed. */
const CLOSING_MS = 250;

/** A driver's own writers, or readers. The graph tells them from those of others by the node's name alone. */
export class OwnEndpoints {
  #endpoints: { topic: string; node: string; until: number }[] = [];

  constructor(private readonly namespace: string) {}

  /** Returns the function to call when the endpoint is closed. */
  add(topic: string, node: string): () => void {
    this.#forgetClosed();
    const endpoint = { topic, node, until: Infinity };
    this.#endpoints.push(endpoint);
    return () => {
      endpoint.until = performance.now() + CLOSING_MS;
    };
  }

  /**
   * Any node can take this one's name, so only one entry is left out for each endpoint that this driver really has.
   * An entry has no name for a moment after it enters the graph, and before it leaves.
   */
  others(topic: string, entries: GraphEntry[]): Peer[] {
    this.#forgetClosed();
    const others = new Set(entries);
    for (const own of this.#endpoints) {
      if (own.topic !== topic) continue;
      const left = [...others];
      const isOpen = own.until === Infinity;
      const named = left.find(
        (entry) => isOpen && entry.node_name === own.node && entry.node_namespace === (this.namespace || '/'),
      );
      const entry = named ?? left.find(({ node_name }) => node_name === NAMELESS);
      if (entry) others.delete(entry);
    }
    return [...others].map((entry) => peerOf(entry.topic_type, entry.qos_profile));
  }

  #forgetClosed(): void {
    this.#endpoints = this.#endpoints.filter(({ until }) => until > performance.now());
  }
}
