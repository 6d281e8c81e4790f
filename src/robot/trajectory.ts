import type { SchemaValidator } from '../core/policy/extensions.js';
import type { JsonObject } from '../core/protocol/canonical.js';
import { FOLLOW_TRAJECTORY, TRAJECTORY } from './type-names.js';

export const TRAJECTORY_SCHEMAS = [TRAJECTORY, FOLLOW_TRAJECTORY];

type Time = { sec: number; nanosec: number };
export type Waypoint = Record<(typeof LISTS)[number], number[]> & { time_from_start: Time };
export type Trajectory = { header: { stamp: Time; frame_id: string }; joint_names: string[]; points: Waypoint[] };

const LISTS = ['positions', 'velocities', 'accelerations', 'effort'] as const;

export const nanosecondsFromStart = ({ time_from_start: time }: Waypoint): number => time.sec * 1e9 + time.nanosec;

/** The trajectory of a value of one of `TRAJECTORY_SCHEMAS`. */
export const trajectoryOf = (value: JsonObject): Trajectory => (value.trajectory ?? value) as Trajectory;

/** Names what would leave a controller guessing, or reading past the end of a list. */
export function flawOf({ joint_names: names, points }: Trajectory): string | undefined {
  if (new Set(names).size < names.length) return 'duplicate_joint';
  const [first] = points;
  if (!first) return undefined;
  for (const list of LISTS) {
    // Every point has each list for all the joints, or no point has it.
    const length = first[list].length > 0 ? names.length : 0;
    if (points.some((point) => point[list].length !== length)) return 'ragged_points';
  }
  if (first.positions.length > 0 && first.accelerations.length > first.velocities.length) return 'ragged_points';
  let before = -1;
  for (const point of points) {
    if (nanosecondsFromStart(point) <= before || point.time_from_start.nanosec >= 1e9) return 'time_not_increasing';
    before = nanosecondsFromStart(point);
  }
  return undefined;
}

export const wellFormedTrajectory: SchemaValidator = {
  id: 'builtin.joint_trajectory',
  claims: (_kind, schema) => TRAJECTORY_SCHEMAS.includes(schema),
  validate: (value) => flawOf(trajectoryOf(value)),
};

/** The same path, `factor` times as slow. Each interval is rounded up to whole nanoseconds. */
export function slowed(points: Waypoint[], factor: number): Waypoint[] {
  let before = 0;
  let time = 0;
  return points.map((point) => {
    time += Math.ceil((nanosecondsFromStart(point) - before) * factor - 1e-3);
    before = nanosecondsFromStart(point);
    return {
      ...point,
      velocities: point.velocities.map((velocity) => velocity / factor),
      accelerations: point.accelerations.map((acceleration) => acceleration / factor ** 2),
      time_from_start: { sec: Math.floor(time / 1e9), nanosec: time % 1e9 },
    };
  });
}
