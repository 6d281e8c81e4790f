import type { NodeOptions, Peer, Qos } from '../driver.js';
import type { GraphEntry, Handle, Profile } from './addon.js';

const [KEEP_LAST, RELIABLE, BEST_EFFORT, TRANSIENT_LOCAL, VOLATILE] = [1, 1, 2, 1, 2];
const NAMELESS = '_NODE_NAME_UNKNOWN_';
/** The most seconds that DDS can state, which stand for no limit. */
const FOREVER_S = 2 ** 31 - 1;
const FADE_MS = 250;

export function profileOf({ reliable, latched, depth }: Qos): Profile {
  return {
    history: KEEP_LAST,
    depth,
    reliability: reliable ? RELIABLE : BEST_EFFORT,
    durability: latched ? TRANSIENT_LOCAL : VOLATILE,
    liveliness: 0,
    avoidRosNameSpaceConventions: false,
  };
}

function leaseOf({ liveliness_lease_duration: { seconds, nanoseconds } }: GraphEntry['qos_profile']): number {
  const leaseMs = Number(seconds) * 1000 + Math.round(nanoseconds / 1000) / 1000;
  return leaseMs === 0 || seconds >= FOREVER_S ? Infinity : leaseMs;
}

/** A node's own writers, or readers. rcl's graph tells them from those of others by the node's name alone. */
export class OwnEndpoints {
  readonly #open = new Map<Handle, string>();
  /** A closed endpoint loses its name a moment before it leaves the graph. */
  #fading: { topic: string; until: number }[] = [];

  add(handle: Handle, topic: string): void {
    this.#open.set(handle, topic);
  }

  delete(handle: Handle): void {
    this.#fading.push({ topic: this.#open.get(handle) as string, until: performance.now() + FADE_MS });
    this.#open.delete(handle);
  }

  handles(): Handle[] {
    return [...this.#open.keys()];
  }

  /** Any node can take this one's name, so only as many entries are left out as this node really has. */
  others({ name, namespace }: NodeOptions, topic: string, entries: GraphEntry[]): Peer[] {
    this.#fading = this.#fading.filter(({ until }) => until > performance.now());
    let open = [...this.#open.values()].filter((each) => each === topic).length;
    let fading = this.#fading.filter((each) => each.topic === topic).length;
    const isOwn = ({ node_name, node_namespace }: GraphEntry) =>
      node_name === NAMELESS ? fading-- > 0 : node_name === name && node_namespace === (namespace || '/') && open-- > 0;
    return entries
      .filter((entry) => !isOwn(entry))
      .map(({ topic_type, qos_profile }) => ({
        type: topic_type,
        reliable: qos_profile.reliability === RELIABLE,
        latched: qos_profile.durability === TRANSIENT_LOCAL,
        leaseMs: leaseOf(qos_profile),
      }));
  }
}
