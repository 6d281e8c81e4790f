import { Denial, type Transform } from '../core/policy/extensions.js';
import { checkInput, checkStateInput, inputsOf, NOT_NEGATIVE, NUMBER, POSITIVE, TEXT } from './inputs.js';
import type { JointState } from './joint-state.js';
import { curveBetween, type Knot, reach, slopeOf } from './spline.js';
import { flawOf, nanosecondsFromStart, slowed, TRAJECTORY_SCHEMAS, trajectoryOf, type Waypoint } from './trajectory.js';
import { JOINT_STATE } from './type-names.js';

type Limit = { min: number; max: number; velocity: number };
type Inputs = { state: string; joints: Record<string, Limit>; start_tolerance: number; max_duration_ms: number };
type Joint = Limit & { start: Knot };

/** Allows for rounding, in radians or metres, and as a share of a speed. */
const SLACK = 1e-9;
/** Slowing down leaves the arm's present velocity as it is, so one try may fall short. Later tries slow by more. */
const EXTRA_SLOWING = [1, 1.001, 1.1, 1.5];

/** Denies a path that leaves the position limits, between its points too, and slows one that is too fast. */
export const jointLimits: Transform = {
  id: 'builtin.joint_limits',
  version: 1,
  schemas: TRAJECTORY_SCHEMAS,
  inputs: inputsOf({
    state: TEXT,
    joints: {
      type: 'object',
      minProperties: 1,
      additionalProperties: inputsOf({ min: NUMBER, max: NUMBER, velocity: POSITIVE }),
    },
    start_tolerance: { ...NOT_NEGATIVE, default: 0.01 },
    max_duration_ms: { ...POSITIVE, maximum: 86_400_000, default: 60_000 },
  }),
  compile(given, stateSchemas) {
    const inputs = given as Inputs;
    checkStateInput(inputs.state, stateSchemas, [JOINT_STATE]);
    const limits = new Map(Object.entries(inputs.joints));
    for (const [name, { min, max }] of limits) checkInput(min <= max, `joints.${name}: min must not be above max`);
    return {
      reads: [inputs.state],
      apply(value, context) {
        const trajectory = trajectoryOf(value);
        const flaw = flawOf(trajectory);
        if (flaw) throw new Denial(flaw);
        const multiDof = value.multi_dof_trajectory as { points: unknown[] } | undefined;
        if (multiDof?.points.length) throw new Denial('unknown_joint');
        const state = context.state(inputs.state) as JointState;
        const joints = trajectory.joint_names.map((name) => jointOf(name, limits, state));
        checkEnds(trajectory.points, joints, inputs.start_tolerance);
        const points = withinLimits(trajectory.points, joints, inputs.max_duration_ms);

        // A controller jumps into the middle of a trajectory that is stamped in the past. Zero means "start now".
        const { header } = trajectory;
        if (points === trajectory.points && header.stamp.sec === 0 && header.stamp.nanosec === 0) return value;
        const result = { ...trajectory, header: { ...header, stamp: { sec: 0, nanosec: 0 } }, points };
        return value.trajectory ? { ...value, trajectory: result } : result;
      },
      during(value, context) {
        const state = context.state(inputs.state) as JointState;
        for (const name of trajectoryOf(value).joint_names) jointOf(name, limits, state);
      },
    };
  },
};

function jointOf(name: string, limits: Map<string, Limit>, state: JointState): Joint {
  const limit = limits.get(name);
  if (!limit) throw new Denial('unknown_joint');
  const index = state.name.indexOf(name);
  const position = state.position[index] ?? Number.NaN;
  // ros2_control reports NaN for a quantity that the hardware does not measure.
  const velocity = state.velocity[index] || 0;
  if (!Number.isFinite(position + velocity)) throw new Denial('joint_state_unknown');
  return { ...limit, start: { position, velocity, acceleration: 0 } };
}

function checkEnds(points: Waypoint[], joints: Joint[], tolerance: number): void {
  const [first] = points;
  if (!first) return;
  if (first.positions.length === 0) throw new Denial('positions_missing');
  if (first.effort.length > 0) throw new Denial('effort_not_limited');
  if (points.at(-1)?.velocities.some((velocity) => Math.abs(velocity) > 1e-6)) throw new Denial('ends_moving');
  const isThere = ({ start }: Joint, index: number): boolean =>
    Math.abs((first.positions[index] as number) - start.position) <= tolerance;
  if (nanosecondsFromStart(first) === 0 && !joints.every(isThere)) throw new Denial('starts_elsewhere');
}

/** Whatever this returns has itself been measured, after any slowing and rounding. */
function withinLimits(proposed: Waypoint[], joints: Joint[], maxDurationMs: number): Waypoint[] {
  let points = proposed;
  for (const extra of EXTRA_SLOWING) {
    if (points.some((point) => !(nanosecondsFromStart(point) <= maxDurationMs * 1e6))) throw new Denial('too_long');
    const overspeed = joints.reduce((most, joint, index) => Math.max(most, overspeedOf(points, joint, index)), 1);
    if (overspeed <= 1 + SLACK) return points;
    points = slowed(points, overspeed * extra);
  }
  throw new Denial('velocity_limit');
}

/** Follows one joint from where it is now. Gives its top speed as a multiple of the limit, and at least 1. */
function overspeedOf(points: Waypoint[], joint: Joint, index: number): number {
  let overspeed = 1;
  let from = joint.start;
  let since = 0;
  for (const point of points) {
    const position = point.positions[index] as number;
    const to = { position, velocity: point.velocities[index], acceleration: point.accelerations[index] };
    if (!(position >= joint.min && position <= joint.max)) throw new Denial('position_limit');
    const seconds = (nanosecondsFromStart(point) - since) / 1e9;
    if (seconds > 0) {
      const curve = curveBetween(from, to, seconds);
      // A joint that is already past a limit may come back, and go no further.
      const min = Math.min(joint.min, from.position);
      const max = Math.max(joint.max, from.position);
      const room = (max - min) / 2 + SLACK;
      if (reach(curve, (min + max) / 2, room) > room) throw new Denial('overshoot');
      const top = from === joint.start ? Math.max(joint.velocity, Math.abs(from.velocity ?? 0)) : joint.velocity;
      overspeed = reach(slopeOf(curve, seconds), 0, overspeed * top) / top;
    }
    from = to;
    since = nanosecondsFromStart(point);
  }
  return overspeed;
}
