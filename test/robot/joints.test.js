import assert from 'node:assert/strict';
import fc from 'fast-check';
import { robotPolicies } from '../../dist/robot/index.js';
import { between, holds, near, rule } from './support.js';

const INPUTS = { state: 'joints', joints: { a: { min: -1, max: 1, velocity: 1 }, b: { min: 0, max: 3, velocity: 2 } } };
const point = (seconds, positions, velocities = [], accelerations = []) => ({
  positions,
  velocities,
  accelerations,
  effort: [],
  time_from_start: { sec: Math.floor(seconds), nanosec: Math.round((seconds - Math.floor(seconds)) * 1e9) },
});
const header = { stamp: { sec: 0, nanosec: 0 }, frame_id: '' };
const path = (names, ...points) => ({ header, joint_names: [...names], points });
const timeOf = ({ time_from_start: time }) => time.sec + time.nanosec / 1e9;
const now = (a = 0, velocity) => ({
  joints: { name: ['b', 'a'], position: Float64Array.of(1, a), velocity: velocity === undefined ? [] : [0, velocity] },
});

/** The position between two points, from the polynomial's coefficients rather than from control points. */
function interpolate(from, to, t) {
  const T = timeOf(to) - timeOf(from);
  const [[p0], [p1], [v0], [v1]] = [from.positions, to.positions, from.velocities, to.velocities];
  const [[a0], [a1]] = [from.accelerations, to.accelerations];
  if (v1 === undefined) return p0 + ((p1 - p0) * t) / T;
  const s = t / T;
  if (a1 === undefined) {
    const [dp, dv] = [p1 - p0 - v0 * T, (v1 - v0) * T];
    return p0 + v0 * t + (3 * dp - dv) * s ** 2 + (dv - 2 * dp) * s ** 3;
  }
  const [dp, dv, da] = [p1 - p0 - v0 * T - (a0 * T * T) / 2, (v1 - v0 - a0 * T) * T, (a1 - a0) * T * T];
  const higher =
    (10 * dp - 4 * dv + da / 2) * s ** 3 + (7 * dv - 15 * dp - da) * s ** 4 + (6 * dp - 3 * dv + da / 2) * s ** 5;
  return p0 + v0 * t + (a0 * t * t) / 2 + higher;
}

function extremes(points) {
  let [far, fast] = [0, 0];
  for (const [index, to] of points.slice(1).entries()) {
    const step = (timeOf(to) - timeOf(points[index])) / 400;
    const at = (n) => interpolate(points[index], to, n * step);
    for (let n = 1; n <= 400; n++) {
      far = Math.max(far, Math.abs(at(n)));
      fast = Math.max(fast, Math.abs(at(n) - at(n - 1)) / step);
    }
  }
  return { far, fast };
}

