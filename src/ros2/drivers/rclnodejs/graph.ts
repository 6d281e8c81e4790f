import type { Peer, Qos } from '../driver.js';
import { millisecondsOf } from '../time.js';
import type { GraphEntry } from './addon.js';
import type { Struct } from './native.js';

const [KEEP_LAST, RELIABLE, BEST_EFFORT, TRANSIENT_LOCAL, VOLATILE] = [1, 1, 2, 1, 2];
const NAMELESS = '_NODE_NAME_UNKNOWN_';
/** The most seconds that DDS can state, which stand for no limit. */
const FOREVER_S = 2 ** 31 - 1;
const FADE_MS = 250;

export function profileOf({ reliable, latched, depth }: Qos) {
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
  const leaseMs = Number(seconds) * 1000 + millisecondsOf(BigInt(nanoseconds));
  return leaseMs === 0 || seconds >= FOREVER_S ? Infinity : leaseMs;
}

/** A node's own writers, or readers. rcl's graph tells them from those of others by the node's name alone. */
export class OwnEndpoints {
  readonly #open = new Map<Struct, { topic: string; owner: string }>();
  /** A closed endpoint loses its name a moment before it leaves the graph. */
  #fading: { topic: string; until: number }[] = [];

  /** `owner` is the name of the rcl node that made it. */
  add(struct: Struct, topic: string, owner: string): void {
    this.#open.set(struct, { topic, owner });
  }

  delete(struct: Struct): void {
    this.#fading.push({ topic: this.#open.get(struct)?.topic as string, until: performance.now() + FADE_MS });
    this.#open.delete(struct);
  }

  structs(): Struct[] {
    return [...this.#open.keys()];
  }

  /** Any node can take this one's name, so only as many entries are left out as this node really has. */
  others(namespace: string, topic: string, entries: GraphEntry[]): Peer[] {
    this.#fading = this.#fading.filter(({ until }) => until > performance.now());
    const owners = [...this.#open.values()].filter((each) => each.topic === topic).map(({ owner }) => owner);
    let fading = this.#fading.filter((each) => each.topic === topic).length;
    function isOwn({ node_name, node_namespace }: GraphEntry): boolean {
      if (node_name === NAMELESS) return fading-- > 0;
      if (node_namespace !== (namespace || '/') || !owners.includes(node_name)) return false;
      owners.splice(owners.indexOf(node_name), 1);
      return true;
    }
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
