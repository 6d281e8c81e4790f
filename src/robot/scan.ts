import { Denial } from '../core/policy/extensions.js';

export interface LaserScan {
  angle_min: number;
  angle_max: number;
  angle_increment: number;
  range_min: number;
  range_max: number;
  ranges: ArrayLike<number>;
}

/** The directions within `half` radians of `centre`, in the lidar's frame. */
export interface Sector {
  centre: number;
  half: number;
}

/** What a scan says, after REP 117. */
export interface Survey {
  /** For each ray: metres, 0 for too close to measure, Infinity for clear, NaN for unknown. */
  ranges: Float64Array;
  /** Runs of unknown rays that are too wide to overlook. */
  gaps: Sector[];
  /** Where the lidar does not look. */
  blind?: Sector;
}

/** The widest run of unknown rays that is overlooked by default, in radians. */
export const MAX_GAP = 0.2;
const TURN = 2 * Math.PI;

export function angleBetween(a: number, b: number): number {
  return Math.abs(a - b - TURN * Math.round((a - b) / TURN));
}

export function overlap(a: Sector, b: Sector): boolean {
  return angleBetween(a.centre, b.centre) < a.half + b.half;
}

export function bearingOf(scan: LaserScan, ray: number): number {
  return scan.angle_min + ray * scan.angle_increment;
}

/** Works `compute` out once for each scan object: commands come far more often than scans. */
export function perScan<T>(compute: (scan: LaserScan) => T): (scan: LaserScan) => T {
  const results = new WeakMap<LaserScan, T>();
  return (scan) => {
    if (!results.has(scan)) results.set(scan, compute(scan));
    return results.get(scan) as T;
  };
}

export function survey(scan: LaserScan, maxGap = MAX_GAP, zeroIsClear = false): Survey {
  if (!isWellFormed(scan)) throw new Denial('scan_malformed');
  const ranges = new Float64Array(scan.ranges).map((range) => {
    if (range > scan.range_max || (range === 0 && zeroIsClear)) return Infinity;
    if (range === -Infinity) return 0;
    return range > 0 ? range : Number.NaN;
  });
  const first = ranges.findIndex((range) => range >= 0);
  if (first < 0) throw new Denial('scan_unknown');

  const step = Math.abs(scan.angle_increment);
  // Each of these takes the rays that lie between rays `a` and `b`.
  const between = (a: number, b: number): Sector => ({
    centre: bearingOf(scan, (a + b) / 2),
    half: ((b - a - 1) * step) / 2,
  });
  const gaps: Sector[] = [];
  const addGap = (a: number, b: number): void => {
    if ((b - a - 1) * step > maxGap) gaps.push(between(a, b));
  };
  let last = first;
  for (let ray = first + 1; ray < ranges.length; ray++) {
    if (Number.isNaN(ranges[ray])) continue;
    addGap(last, ray);
    last = ray;
  }
  const raysPerTurn = TURN / step;
  if ((raysPerTurn - ranges.length) * step <= maxGap) {
    // The lidar sees all round, so a run may cross the seam between the last ray and the first.
    addGap(last, first + raysPerTurn);
    return { ranges, gaps };
  }
  addGap(-1, first);
  addGap(last, ranges.length);
  return { ranges, gaps, blind: between(ranges.length - 1, raysPerTurn) };
}

function isWellFormed(scan: LaserScan): boolean {
  const rays = scan.ranges.length;
  const steps = (scan.angle_max - scan.angle_min) / scan.angle_increment;
  // Drivers differ on whether angle_max has a ray, and on how they round. A NaN fails each comparison.
  const anglesFit = Math.abs(steps - (rays - 1)) < 2.5 && Math.abs(scan.angle_increment) * (rays - 1) < 1.1 * TURN;
  return rays > 0 && anglesFit && scan.range_min >= 0 && scan.range_max > scan.range_min;
}
