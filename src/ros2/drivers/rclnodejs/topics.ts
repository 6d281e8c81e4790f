import { setTimeout as sleep } from 'node:timers/promises';
import { messageShape } from '../../interfaces.js';
import type { Peer, Publisher, Qos, Sample, SubscribeOptions, Subscription } from '../driver.js';
import { rcl } from './addon.js';
import { OwnEndpoints, profileOf } from './graph.js';
import { native, structOf } from './native.js';
import type { RclNode } from './node.js';
import { drainOf } from './serialized.js';
import { slotOf, typeName } from './slot.js';

const LINGER_MS = 500;

/** A node's publishers and subscriptions, and everyone else's. */
export class Topics {
  readonly #writers = new OwnEndpoints();
  readonly #readers = new OwnEndpoints();

  constructor(private readonly node: RclNode) {}

  publisher(topic: string, type: string, qos: Qos): Publisher {
    const addon = rcl();
    const { encode } = slotOf(messageShape(type));
    const handle = this.node.create(`publish ${topic}`, (node) =>
      addon.createPublisher(node, ...typeName(type), topic, profileOf(qos)),
    );
    this.#writers.add(handle, topic);
    const endpoint = this.node.endpoint(() => {
      this.#writers.delete(handle);
      handle.release();
    });
    return {
      publish(message) {
        if (endpoint.open) addon.publishRawMessage(handle, encode(message));
      },
      listeners: () => (endpoint.open ? addon.getSubscriptionCount(handle) : 0),
      close: endpoint.close,
    };
  }

  subscribe(
    topic: string,
    type: string,
    options: SubscribeOptions,
    receive: (samples: Sample[]) => void,
  ): Subscription {
    const addon = rcl();
    const shape = messageShape(type);
    // This names the package to build, if the type is not built.
    slotOf(shape);
    const drain = drainOf(shape, options, receive);
    const handle = this.node.create(`subscribe to ${topic}`, (node) =>
      addon.createSubscription(node, ...typeName(type), topic, { qos: profileOf(options) }),
    );
    const subscription = structOf(handle);
    this.#readers.add(handle, topic);
    const endpoint = this.node.watch(
      '_subscriptions',
      handle,
      () => drain(subscription, endpoint),
      () => this.#readers.delete(handle),
    );
    const count = new BigUint64Array(1);
    const publishers = () =>
      endpoint.open && native().rcl_subscription_get_publisher_count(subscription, count) === 0 ? Number(count[0]) : 0;
    return { publishers, close: endpoint.close };
  }

  writers(topic: string): Peer[] {
    return this.#writers.others(
      this.node.options,
      topic,
      rcl().getPublishersInfoByTopic(this.node.handle, topic, false),
    );
  }

  readers(topic: string): Peer[] {
    return this.#readers.others(
      this.node.options,
      topic,
      rcl().getSubscriptionsInfoByTopic(this.node.handle, topic, false),
    );
  }

  async acknowledged(): Promise<void> {
    const pending = () => this.#writers.handles().some((writer) => !rcl().waitForAllAcked(writer, 0n));
    for (const deadline = performance.now() + LINGER_MS; pending() && performance.now() < deadline; ) await sleep(5);
  }
}
