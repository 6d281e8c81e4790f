import assert from 'node:assert/strict';
import fc from 'fast-check';
import { between, holds, length, near, rule, twist } from './support.js';

const twists = (number) => {
  const vector = fc.record({ x: number, y: number, z: number });
  return fc.record({ linear: vector, angular: vector });
};
const components = ({ linear, angular }) => [linear, angular].flatMap(({ x, y, z }) => [x, y, z]);
const dot = (a, b) => a.x * b.x + a.y * b.y + a.z * b.z;

describe('builtin.velocity_limits', () => {
  const limit = rule('velocity_limits', { linear: 0.5, angular: 1 });

  it('returns the same object within the limits', () => {
    const value = twist(0.5, -1);
    assert.equal(limit(value), value);
  });

  it('lands exactly on the limit that binds, on the same arc', () => {
    assert.deepEqual(limit(twist(2, 1)), twist(0.5, 0.25));
    assert.deepEqual(limit(twist(-0.4, 4)), twist(-0.1, 1));
    assert.deepEqual(limit(twist(3, 0, 4)), twist(0.3, 0, 0.4));
  });

  it('takes a limit of zero, and denies what is not finite', () => {
    assert.deepEqual(rule('velocity_limits', { linear: 0, angular: 1 })(twist(-1, 1)), twist(0));
    for (const bad of [Number.NaN, Infinity]) assert.equal(limit(twist(0, bad)), 'not_finite');
  });

  it('never exceeds a limit, even by rounding, and scales every component alike', () => {
    const any = fc.oneof(between(-5, 5), fc.double({ min: -1e300, max: 1e300, noNaN: true }));
    holds(twists(any), (value) => {
      const result = limit(value);
      assert.ok(length(result.linear) <= 0.5 && length(result.angular) <= 1);
      const factor = Math.min(1, 0.5 / length(value.linear), 1 / length(value.angular));
      for (const [i, given] of components(value).entries()) near(components(result)[i], given * factor);
      assert.equal(limit(result), result);
    });
  });
});

describe('builtin.acceleration_limits', () => {
  const limit = rule('acceleration_limits', { linear: 1, angular: 2 });
  const following = (ms, value, stopped = false) => ({ at: 1000 + ms, previous: { value, at: 1000, stopped } });

  it('speeds up along the proposed arc, in the same time at any rate', () => {
    for (const period of [1, 50]) {
      let value = twist(0);
      for (let ms = period; ms <= 500; ms += period) {
        value = limit(twist(0.5, 0.25), following(period, value));
        near(value.linear.x, ms / 1000);
        near(value.angular.z, ms / 2000);
      }
    }
  });

  it('gives one step at the start and after a pause, and none when the clock went back', () => {
    near(limit(twist(0.5)).linear.x, 0.1);
    near(limit(twist(0.5), following(60_000, twist(0), true)).linear.x, 0.1);
    near(limit(twist(0.5), following(-500, twist(0.2))).linear.x, 0.2);
  });

  it('never delays braking, and starts a reversal from rest', () => {
    for (const value of [twist(0), twist(0.1, 0.2), twist(0.5, 1)]) {
      assert.equal(limit(value, following(0, twist(0.5, 1))), value);
    }
    near(limit(twist(-0.5), following(50, twist(0.5))).linear.x, -0.05);
  });

  it('steers into a new arc without braking', () => {
    assert.deepEqual(limit(twist(0.5, 1), following(50, twist(0.5))), twist(0.5, 0.1));
  });

  it('keeps each direction, never adds speed to the proposal, and gains no more than the limit', () => {
    holds(twists(between(-2, 2)), twists(between(-2, 2)), fc.nat(300), (last, wanted, ms) => {
      const result = limit(wanted, following(ms, last));
      for (const [part, most] of Object.entries({ linear: 1, angular: 2 })) {
        const speed = length(result[part]);
        near(dot(result[part], wanted[part]), speed * length(wanted[part]));
        assert.ok(speed <= length(wanted[part]) + 1e-9);
        const had = speed && Math.max(0, dot(last[part], result[part]) / speed);
        assert.ok(speed - had <= (most * Math.min(ms, 100)) / 1000 + 1e-9);
      }
    });
  });
});
