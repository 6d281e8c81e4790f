import { Denial } from '../core/policy/extensions.js';

export type Vector3 = { x: number; y: number; z: number };
export type Twist = { linear: Vector3; angular: Vector3 };

export const norm = ({ x, y, z }: Vector3): number => Math.hypot(x, y, z);

/**
 * The vector times `to / from`.
 * Dividing first lands a single axis exactly on `to`; adding 0 removes a negative zero.
 */
export function rescaled({ x, y, z }: Vector3, from: number, to: number): Vector3 {
  const each = (component: number): number => (from === to ? component : (component / from) * to + 0);
  return { x: each(x), y: each(y), z: each(z) };
}

/** The linear and the angular speed. */
export function speedsOf(twist: Twist): [number, number] {
  const linear = norm(twist.linear);
  const angular = norm(twist.angular);
  if (!Number.isFinite(linear + angular)) throw new Denial('not_finite');
  return [linear, angular];
}

/** Scales all six components by one factor, which keeps direction and curvature, until both speeds fit. */
export function limited(twist: Twist, maxLinear: number, maxAngular = Infinity): Twist {
  const [linear, angular] = speedsOf(twist);
  if (linear <= maxLinear && angular <= maxAngular) return twist;
  const linearBinds = angular <= maxAngular || (linear > maxLinear && maxLinear / linear <= maxAngular / angular);
  const speed = linearBinds ? linear : angular;
  const max = linearBinds ? maxLinear : maxAngular;
  // Several axes may round to just above the limit, so the limit is lowered by a doubling margin until they fit.
  for (let margin = 0; ; margin = Math.min(1, Math.max(margin * 2, Number.EPSILON))) {
    const to = max * (1 - margin);
    const scaled = { linear: rescaled(twist.linear, speed, to), angular: rescaled(twist.angular, speed, to) };
    if (norm(scaled.linear) <= maxLinear && norm(scaled.angular) <= maxAngular) return scaled;
  }
}
