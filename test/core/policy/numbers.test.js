import assert from 'node:assert/strict';
import fc from 'fast-check';
import { scanOf, twist } from '../../robot/support.js';
import { ALLOW, condition, judge, sample } from './support.js';

const OPERATORS = {
  '<': (a, b) => a < b,
  '<=': (a, b) => a <= b,
  '>': (a, b) => a > b,
  '>=': (a, b) => a >= b,
  '==': (a, b) => a === b,
  '!=': (a, b) => a !== b,
};

describe('a NaN in a condition', () => {
  const s = sample({
    single: NaN,
    double: NaN,
    singles: Float32Array.of(2, NaN, 0.1),
    doubles: Float64Array.of(2, NaN, 0.1),
    point: { x: 1, y: NaN },
    points: [{ x: NaN, y: 1 }],
    named: { a: NaN, b: 1 },
  });
  const functions = [{ name: 'is_low', parameters: ['double'], returns: 'bool', call: (x) => x < 1 }];
  const written = (when) => when.replaceAll('S.', 'state.s.');

  const DENYING = [
    ...Object.keys(OPERATORS).flatMap((op) => [`S.double ${op} 0.5`, `0.5 ${op} S.single`]),
    '!(S.double < 0.5)',
    'S.double < 1',
    'S.double != S.double',
    '-S.double > 0.0',
    '(S.double + 1.0) * 0.0 > 1.0',
    'action.double / action.double > 1.0',
    'double("nan") > 1.0',
    'S.double in [1.0, 2.0]',
    'S.double in []',
    '!(3.0 in S.singles)',
    'S.doubles == S.doubles',
    '[[S.double]] != [[1.0]]',
    '{"a": S.double} == {"a": 1.0}',
    'S.named == {"a": 1.0}',
    'S.point in S.points',
    'dyn(S.double) == 1',
    'dyn(state.s).double < 1.0',
    'state.s["dou" + "ble"] < 1.0',
    'S.named["a"] < 1.0',
    'S.double < 0.5 || true',
    'S.double < 0.5 && false',
    '(S.double < 0.5 ? 1 : 2) == 1',
    '(true ? S.double : 1.0) < 0.5',
    'S.singles.exists(r, r < 0.5)',
    'S.singles.all(r, r > 0.5)',
    'S.singles.exists_one(r, r < 0.5)',
    'size(S.doubles.filter(r, r < 0.5)) > 0',
    'S.doubles.map(r, r * 2.0)[1] > 0.0',
    'S.points.exists(p, p.x > 0.0) || true',
    'S.named.exists(k, S.named[k] == 1.0)',
    'cel.bind(d, S.double, d < 0.5)',
    'cel.bind(action, S.double, action < 0.5)',
    'int(S.double) > 0 || true',
    'uint(S.double) > 0u && false',
    'string(S.double) == "1"',
    'is_low(S.double)',
    'in_polygon(S.double, 0.0, [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]]) || true',
    '[true][dyn(S.double)] || true',
  ];
  for (const when of DENYING) {
    it(`denies in ${when}`, () =>
      assert.equal(condition(written(when), { functions })({}, { s }), 'policy: not_finite'));
  }

  it("denies whatever the rule's verdict", () => {
    for (const verdict of ['allow', 'deny', 'require_approval', 'replace']) {
      const rule = { id: 'near', when: 'state.s.double < 0.5', verdict, ...(verdict === 'replace' && { value: {} }) };
      const ruling = judge({ rules: [rule, ALLOW] })({}, { s });
      assert.deepEqual([ruling.verdict, ruling.rule], ['deny', 'near']);
    }
  });

  const ANSWERED = {
    'S.point.x == 1.0': true,
    'S.singles[0] < 1.0': false,
    'size(S.singles) == 3': true,
    'S.singles != []': true,
    '"a" in S.named && S.named.b == 1.0': true,
    'has(state.s.double)': true,
    'false && S.double < 0.5': false,
    'is_nan(S.double) && is_nan(S.single + 1.0) && !is_nan(S.point.x)': true,
    'is_nan(S.double) || S.double < 0.5': true,
    'S.singles.exists(r, !is_nan(r) && r < 0.5)': true,
    'S.doubles.filter(r, !is_nan(r)) == [2.0, 0.1]': true,
  };
  for (const [when, answer] of Object.entries(ANSWERED)) {
    it(`denies nothing in ${when}`, () => assert.equal(condition(written(when))({}, { s }), answer));
  }

  it('leaves no trace in the next decision', () => {
    const near = condition('state.s.double < 0.5');
    const answers = [NaN, 1, 0].map((double) => near({}, { s: sample({ double }) }));
    assert.deepEqual(answers, ['policy: not_finite', false, true]);
  });

  it('takes an infinite range for a number, and leaves single unknown rays to nearest_range', () => {
    const state = { scan: 'sensor_msgs/msg/LaserScan' };
    const near = condition('state.scan.ranges.exists(r, r < 0.5)', { state });
    assert.equal(near({}, { scan: scanOf(() => Infinity) }), false);
    assert.equal(near({}, { scan: scanOf(() => -Infinity) }), true);
    const scan = scanOf(() => 3);
    scan.ranges[5] = NaN;
    assert.equal(near({}, { scan }), 'policy: not_finite');
    assert.equal(condition('nearest_range(state.scan, -3.0, 3.0) < 0.5', { state })({}, { scan }), false);
  });

  it("cannot swallow a function's denial, and denies only in the function that needs the field", () => {
    const answer = (when) => condition(when, { state: { v: 'geometry_msgs/msg/Twist' } })({}, { v: twist(NaN, 1) });
    assert.equal(answer('speed(state.v) > 1.0 && false'), 'policy: not_finite');
    assert.equal(answer('[1, 2].all(n, n == 2 || speed(state.v) < 1.0)'), 'policy: not_finite');
    assert.equal(answer('turn_rate(state.v) > 0.5'), true);
  });
});

