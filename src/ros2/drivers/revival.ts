import type { Driver, Endpoint, Peer, SubscribeOptions } from './driver.js';
import { missingQos } from './qos.js';

const CHECK_MS = 100;
/** A probe that brought nothing is replaced after this many checks. */
const PROBE_CHECKS = 10;

/**
 * Once a publisher has missed its lease, Cyclone DDS counts it as alive again only when data comes from it, which may be
 * never for one that publishes on change. So while a publisher is in the graph but does not count, a second
 * subscription asks for its latched message. Only a live publisher can answer, and the answer itself is not used.
 */
export function withRevival(driver: Driver): Driver {
  const timers = new Set<NodeJS.Timeout>();
  return {
    ...driver,
    subscribe(topic, type, options, receive) {
      const subscription = driver.subscribe(topic, type, options, receive);
      const { reliable, latched, leaseMs } = options;
      if (leaseMs === undefined || !latched) return subscription;
      const matches = (writer: Peer) => writer.type === type && !missingQos(options, writer);
      let probe: Endpoint | undefined;
      let checks = 0;
      const timer = setInterval(() => {
        const lapsed = driver.writers(topic).filter(matches).length > subscription.publishers();
        if (!lapsed || ++checks % PROBE_CHECKS === 0) {
          probe?.close();
          probe = undefined;
        }
        if (lapsed) probe ??= openProbe(driver, topic, type, { reliable, latched, leaseMs, depth: 1, fields: [] });
      }, CHECK_MS);
      timers.add(timer);
      return {
        publishers: subscription.publishers,
        close() {
          clearInterval(timer);
          timers.delete(timer);
          probe?.close();
          subscription.close();
        },
      };
    },
    close() {
      for (const timer of timers) clearInterval(timer);
      return driver.close();
    },
  };
}

/** Nothing, if it is refused, as it is once the permissions have expired. The publisher then goes on not counting. */
function openProbe(driver: Driver, topic: string, type: string, options: SubscribeOptions): Endpoint | undefined {
  try {
    return driver.subscribe(topic, type, options, () => {});
  } catch {
    return undefined;
  }
}
