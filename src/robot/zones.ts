import { Denial, type Transform } from '../core/policy/extensions.js';
import { checkInput, checkStateInput, inputsOf, NOT_NEGATIVE, NUMBER, POSITIVE, TEXT } from './inputs.js';
import { bearingOf, type LaserScan, MAX_GAP, overlap, perScan, survey } from './scan.js';
import { limited, type Twist } from './twist.js';
import { LASER_SCAN, TWIST } from './type-names.js';

type Zones = {
  scan: string;
  radius: number;
  stop: number;
  slow: number;
  slow_speed: number;
  blind_speed: number;
  max_gap: number;
  zero_is_clear: boolean;
  mount: { x: number; y: number; yaw: number; upside_down: boolean };
};

const ZERO = { ...NUMBER, default: 0 };
const OFF = { type: 'boolean', default: false };

/** The robot is a disc, and the zones lie in its direction of travel. So it may always turn, or move away. */
export const scanZones: Transform = {
  id: 'builtin.scan_zones',
  version: 1,
  schemas: [TWIST],
  inputs: inputsOf({
    scan: TEXT,
    radius: POSITIVE,
    stop: NOT_NEGATIVE,
    slow: NOT_NEGATIVE,
    slow_speed: NOT_NEGATIVE,
    blind_speed: { ...NOT_NEGATIVE, default: 0 },
    max_gap: { ...POSITIVE, maximum: 1, default: MAX_GAP },
    zero_is_clear: OFF,
    mount: { ...inputsOf({ x: ZERO, y: ZERO, yaw: ZERO, upside_down: OFF }), default: {} },
  }),
  compile(inputs, stateSchemas) {
    const zones = inputs as Zones;
    const { radius, mount } = zones;
    checkStateInput(zones.scan, stateSchemas, [LASER_SCAN]);
    checkInput(zones.slow >= zones.stop, 'slow must be at least stop: the slow zone lies beyond the stop zone');
    const look = perScan((scan) => {
      const seen = survey(scan, zones.max_gap, zones.zero_is_clear);
      return { ...seen, obstacles: obstaclesOf(scan, seen.ranges, zones) };
    });
    // The lidar must see the robot's whole width at the far end of the stop zone.
    const half = Math.atan2(radius, radius + zones.stop);
    return {
      reads: [zones.scan],
      apply(value, context) {
        const { gaps, blind, obstacles } = look(context.state(zones.scan) as LaserScan);
        const { x, y } = (value as Twist).linear;
        if (x === 0 && y === 0) return value;
        const heading = Math.atan2(y, x);
        const room = freeTravel(obstacles, heading, radius);
        if (room <= zones.stop) throw new Denial('too_close');

        const ahead = { centre: (heading - mount.yaw) * (mount.upside_down ? -1 : 1), half };
        if (gaps.some((gap) => overlap(gap, ahead))) throw new Denial('scan_unknown');
        const unseen = blind !== undefined && overlap(blind, ahead);
        if (unseen && zones.blind_speed === 0) throw new Denial('not_covered');
        const cap = Math.min(room <= zones.slow ? zones.slow_speed : Infinity, unseen ? zones.blind_speed : Infinity);
        return limited(value as Twist, cap);
      },
    };
  },
};

type Point = { x: number; y: number };

/** The returns that are near enough to matter, in the base's frame. */
function obstaclesOf(scan: LaserScan, ranges: Float64Array, { radius, slow, mount }: Zones): Point[] {
  const reach = radius + slow + Math.hypot(mount.x, mount.y);
  const points: Point[] = [];
  const add = (ray: number, range: number): void => {
    const angle = mount.yaw + bearingOf(scan, ray) * (mount.upside_down ? -1 : 1);
    points.push({ x: mount.x + range * Math.cos(angle), y: mount.y + range * Math.sin(angle) });
  };
  ranges.forEach((range, ray) => {
    if (range === 0) {
      // Too close to measure: it lies anywhere from the lidar's window to range_min.
      add(ray, 1e-3);
      add(ray, scan.range_min);
    } else if (Math.min(range, scan.range_max) <= reach) {
      // A clear ray vouches for nothing past range_max.
      add(ray, Math.min(range, scan.range_max));
    }
  });
  return points;
}

/** How far the disc can go before it touches a point. Negative when it would close on one that is inside it. */
function freeTravel(points: Point[], heading: number, radius: number): number {
  const cos = Math.cos(heading);
  const sin = Math.sin(heading);
  let least = Infinity;
  for (const { x, y } of points) {
    const along = x * cos + y * sin;
    const aside = y * cos - x * sin;
    if (along > 1e-9 && Math.abs(aside) < radius) least = Math.min(least, along - Math.sqrt(radius ** 2 - aside ** 2));
  }
  return least;
}
