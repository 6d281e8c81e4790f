import assert from 'node:assert/strict';
import { Ajv } from 'ajv';
import fc from 'fast-check';
import { robotPolicies } from '../../dist/robot/index.js';

const STATE = {
  scan: 'sensor_msgs/msg/LaserScan',
  odom: 'nav_msgs/msg/Odometry',
  joints: 'sensor_msgs/msg/JointState',
};

/** Compiles a transform as a rule would. The result gives the new value, or the cause of the denial. */
export function rule(id, given) {
  const transform = robotPolicies.transforms.find((each) => each.id === `builtin.${id}`);
  const inputs = structuredClone(given);
  const ajv = new Ajv({ useDefaults: true });
  assert.ok(ajv.validate(transform.inputs, inputs), ajv.errorsText());
  const step = transform.compile(inputs, STATE);
  return (value, { at = 0, previous, ...state } = {}) => {
    const read = (name) => (step.reads.includes(name) ? state[name] : assert.fail(`${name} is not declared`));
    const before = structuredClone(value);
    const result = causeOr(() => step.apply(value, { at, previous, state: read }));
    assert.deepEqual(structuredClone(value), before);
    return result;
  };
}

export function causeOr(attempt) {
  try {
    return attempt();
  } catch (error) {
    if (error instanceof Error) throw error;
    return error.cause;
  }
}

export const twist = (x, turn = 0, y = 0) => ({ linear: { x, y, z: 0 }, angular: { x: 0, y: 0, z: turn } });
export const length = ({ x, y, z }) => Math.hypot(x, y, z);
export const near = (a, b, slack = 1e-9) => assert.ok(Math.abs(a - b) <= slack, `${a} is not ${b}`);
export const between = (min, max) => fc.integer({ min: min * 1000, max: max * 1000 }).map((n) => n / 1000);
export const holds = (...property) => fc.assert(fc.property(...property), { seed: 5, numRuns: 300 });

/** A scan whose range at each bearing is `rangeAt(bearing)`. */
export function scanOf(rangeAt, { from = -Math.PI, span = 2 * Math.PI, rays = 360 } = {}) {
  const step = span / rays;
  const ranges = Float32Array.from({ length: rays }, (_, ray) => rangeAt(from + ray * step));
  return {
    angle_min: from,
    angle_max: from + span - step,
    angle_increment: step,
    range_min: 0.1,
    range_max: 10,
    ranges,
  };
}

/** The ranges of an endless wall whose nearest point lies at `bearing`. */
export const wall =
  (distance, bearing = 0) =>
  (angle) =>
    Math.cos(angle - bearing) > 0 ? distance / Math.cos(angle - bearing) : Infinity;
