import { attempt } from '../../core/errors.js';
import type { Driver } from '../drivers/driver.js';
import { millisecondsOf, type SimulatedClock } from '../stamps.js';

const clocks = new WeakMap<Driver, SimulatedClock>();

/**
 * Follows `/clock` from when it is first asked, if the node's enclave may. It can only make a message older than its
 * arrival shows, so whoever publishes it needs no trust.
 */
export function simulatedClock(driver: Driver): SimulatedClock {
  const known = clocks.get(driver);
  if (known) return known;
  let time: number | undefined;
  let asked = false;
  const follow = () =>
    driver.subscribe('/clock', 'rosgraph_msgs/msg/Clock', { reliable: false, latched: false, depth: 1 }, (samples) => {
      for (const { message } of samples) time = millisecondsOf(message.clock as never);
    });
  const clock = () => {
    if (!asked) queueMicrotask(() => attempt(follow));
    asked = true;
    return time;
  };
  clocks.set(driver, clock);
  return clock;
}
