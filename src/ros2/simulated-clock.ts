import { attempt } from '../core/errors.js';
import type { Driver, Subscription } from './drivers/driver.js';
import { type SimulatedClock, type Stamp, stampToMilliseconds } from './stamps.js';

const clocks = new WeakMap<Driver, SimulatedClock>();

/** Tells of each time that a simulator publishes. Throws if the node's enclave may not read `/clock`. */
export function followClock(driver: Driver, onTime: (time: Stamp) => void): Subscription {
  const qos = { reliable: false, latched: false, depth: 1 };
  return driver.subscribe('/clock', 'rosgraph_msgs/msg/Clock', qos, (samples) => {
    for (const { message } of samples) onTime(message.clock as Stamp);
  });
}

/**
 * The runtime's view of `/clock`, which it follows from the first time that it is asked, if its enclave may. This clock
 * can only make a message older than its arrival shows, so whoever publishes it needs no trust.
 */
export function simulatedClock(driver: Driver): SimulatedClock {
  const known = clocks.get(driver);
  if (known) return known;
  let now: number | undefined;
  let following = false;
  const onTime = (time: Stamp): void => {
    now = stampToMilliseconds(time);
  };
  const clock: SimulatedClock = () => {
    // The caller is inside a subscription's callback, so the new subscription waits until that has returned.
    if (!following) queueMicrotask(() => attempt(() => followClock(driver, onTime)));
    following = true;
    return now;
  };
  clocks.set(driver, clock);
  return clock;
}