describe('a float32 in a condition', () => {
  const spell = (number) => number.toExponential();
  const magnitudes = fc.oneof(
    fc.double({ min: 1e-37, max: 1e38, noNaN: true }),
    fc.integer({ min: 1, max: 1e9 }).map((digits) => digits / 1e5),
  );
  const literals = fc.tuple(magnitudes, fc.constantFrom(1, -1)).map(([magnitude, sign]) => magnitude * sign);

  const FORMS = [
    'action.single OP L',
    'state.s.single OP L',
    'state.s["point"].x OP L',
    'action.singles[0] OP L',
    'action.named.a OP L',
    '-(L) OP -action.single',
    'state.s.singles.all(v, v OP L)',
    'action.points.map(p, p.x).exists(v, v OP L)',
    '(action.singles + state.s.singles).filter(v, true)[1] OP L',
    '[action.single, action.point.x].all(v, v OP L)',
    '[L].all(limit, action.single OP limit)',
    'cel.bind(limit, L, cel.bind(v, action.single, v OP limit))',
    '(true ? action.single : action.point.x) OP L',
    'action.single OP action.double',
  ];
  for (const form of FORMS) {
    it(`meets the number that its author wrote in ${form}`, () => {
      const cases = [literals, fc.constantFrom(...Object.keys(OPERATORS)), fc.constantFrom(1, 1, 1 + 2e-7, 1 - 2e-7)];
      const property = fc.property(...cases, (literal, op, factor) => {
        const x = Math.fround(literal * factor);
        const value = {
          single: x,
          double: literal,
          singles: [x],
          point: { x, y: 0 },
          points: [{ x }],
          named: { a: x },
        };
        const s = sample({ ...value, singles: Float32Array.of(x) });
        const holds = condition(form.replace('OP', op).replace('L', spell(literal)));
        assert.equal(holds(value, { s }), OPERATORS[op](x, Math.fround(literal)));
      });
      fc.assert(property, { seed: 4, numRuns: 40 });
    });
  }

  const TRUE_OF = {
    'action.single in [0.5, 0.123456789]': { single: 0.123456789 },
    '0.123456789 in action.singles': { singles: [0.123456789] },
    'action.singles == [0.1, 3.14159265358979]': { singles: [0.1, Math.PI] },
    'action.single >= 16777217': { single: 16777217 },
    'action.single <= 3.14159265358979 / 2.0': { single: Math.PI / 2 },
    'action.single * 2.0 >= 1.4 && action.single - 0.7 == 0.0': { single: 0.7 },
    'int(action.single * 10.0) == 7 && string(action.single) == "0.7"': { single: 0.7 },
    'action.single < 1e-50 && action.single < 1e300': { single: 0 },
    'action.double > 0.7 && action.doubles[0] != 0.7': { double: 0.7 + 1e-12, doubles: [0.7 + 1e-12] },
  };
  for (const [when, value] of Object.entries(TRUE_OF)) it(when, () => assert.equal(condition(when)(value), true));

  it('is above any literal when it is infinite', () => {
    assert.equal(condition('state.s.single > 1e300')({}, { s: sample({ single: Infinity }) }), true);
  });

  it('keeps its value through a function', () => {
    const at = condition('nearest_range(state.scan, -1.0, 1.0) == 0.7', {
      state: { scan: 'sensor_msgs/msg/LaserScan' },
    });
    assert.equal(at({}, { scan: scanOf(() => Math.fround(0.7)) }), true);
  });

  it('still is the same float32', () => {
    const seen = [];
    const functions = [{ name: 'note', parameters: ['double'], returns: 'bool', call: (x) => seen.push(x) > 0 }];
    const note = condition('note(state.s.single)', { functions });
    const property = fc.property(fc.float({ noNaN: true }), (single) => {
      note({}, { s: sample({ single }) });
      assert.equal(Math.fround(seen.pop()), single);
    });
    fc.assert(property, { seed: 5, numRuns: 2000 });
  });
});
