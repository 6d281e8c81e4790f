import { setTimeout as sleep } from 'node:timers/promises';
import { messageShape } from '../../interfaces.js';
import type { Peer, Publisher, Qos, Sample, SubscribeOptions, Subscription } from '../driver.js';
import { type Handle, isCyclone, rcl } from './addon.js';
import { OwnEndpoints, profileOf } from './graph.js';
import { LeasedNode, leasedNodeName } from './leased.js';
import { countOf, native, type Struct, structOf } from './native.js';
import type { RclNode } from './node.js';
import { type Consumer, consumerOf, drain, publish } from './serialized.js';
import { type Open, SharedSubscriptions } from './sharing.js';
import { slotOf, typeName } from './slot.js';

const LINGER_MS = 500;
/** The binding's thread waits only for what the binding made, so a leased subscription is polled. */
const POLL_MS = 5;

/** A node's publishers and subscriptions, and everyone else's. */
export class Topics {
  readonly #writers = new OwnEndpoints();
  readonly #readers = new OwnEndpoints();
  readonly #shared = new SharedSubscriptions();
  #leased: LeasedNode | undefined;

  constructor(private readonly node: RclNode) {}

  publisher(topic: string, type: string, qos: Qos): Publisher {
    const { encode } = slotOf(messageShape(type));
    const { struct, release } = this.node.create(`publish ${topic}`, (node) => {
      if (qos.leaseMs !== undefined) return this.#leasedNode().publisher(topic, type, qos, qos.leaseMs);
      const handle = rcl().createPublisher(node, ...typeName(type), topic, profileOf(qos));
      return { struct: structOf(handle), release: () => handle.release() };
    });
    this.#writers.add(struct, topic, this.#ownerOf(qos));
    const endpoint = this.node.endpoint(() => {
      this.#writers.delete(struct);
      release();
    });
    return {
      publish(message) {
        if (endpoint.open) publish(struct, encode(message));
      },
      subscriptionCount: () => (endpoint.open ? countOf('rcl_publisher_get_subscription_count', struct) : 0),
      close: endpoint.close,
    };
  }

  subscribe(
    topic: string,
    type: string,
    options: SubscribeOptions,
    receive: (samples: Sample[]) => void,
  ): Subscription {
    const shape = messageShape(type);
    // This names the package to build, if the type is not built.
    slotOf(shape);
    const consumer = consumerOf(shape, options, receive);
    const open: Open = (consumers) =>
      this.node.create(`subscribe to ${topic}`, (node) => {
        this.node.checkRead?.(topic);
        const { leaseMs } = options;
        if (leaseMs !== undefined)
          return this.#poll(this.#leasedNode().subscription(topic, type, options, leaseMs), topic, consumers);
        const handle = rcl().createSubscription(node, ...typeName(type), topic, { qos: profileOf(options) });
        return this.#watch(handle, topic, consumers);
      });
    return isCyclone() ? open(new Set([consumer])) : this.#shared.join(topic, type, options, consumer, open);
  }

  writers(topic: string): Peer[] {
    const entries = rcl().getPublishersInfoByTopic(this.node.handle, topic, false);
    return this.#writers.others(this.node.options.namespace, topic, entries);
  }

  readers(topic: string): Peer[] {
    const entries = rcl().getSubscriptionsInfoByTopic(this.node.handle, topic, false);
    return this.#readers.others(this.node.options.namespace, topic, entries);
  }

  async acknowledged(): Promise<void> {
    const isPending = (writer: Struct) => native().rcl_publisher_wait_for_all_acked(writer, 0) !== 0;
    const deadline = performance.now() + LINGER_MS;
    while (this.#writers.structs().some(isPending) && performance.now() < deadline) await sleep(5);
  }

  #watch(handle: Handle, topic: string, consumers: Set<Consumer>): Subscription {
    const struct = structOf(handle);
    this.#readers.add(struct, topic, this.node.options.name);
    const closed = () => this.#readers.delete(struct);
    const endpoint = this.node.watch('_subscriptions', handle, () => drain(struct, endpoint, consumers), closed);
    const publishers = () => (endpoint.open ? countOf('rcl_subscription_get_publisher_count', struct) : 0);
    return { publishers, close: endpoint.close };
  }

  #poll(
    { struct, alive, release }: ReturnType<LeasedNode['subscription']>,
    topic: string,
    consumers: Set<Consumer>,
  ): Subscription {
    this.#readers.add(struct, topic, leasedNodeName(this.node.options.name));
    const timer = setInterval(() => drain(struct, endpoint, consumers), POLL_MS);
    const endpoint = this.node.endpoint(() => {
      clearInterval(timer);
      this.#readers.delete(struct);
      release();
    });
    return { publishers: () => (endpoint.open ? alive() : 0), close: endpoint.close };
  }

  #ownerOf({ leaseMs }: Qos): string {
    return leaseMs === undefined ? this.node.options.name : leasedNodeName(this.node.options.name);
  }

  #leasedNode(): LeasedNode {
    if (this.#leased) return this.#leased;
    const leased = new LeasedNode(this.node);
    this.node.endpoint(() => leased.release());
    this.#leased = leased;
    return leased;
  }
}
