import type { Qos, Subscription } from '../driver.js';
import type { Consumer } from './serialized.js';

/** Makes one rcl subscription, which feeds whichever consumers are in the set. */
export type Open = (consumers: Set<Consumer>) => Subscription;

interface Shared {
  consumers: Set<Consumer>;
  subscription: Subscription;
}

/**
 * Under DDS Security, Fast DDS sends latched messages only to the first of a participant's readers of a topic. So
 * subscriptions with the same QoS share one reader, which is made anew when a newcomer needs the latched messages.
 */
export class SharedSubscriptions {
  readonly #all = new Map<string, Shared>();

  join(topic: string, type: string, qos: Qos, consumer: Consumer, open: Open): Subscription {
    const key = [topic, type, qos.reliable, qos.latched, qos.depth, qos.leaseMs].join(' ');
    const shared = this.#prepare(key, qos.latched, open);
    const { consumers } = shared;
    consumers.add(consumer);
    return {
      publishers: () => (consumers.has(consumer) ? shared.subscription.publishers() : 0),
      close: () => {
        if (!consumers.delete(consumer) || consumers.size > 0) return;
        this.#all.delete(key);
        shared.subscription.close();
      },
    };
  }

  #prepare(key: string, latched: boolean, open: Open): Shared {
    const existing = this.#all.get(key);
    if (!existing) {
      const consumers = new Set<Consumer>();
      const shared = { consumers, subscription: open(consumers) };
      this.#all.set(key, shared);
      return shared;
    }
    if (latched) {
      existing.subscription.close();
      existing.subscription = open(existing.consumers);
    }
    return existing;
  }
}
