import assert from 'node:assert/strict';
import { robotPolicies } from '../../dist/robot/index.js';
import { causeOr, near, scanOf, twist, wall } from './support.js';

const call = (name, ...values) =>
  causeOr(() => robotPolicies.functions.find((each) => each.name === name).call(...values));

describe('robot functions for conditions', () => {
  it('speed and turn_rate have no sign, and no answer for NaN', () => {
    assert.equal(call('speed', twist(-3, -2, 4)), 5);
    assert.equal(call('turn_rate', twist(-3, -2, 4)), 2);
    assert.equal(call('speed', twist(Number.NaN)), 'not_finite');
  });

  it('nearest_range looks only in the sector, across the seam too', () => {
    const scan = scanOf(wall(2, Math.PI));
    near(call('nearest_range', scan, 3, 3.3), 2);
    assert.equal(call('nearest_range', scan, -0.5, 0.5), scan.range_max);
    assert.equal(
      call(
        'nearest_range',
        scanOf(() => -Infinity),
        -0.5,
        0.5,
      ),
      0,
    );
  });

  it('nearest_range has no answer for a sector that is not seen', () => {
    assert.equal(call('nearest_range', scanOf(wall(2), { from: -1, span: 2 }), 0.5, 1.5), 'not_covered');
    const scan = scanOf((angle) => (Math.abs(angle) < 0.05 || Math.abs(angle - 2) < 0.3 ? Number.NaN : 3));
    assert.equal(call('nearest_range', scan, -0.5, 0.5), 3);
    assert.equal(call('nearest_range', scan, -0.01, 0.01), 'scan_unknown');
    assert.equal(call('nearest_range', scan, 1, 2), 'scan_unknown');
    assert.equal(call('nearest_range', scan, 0.5, -0.5), 'sector_malformed');
  });

  it('in_polygon has no answer for NaN, so a keep-out rule cannot be slipped past', () => {
    const triangle = [
      [0, 0],
      [2, 0],
      [0, 2],
    ];
    assert.equal(call('in_polygon', 0.5, 0.5, triangle), true);
    assert.equal(call('in_polygon', 1.5, 1.5, triangle), false);
    assert.equal(call('in_polygon', Number.NaN, 0.5, triangle), 'not_finite');
    assert.equal(call('in_polygon', 0.5, 0.5, [...triangle, [1]]), 'polygon_malformed');
  });
});
