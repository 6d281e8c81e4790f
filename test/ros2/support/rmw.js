// Which middleware the sourced ROS 2 uses, and what follows from that for a test.
import { execFileSync } from 'node:child_process';
import { ROS_SOURCED } from '../../support/process.js';

const ASK = 'import rclpy; print(rclpy.get_rmw_implementation_identifier())';
let rmw;

/** Nothing, if ROS 2 is not sourced. */
export function sourcedRmw() {
  if (ROS_SOURCED) rmw ??= execFileSync('python3', ['-c', ASK], { encoding: 'utf8', timeout: 60_000 }).trim();
  return rmw;
}

/** Skips a test, or from a `before` hook its suite. Mocha reports no reason, so it goes in the titles. */
export function skipBecause(context, reason) {
  const { test } = context;
  const explain = (each) => {
    each.title += ` (skipped: ${reason})`;
  };
  if (test.type === 'hook') test.parent.eachTest(explain);
  else explain(test);
  context.skip();
}

/** Skips unless this driver can talk to the sourced ROS 2's own nodes. */
export function needsRosPeers(context, driver) {
  if (!ROS_SOURCED) skipBecause(context, 'ROS 2 is not sourced');
  if (driver === 'cyclonedds' && sourcedRmw() !== 'rmw_cyclonedds_cpp') {
    skipBecause(context, `secured Cyclone DDS and ${sourcedRmw()} do not mix reliably`);
  }
}
