import { attempt } from '../../../core/errors.js';
import type { Struct } from '../../../core/policy/shape.js';
import type { ReaderOptions } from '../base-driver.js';
import type { Decode } from '../cdr/decode.js';
import type { Peer, Qos, Sample, Subscription } from '../driver.js';
import { Drops } from '../limits.js';
import { IS_CYCLONE } from './environment.js';
import { OwnEndpoints } from './graph.js';
import { type Opened, rclNodeName, type SecuredNode } from './node.js';
import { profileOf } from './qos-profile.js';
import { type RclSubscription, typeSupportOf } from './rcl.js';
import { type ReadCheck, readCheckOf } from './read-check.js';

/** One caller of `subscribe`. */
interface Subscriber {
  decode: Decode;
  drops: Drops;
  /** What has been taken for it in this turn. */
  batch: Sample[];
  receive(samples: Sample[]): void;
}

/** One rcl subscription, and those whom it feeds. */
interface Reader {
  subscription: Opened<RclSubscription>;
  subscribers: Set<Subscriber>;
}

/**
 * A node's subscriptions, and everyone else's.
 *
 * Under DDS Security, Fast DDS sends latched messages only to the first of a participant's readers of a topic. So there,
 * subscriptions with the same QoS share one reader, which is made anew when a newcomer needs the latched messages.
 */
export class NodeSubscriptions {
  readonly #shared = new Map<string, Reader>();
  readonly #own: OwnEndpoints;
  #readCheck: ReadCheck | undefined;
  #leaseCount = 0;

  constructor(private readonly node: SecuredNode) {
    this.#own = new OwnEndpoints(node.options.namespace);
  }

  open(topic: string, shape: Struct, options: ReaderOptions, receive: Subscriber['receive']): Subscription {
    const subscriber: Subscriber = { decode: options.decode, drops: new Drops(options), batch: [], receive };
    const key = [topic, shape.name, options.reliable, options.latched, options.depth, options.leaseMs].join(' ');
    const shared = this.#shared.get(key);
    const subscribers = shared?.subscribers ?? new Set();
    const reader = shared ?? { subscribers, subscription: this.#subscribe(topic, shape, options, subscribers) };
    if (shared && options.latched) {
      shared.subscription.close();
      shared.subscription = this.#subscribe(topic, shape, options, subscribers);
    }
    if (!IS_CYCLONE) this.#shared.set(key, reader);
    subscribers.add(subscriber);
    return {
      publishers: () => (subscribers.has(subscriber) ? (reader.subscription.entity?.publishers() ?? 0) : 0),
      close: () => {
        if (!subscribers.delete(subscriber) || subscribers.size > 0) return;
        this.#shared.delete(key);
        reader.subscription.close();
      },
    };
  }

  others(topic: string): Peer[] {
    return this.#own.others(topic, this.node.rclnodejs.readers(topic));
  }

  #checkRead(topic: string): void {
    // Documents that only DDS can read are left to it, so that a stop still goes out.
    this.#readCheck ??= attempt(() => readCheckOf(this.node.options));
    this.#readCheck?.(topic);
  }

  #subscribe(topic: string, shape: Struct, qos: Qos, subscribers: Set<Subscriber>): Opened<RclSubscription> {
    const type = typeSupportOf('message', shape.name);
    // Fast DDS keeps one record for each publisher and lease, and never tells a later reader that it is already alive.
    // A lease that is longer by a nanosecond gets a record of its own.
    const profile = profileOf(qos, this.#leaseCount);
    if (qos.leaseMs !== undefined) this.#leaseCount++;
    const subscription: Opened<RclSubscription> = this.node.openReceiver(
      `subscribe to ${topic}`,
      { takeOne: () => takeOne(subscription, subscribers), endTurn: () => deliver(subscription, subscribers) },
      (arrivals) => {
        if (!IS_CYCLONE) this.#checkRead(topic);
        return this.node.rcl.subscription(topic, type, profile, arrivals);
      },
      () => forget(),
    );
    const forget = this.#own.add(topic, rclNodeName(this.node.options));
    return subscription;
  }
}

/** The message is taken serialized, so nothing is built of it before it has been admitted and measured. */
function takeOne(subscription: Opened<RclSubscription>, subscribers: Set<Subscriber>): boolean {
  const taken = subscription.entity?.take();
  if (!taken) return false;
  const { cdr, sentAt, writer } = taken;
  for (const { decode, drops, batch } of subscribers) {
    const decoded = drops.attempt(() => decode(cdr));
    if (decoded) batch.push({ message: decoded.message, bytes: decoded.bytes, sentAt, writer });
  }
  return true;
}

function deliver(subscription: Opened<RclSubscription>, subscribers: Set<Subscriber>): void {
  for (const subscriber of subscribers) {
    const samples = subscriber.batch.splice(0);
    subscriber.drops.report();
    // A callback may have closed this subscriber, or the node.
    if (samples.length > 0 && subscription.entity && subscribers.has(subscriber)) subscriber.receive(samples);
  }
}
