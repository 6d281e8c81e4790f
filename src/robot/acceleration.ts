import type { Transform } from '../core/policy/extensions.js';
import { inputsOf, POSITIVE } from './inputs.js';
import { rescaled, speedsOf, type Twist, type Vector3 } from './twist.js';
import { TWIST } from './type-names.js';

/**
 * Limits how fast speed is gained. Braking is never limited, and the result never points elsewhere or is faster than
 * the value given. So this rule cannot undo what another rule asked for, wherever it stands.
 */
export const accelerationLimits: Transform = {
  id: 'builtin.acceleration_limits',
  version: 1,
  schemas: [TWIST],
  inputs: inputsOf({ linear: POSITIVE, angular: POSITIVE, max_step_ms: { ...POSITIVE, default: 100 } }),
  compile(inputs) {
    const limits = inputs as { linear: number; angular: number; max_step_ms: number };
    return {
      apply(value, { at, previous }) {
        const wanted = value as Twist;
        const last = previous?.value as Twist | undefined;
        // After a pause, the robot may still gain only one step's worth of speed.
        const seconds = Math.min(Math.max(at - (previous?.at ?? -Infinity), 0), limits.max_step_ms) / 1000;
        const [linear, angular] = speedsOf(wanted);
        const linearNow = speedAlong(last?.linear, wanted.linear, linear);
        const angularNow = speedAlong(last?.angular, wanted.angular, angular);
        // Both go the same share of the way, so that speeding up along an arc stays on it.
        const share = Math.min(
          reachable(linear - linearNow, limits.linear * seconds),
          reachable(angular - angularNow, limits.angular * seconds),
        );
        if (share === 1) return value;
        return {
          linear: rescaled(wanted.linear, linear, linearNow + share * (linear - linearNow)),
          angular: rescaled(wanted.angular, angular, angularNow + share * (angular - angularNow)),
        };
      },
    };
  },
};

/** How much of the `wanted` vector, whose length is `speed`, the robot has already. */
function speedAlong(last: Vector3 | undefined, wanted: Vector3, speed: number): number {
  if (!last || speed === 0) return 0;
  const { x, y, z } = rescaled(wanted, speed, 1);
  return Math.min(Math.max(last.x * x + last.y * y + last.z * z, 0), speed);
}

/** The slack keeps rounding from turning a steady command into a replaced one. */
function reachable(gain: number, allowed: number): number {
  return gain <= allowed + 1e-12 ? 1 : allowed / gain;
}