describe('builtin.joint_limits', () => {
  const limit = rule('joint_limits', INPUTS);

  it('returns the same object for a trajectory within the limits', () => {
    const values = [
      path('ab', point(1, [1, 3])),
      path('ba', point(0, [1, 0.005], [0, 0]), point(2, [3, 1], [0, 0])),
      path(''),
    ];
    for (const value of values) assert.equal(limit(value, now()), value);
  });

  it('slows all joints alike, counting the way from the present position', () => {
    const result = limit(path('ab', point(0.5, [1, 1]), point(1, [1, 2])), now(-1));
    assert.deepEqual(result, path('ab', point(2, [1, 1]), point(4, [1, 2])));
  });

  it('finds the top speed between points', () => {
    near(timeOf(limit(path('a', point(1, [1], [0])), now()).points[0]), 1.5, 1e-6);
    near(timeOf(limit(path('a', point(1, [1], [0], [0])), now()).points[0]), 1.875, 1e-6);
  });

  it('denies a spline that swings past a limit, also from the present velocity', () => {
    assert.equal(limit(path('a', point(2, [0.9], [0.9]), point(6, [0.9], [0])), now()), 'overshoot');
    assert.equal(limit(path('a', point(4, [0.9], [0])), now(0.9, 0.9)), 'overshoot');
  });

  it('lets a joint come back from beyond its limit', () => {
    const value = path('a', point(2, [0.5], [0]));
    assert.equal(limit(value, now(1.2)), value);
  });

  it('starts a stamped trajectory now', () => {
    const value = path('a', point(1, [1]));
    assert.deepEqual(limit({ ...value, header: { ...header, stamp: { sec: 5, nanosec: 0 } } }, now()), value);
  });

  it('limits the goal of FollowJointTrajectory', () => {
    const goal = { trajectory: path('a', point(0.5, [1])), path_tolerance: [] };
    assert.deepEqual(limit(goal, now()), { ...goal, trajectory: path('a', point(1, [1])) });
    assert.equal(limit({ ...goal, multi_dof_trajectory: { points: [{}] } }, now()), 'unknown_joint');
  });

  const malformed = [
    ['duplicate_joint', path('aa', point(1, [0, 0]))],
    ['ragged_points', path('ab', point(1, [0]))],
    ['ragged_points', path('', point(1, [0]))],
    ['ragged_points', path('a', point(1, [0]), point(2, [0], [0]))],
    ['ragged_points', path('a', point(1, [0], [], [0]))],
    ['time_not_increasing', path('a', point(1, [0]), point(1, [0]))],
    ['time_not_increasing', path('a', point(-0.5, [0]))],
  ];
  const unsafe = [
    ['unknown_joint', path(['constructor'], point(1, [0]))],
    ['position_limit', path('a', point(5, [1.001]))],
    ['position_limit', path('a', point(5, [Number.NaN]))],
    ['positions_missing', path('a', point(1, [], [0]))],
    ['effort_not_limited', path('a', { ...point(1, [0]), effort: [9] })],
    ['ends_moving', path('a', point(1, [0.5], [0.5]))],
    ['starts_elsewhere', path('a', point(0, [0.5]))],
    ['too_long', path('a', point(1e-9, [1]), point(1, [0]))],
    ['overshoot', path('a', point(1, [0], [1e308], [1e308]), point(9, [0], [0], [0]))],
  ];
  for (const [cause, value] of [...malformed, ...unsafe]) {
    it(`denies with ${cause}`, () => assert.equal(limit(value, now()), cause));
  }

  it('has a validator that refuses the malformed ones under any rule', () => {
    const [validator] = robotPolicies.validators;
    assert.ok(validator.claims('arm.move', 'trajectory_msgs/msg/JointTrajectory'));
    assert.ok(!validator.claims('base.velocity', 'geometry_msgs/msg/Twist'));
    for (const [cause, value] of malformed) assert.equal(validator.validate(value), cause);
    assert.equal(validator.validate(path('a', point(1, [], [0]))), undefined);
  });

  it('denies when the joint state lacks the position', () => {
    const value = path('a', point(1, [0]));
    assert.equal(limit(value, now(Number.NaN)), 'joint_state_unknown');
    assert.equal(limit(value, { joints: { name: ['b'], position: [0], velocity: [] } }), 'joint_state_unknown');
  });

  it('authorizes only what stays within the limits when sampled, and denies only what does not', () => {
    const knots = fc.array(fc.tuple(between(0.05, 1), between(-1, 1), between(-2, 2), between(-5, 5)), {
      minLength: 1,
      maxLength: 4,
    });
    const seen = new Set();
    holds(knots, fc.nat(2), between(-0.9, 0.9), between(-0.9, 0.9), (list, order, position, velocity) => {
      let time = 0;
      const points = list.map(([seconds, p, v, a], index) => {
        time += Math.round(seconds * 1000);
        return point(time / 1000, [p], order > 0 ? [index === list.length - 1 ? 0 : v] : [], order > 1 ? [a] : []);
      });
      const start = point(0, [position], [velocity], [0]);
      const value = path('a', ...points);
      const result = limit(value, now(position, velocity));
      const proposed = extremes([start, ...points]);
      seen.add(result === value ? 'allowed' : result.points ? 'slowed' : result);
      if (result !== value) assert.ok(proposed.far > 0.999 || proposed.fast > 0.99);
      if (typeof result === 'string') return;
      const { far, fast } = extremes([start, ...result.points]);
      assert.ok(far <= 1 + 1e-8 && fast <= 1 + 1e-8, `reaches ${far} at up to ${fast}`);
      assert.deepEqual(
        result.points.map((each) => each.positions),
        points.map((each) => each.positions),
      );
    });
    for (const outcome of ['allowed', 'slowed', 'overshoot']) assert.ok(seen.has(outcome), outcome);
  });
});
