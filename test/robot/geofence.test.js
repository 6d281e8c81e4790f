import assert from 'node:assert/strict';
import fc from 'fast-check';
import { between, holds, near, rule, twist } from './support.js';

// A 4 m square with a slot 0.1 m wide cut into it from the top.
const xs = [0, 4, 4, 2.05, 2.05, 1.95, 1.95, 0];
const ys = [0, 0, 4, 4, 2, 2, 4, 4];
const polygon = xs.map((x, corner) => [x, ys[corner]]);
const isInside = (x, y) => x > 0 && x < 4 && y > 0 && y < 4 && !(Math.abs(x - 2) <= 0.05 && y >= 2);

const fenceWith = (more) => rule('geofence', { pose: 'odom', frame: 'map', polygon, margin: 0.2, ...more });
const poseAt = (x, y, yaw) => ({
  position: { x, y, z: 0 },
  orientation: { x: 0, y: 0, z: Math.sin(yaw / 2), w: Math.cos(yaw / 2) },
});
const header = { frame_id: 'map' };
const at = (x, y, yaw = 0) => ({ odom: { header, pose: { pose: poseAt(x, y, yaw) } } });

describe('builtin.geofence', () => {
  const fence = fenceWith();
  const forward = twist(0.5);

  it('passes, slows, then denies as an edge nears', () => {
    assert.equal(fence(forward, at(1, 1)), forward);
    near(fence(forward, at(3.5, 1)).linear.x, 0.3);
    assert.equal(fence(forward, at(3.8, 1)), 'at_fence');
  });

  it('takes a PoseStamped, and a closed ring wound the other way', () => {
    const ring = fenceWith({ polygon: [...polygon, polygon[0]].reverse() });
    near(ring(forward, { odom: { header, pose: poseAt(3.5, 1, 0) } }).linear.x, 0.3);
  });

  it('follows heading and sideways motion', () => {
    assert.equal(fence(forward, at(1, 0.1, -Math.PI / 2)), 'at_fence');
    assert.equal(fence(twist(0, 0, -0.5), at(1, 0.1)), 'at_fence');
    assert.equal(fence(forward, at(1, 0.1)), forward);
  });

  it('does not jump a narrow slot', () => {
    assert.equal(fence(twist(5), at(1.8, 3)), 'at_fence');
  });

  it('lets the robot turn and return from the margin, the edge and outside, and go no further', () => {
    for (const x of [3.9, 4, 5]) {
      for (const value of [twist(-0.5), twist(0, 1)]) assert.equal(fence(value, at(x, 1)), value);
      assert.equal(fence(forward, at(x, 1)), x < 4 ? 'at_fence' : 'outside_fence');
    }
    assert.equal(fence(forward, at(5, 1, Math.PI / 2 + 0.1)), 'outside_fence');
  });

  it('denies on a pose that it cannot use', () => {
    assert.equal(fence(forward, at(Number.NaN, 1)), 'pose_malformed');
    const pose = { ...poseAt(1, 1, 0), orientation: { x: 0, y: 0, z: 0, w: 0 } };
    assert.equal(fence(forward, { odom: { header, pose } }), 'pose_malformed');
    assert.equal(fence(forward, { odom: { ...at(1, 1).odom, header: { frame_id: 'odom' } } }), 'wrong_frame');
  });

  it('refuses inputs that cannot work', () => {
    assert.throws(() => fenceWith({ pose: 'scan' }), /nav_msgs\/msg\/Odometry or/);
    assert.throws(() => fenceWith({ polygon: xs.map((x) => [x, x]) }), /no area/);
  });

  it('keeps a robot inside whatever it is told', () => {
    const commands = fc.array(fc.tuple(between(-1, 1), between(-1, 1), between(-1, 1)), { minLength: 5, maxLength: 8 });
    holds(commands, (list) => {
      let [x, y, yaw] = [1, 3, 0];
      for (const command of list.flatMap((each) => Array(30).fill(each))) {
        const result = fence(twist(...command), at(x, y, yaw));
        if (typeof result === 'string') continue;
        const { linear, angular } = result;
        yaw += angular.z * 0.05;
        x += (linear.x * Math.cos(yaw) - linear.y * Math.sin(yaw)) * 0.1;
        y += (linear.x * Math.sin(yaw) + linear.y * Math.cos(yaw)) * 0.1;
        yaw += angular.z * 0.05;
        assert.ok(isInside(x, y), `left the fence at ${x}, ${y}`);
      }
    });
  });
});
