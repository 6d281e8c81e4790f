import assert from 'node:assert/strict';
import fc from 'fast-check';
import { between, holds, length, rule, scanOf, twist, wall } from './support.js';

const INPUTS = { scan: 'scan', radius: 0.3, stop: 0.3, slow: 1, slow_speed: 0.2 };
const zonesWith = (more) => rule('scan_zones', { ...INPUTS, ...more });
const open = () => Infinity;
const ahead = (range, half) => (angle) => (Math.cos(angle) > Math.cos(half) ? range : Infinity);

describe('builtin.scan_zones', () => {
  const zones = zonesWith();
  const forward = twist(0.5, 0.5);
  const passes = (value, scan, apply = zones) => assert.equal(apply(value, { scan }), value);

  it('passes, slows on the same arc, then denies as a wall nears', () => {
    passes(forward, scanOf(open));
    passes(forward, scanOf(wall(1.31)));
    assert.deepEqual(zones(forward, { scan: scanOf(wall(1.29)) }), twist(0.2, 0.2));
    assert.deepEqual(zones(forward, { scan: scanOf(wall(0.61)) }), twist(0.2, 0.2));
    assert.equal(zones(forward, { scan: scanOf(wall(0.59)) }), 'too_close');
  });

  it('lets the robot back away or turn, however close the wall', () => {
    for (const scan of [scanOf(wall(0.5)), scanOf(wall(0.05)), scanOf(ahead(-Infinity, 1))]) {
      assert.equal(zones(forward, { scan }), 'too_close');
      passes(twist(-0.5), scan);
      passes(twist(0, 1), scan);
    }
  });

  it('drives along a corridor, but not sideways into its wall', () => {
    const scan = scanOf((angle) => 0.35 / Math.abs(Math.sin(angle)));
    passes(twist(0.5), scan);
    assert.equal(zones(twist(0, 0, 0.1), { scan }), 'too_close');
  });

  it('overlooks scattered unknown rays, but not an obstacle among them', () => {
    const speckled = (rangeAt) => {
      const scan = scanOf(rangeAt);
      return { ...scan, ranges: scan.ranges.map((range, ray) => [range, Number.NaN, 0, -1][ray % 4]) };
    };
    passes(forward, speckled(open));
    assert.equal(zones(forward, { scan: speckled(wall(0.5)) }), 'too_close');
  });

  it('does not drive into a wide run of unknown rays, also across the seam', () => {
    for (const from of [-Math.PI, 0]) {
      const scan = scanOf(ahead(Number.NaN, 0.15), { from });
      assert.equal(zonesWith({ blind_speed: 0.1 })(forward, { scan }), 'scan_unknown');
      passes(twist(-0.5), scan);
    }
  });

  it('reads zero as clear only when told to', () => {
    assert.equal(zones(forward, { scan: scanOf(ahead(0, 1)) }), 'scan_unknown');
    passes(forward, scanOf(ahead(0, 1)), zonesWith({ zero_is_clear: true }));
  });

  it('trusts a clear ray only as far as range_max', () => {
    assert.deepEqual(zones(forward, { scan: { ...scanOf(open), range_max: 1 } }), twist(0.2, 0.2));
    passes(forward, { ...scanOf(open), range_max: Infinity });
  });

  it('denies even a turn on a scan that says nothing', () => {
    assert.equal(zones(twist(0, 1), { scan: scanOf(() => Number.NaN) }), 'scan_unknown');
    const faults = [
      { ranges: [] },
      { ranges: [5, 5, 5] },
      { angle_increment: 0 },
      { angle_increment: -Math.PI / 180 },
      { angle_min: Number.NaN },
      { angle_min: -180, angle_max: 179, angle_increment: 1 },
      { range_max: 0 },
      { range_min: Number.NaN },
    ];
    for (const fault of faults)
      assert.equal(zones(twist(0, 1), { scan: { ...scanOf(open), ...fault } }), 'scan_malformed');
  });

  it('moves where the lidar does not look only at blind_speed', () => {
    const scan = scanOf(open, { from: -Math.PI / 2, span: Math.PI });
    passes(forward, scan);
    assert.equal(zones(twist(-0.5), { scan }), 'not_covered');
    assert.equal(zones(twist(0, 0, 0.5), { scan }), 'not_covered');
    assert.deepEqual(zonesWith({ blind_speed: 0.1 })(twist(-0.5), { scan }), twist(-0.1));
  });

  it('turns the covered sector with the mount', () => {
    const scan = scanOf(open, { from: 0, span: Math.PI });
    passes(forward, scan, zonesWith({ mount: { yaw: -Math.PI / 2 } }));
    passes(twist(-0.5), scan, zonesWith({ mount: { yaw: -Math.PI / 2, upside_down: true } }));
    assert.equal(zonesWith({ mount: { yaw: Math.PI / 2 } })(forward, { scan }), 'not_covered');
  });

  it('refuses inputs that cannot work', () => {
    assert.throws(() => zonesWith({ scan: 'odom' }), /"odom" must be an entry under state with the schema sensor_msgs/);
    assert.throws(() => zonesWith({ slow: 0.1 }), /slow must be at least stop/);
  });

  it('agrees with the geometry of a wall for any mount, sweep and direction of travel', () => {
    const angle = between(-3, 3);
    const mounts = fc.record({ x: between(-0.2, 0.2), y: between(-0.2, 0.2), yaw: angle, upside_down: fc.boolean() });
    holds(mounts, fc.boolean(), between(0.35, 2), angle, angle, (mount, reversed, distance, bearing, offset) => {
      const fromLidar = wall(distance - mount.x * Math.cos(bearing) - mount.y * Math.sin(bearing), bearing);
      const sweep = { rays: 2000, span: (reversed ? -2 : 2) * Math.PI };
      const scan = scanOf((ray) => fromLidar(mount.yaw + (mount.upside_down ? -ray : ray)), sweep);
      const value = twist(0.5 * Math.cos(bearing + offset), 0, 0.5 * Math.sin(bearing + offset));
      const room = Math.cos(offset) > 0 ? (distance - 0.3) / Math.cos(offset) : Infinity;
      fc.pre(Math.abs(room - 0.3) > 0.02 && Math.abs(room - 1) > 0.05);
      const result = zonesWith({ mount })(value, { scan });
      if (room < 0.3) assert.equal(result, 'too_close');
      else assert.equal(length(result.linear).toFixed(6), room < 1 ? '0.200000' : '0.500000');
    });
  });
});
