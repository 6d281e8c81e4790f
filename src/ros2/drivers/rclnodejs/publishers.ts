import { setTimeout as sleep } from 'node:timers/promises';
import type { Struct } from '../../../core/policy/shape.js';
import { encoderOf } from '../cdr/encode.js';
import type { Peer, Publisher, Qos } from '../driver.js';
import { OwnEndpoints } from './graph.js';
import { type Opened, rclNodeName, type SecuredNode } from './node.js';
import { profileOf } from './qos-profile.js';
import { type RclPublisher, typeSupportOf } from './rcl.js';

const LINGER_MS = 500;
const POLL_MS = 5;

/** A node's publishers, and everyone else's. */
export class NodePublishers {
  readonly #open = new Set<Opened<RclPublisher>>();
  readonly #own: OwnEndpoints;

  constructor(private readonly node: SecuredNode) {
    this.#own = new OwnEndpoints(node.options.namespace);
  }

  open(topic: string, shape: Struct, qos: Qos): Publisher {
    const { rcl, rclnodejs, options } = this.node;
    const type = typeSupportOf('message', shape.name);
    const encode = encoderOf(shape);
    // rclnodejs cannot set a lease.
    const hasLease = qos.leaseMs !== undefined;
    const publisher = this.node.open(
      `publish ${topic}`,
      () =>
        hasLease ? rcl.publisher(topic, type, profileOf(qos)) : rclnodejs.publisher(topic, shape.name, profileOf(qos)),
      () => {
        this.#open.delete(publisher);
        forget();
      },
    );
    const forget = this.#own.add(topic, hasLease ? rclNodeName(options) : options.name);
    this.#open.add(publisher);
    return {
      publish: (message) => publisher.entity?.publish(encode(message)),
      subscriptionCount: () => publisher.entity?.subscriptionCount() ?? 0,
      close: publisher.close,
    };
  }

  others(topic: string): Peer[] {
    return this.#own.others(topic, this.node.rclnodejs.writers(topic));
  }

  /** Gives reliable readers a moment to acknowledge what was published. */
  async acknowledged(): Promise<void> {
    const isDone = (): boolean => [...this.#open].every(({ entity }) => entity?.isAcknowledged());
    const deadline = performance.now() + LINGER_MS;
    while (!isDone() && performance.now() < deadline) await sleep(POLL_MS);
  }
}
