import type { Struct } from '../../core/policy/shape.js';
import type { BaseDriver } from './base-driver.js';
import { decoderOf } from './cdr/decode.js';
import type { Endpoint, Qos, Subscription } from './driver.js';
import { OpenEndpoints } from './endpoints.js';
import { missingQos } from './qos.js';

const CHECK_MS = 100;
/** A probe that brought nothing is replaced after this many checks. */
const PROBE_CHECKS = 10;

/**
 * Once a publisher has missed its lease, Cyclone DDS counts it as alive again only when data comes from it, which may be
 * never for one that publishes on change. So while a publisher is in the graph but does not count, a second
 * subscription, the probe, asks for its latched message. Only a live publisher can answer. The answer is not used.
 */
export function withRevival(driver: BaseDriver): BaseDriver {
  const watches = new OpenEndpoints();
  return {
    ...driver,
    subscribe(topic, shape, options, receive): Subscription {
      const subscription = driver.subscribe(topic, shape, options, receive);
      if (options.leaseMs === undefined || !options.latched) return subscription;
      const stopWatching = watches.add(watchLapsed(driver, topic, shape, options, subscription));
      return {
        publishers: () => subscription.publishers(),
        close(): void {
          stopWatching();
          subscription.close();
        },
      };
    },
    close(): Promise<void> {
      watches.close();
      return driver.close();
    },
  };
}

function watchLapsed(driver: BaseDriver, topic: string, shape: Struct, qos: Qos, subscription: Subscription): Endpoint {
  let probe: Endpoint | undefined;
  let checks = 0;
  const timer = setInterval(() => {
    const matching = driver.writers(topic).filter((writer) => writer.type === shape.name && !missingQos(qos, writer));
    const hasLapsed = matching.length > subscription.publishers();
    if (hasLapsed) checks++;
    if (!hasLapsed || checks % PROBE_CHECKS === 0) {
      probe?.close();
      probe = undefined;
    }
    if (hasLapsed) probe ??= openProbe(driver, topic, shape, qos);
  }, CHECK_MS);
  return {
    close(): void {
      clearInterval(timer);
      probe?.close();
    },
  };
}

/** Nothing, if it is refused, as it is once the permissions have expired. The publisher then goes on not counting. */
function openProbe(driver: BaseDriver, topic: string, shape: Struct, qos: Qos): Endpoint | undefined {
  const { reliable, latched, leaseMs } = qos;
  const decode = decoderOf(shape, { fields: [] });
  try {
    return driver.subscribe(topic, shape, { reliable, latched, leaseMs, depth: 1, decode }, () => {});
  } catch {
    return undefined;
  }
}
