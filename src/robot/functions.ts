import { type ConditionFunction, Denial } from '../core/policy/extensions.js';
import { type Corner, edgesOf, encloses } from './plane.js';
import { angleBetween, bearingOf, type LaserScan, overlap, perScan, survey } from './scan.js';
import { norm, type Twist, type Vector3 } from './twist.js';
import { LASER_SCAN, TWIST } from './type-names.js';

const surveyOf = perScan((scan) => survey(scan));

/** The nearest return from bearing `from` anticlockwise to `to`. A sector that is not seen has no answer. */
function nearestRange(scan: LaserScan, from: number, to: number): number {
  if (!(from <= to && Number.isFinite(to - from))) throw new Denial('sector_malformed');
  const sector = { centre: (from + to) / 2, half: (to - from) / 2 };
  const { ranges, gaps, blind } = surveyOf(scan);
  if (blind && overlap(blind, sector)) throw new Denial('not_covered');
  if (gaps.some((gap) => overlap(gap, sector))) throw new Denial('scan_unknown');
  const within = sector.half + Math.abs(scan.angle_increment) / 2;
  let nearest = Number.NaN;
  for (let ray = 0; ray < ranges.length; ray++) {
    const range = ranges[ray] as number;
    const isNearer = range >= 0 && (Number.isNaN(nearest) || range < nearest);
    if (isNearer && angleBetween(bearingOf(scan, ray), sector.centre) <= within) nearest = range;
  }
  if (Number.isNaN(nearest)) throw new Denial('scan_unknown');
  return Math.min(nearest, scan.range_max);
}

function lengthOf(vector: Vector3): number {
  const length = norm(vector);
  if (!Number.isFinite(length)) throw new Denial('not_finite');
  return length;
}

function inPolygon(x: number, y: number, polygon: Corner[]): boolean {
  const isPoint = (point: number[]): boolean => point.length === 2 && point.every(Number.isFinite);
  if (!isPoint([x, y])) throw new Denial('not_finite');
  if (polygon.length < 3 || !polygon.every(isPoint)) throw new Denial('polygon_malformed');
  return encloses(edgesOf(polygon), x, y);
}

export const robotFunctions: ConditionFunction[] = [
  { name: 'speed', parameters: [TWIST], returns: 'double', call: (twist: Twist) => lengthOf(twist.linear) },
  { name: 'turn_rate', parameters: [TWIST], returns: 'double', call: (twist: Twist) => lengthOf(twist.angular) },
  { name: 'nearest_range', parameters: [LASER_SCAN, 'double', 'double'], returns: 'double', call: nearestRange },
  { name: 'in_polygon', parameters: ['double', 'double', 'list<list<double>>'], returns: 'bool', call: inPolygon },
];
