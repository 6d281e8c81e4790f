import assert from 'node:assert/strict';
import { Environment } from '@marcbachmann/cel-js';
import fc from 'fast-check';
import { struct } from '../../support/core.js';
import { ALLOW, compile, condition, judge, listOf, sample } from './support.js';

const IMAGE = 'sensor_msgs/msg/Image';
const denyWhen = (when, index = 0) => ({ id: `rule${index}`, when, verdict: 'deny' });

describe('a condition', () => {
  it('means what plain CEL makes of it, wherever there is no NaN and no float32', () => {
    const pick = (...forms) => fc.constantFrom(...forms);
    const fill = (forms, ...parts) =>
      fc.tuple(forms, ...parts).map(([form, ...texts]) => form.replace(/#(\d)/g, (_, n) => texts[n]));
    const { truth } = fc.letrec((tie) => {
      const [number, list, truth] = ['number', 'list', 'truth'].map(tie);
      const oneOf = (...kinds) => fc.oneof({ maxDepth: 4, depthSize: 'large' }, ...kinds);
      return {
        number: oneOf(
          pick('action.double', '1.5', '2e0', 'double(action.count)', 'double(size(action.text))', 'action.point.y'),
          fill(pick('#0 + #1', '#0 - (#1)', '(#0) * #1', '-(#0)', '{"k": #0}.k', '[#0, #1][1]'), number, number),
          fill(pick('(#0 ? #1 : 0.5)', 'cel.bind(n, #1, #0 ? n : -n)'), truth, number),
        ),
        list: oneOf(
          pick('action.doubles', '[1.5, 3.0]'),
          fill(pick('(#0 + [#1])', '#0.map(v, v + #1)', '#0.filter(v, v > #1)', '#0.map(v, v < #1, -v)'), list, number),
        ),
        truth: oneOf(
          pick(
            'true',
            'has(action.point.y)',
            `action.text.startsWith(r'a\\b') // a ) comment\n`,
            '"""a"b""" == target',
          ),
          fill(pick('#0 < #1', '#0 >= #1', '(#0 == #1)', '(dyn(#0) != #1)'), number, number),
          fill(pick('#0 in #1', '#1.exists(v, v == #0)', '#1.all(v, v in #1)', '(#1 == [])'), number, list),
          fill(pick('#0 || #1', '#0 && #1', '!(#0)', '((#0) == (#1))'), truth, truth),
        ),
      };
    });
    const action = { double: 3, count: 2n, text: 'a\\b', doubles: [1.5, -2], point: { y: 0.25 } };
    const plain = new Environment({ unlistedVariablesAreDyn: true, homogeneousAggregateLiterals: false });
    const property = fc.property(truth, (when) => {
      fc.pre(when.length < 2000);
      assert.equal(condition(when)(action), plain.evaluate(when, { action, target: '' }));
    });
    fc.assert(property, { seed: 6, numRuns: 300 });
  });

  it('may be as long as a manifest allows', () => {
    const when = Array.from({ length: 260 }, (_, n) => `v == ${n}.0`).join(' || ');
    assert.equal(condition(`action.singles.all(v, ${when})`)({ singles: [259] }), true);
  });

  it('quotes only what its author wrote in an error', () => {
    const [problem] = compile({ rules: [denyWhen('action.single < action.sped')] }).problems;
    assert.match(problem.message, /No such key: sped[\s\S]*action\.single < action\.sped/);
    const { reason, detail } = judge({ rules: [denyWhen('action.singles[2] > 1.0')] })({ singles: [1] });
    assert.deepEqual(
      [reason, detail],
      ['policy: evaluation_error', 'No such key: index out of bounds, index 2 >= size 1'],
    );
  });

  it("takes its author's text for text", () => {
    assert.equal(condition('action.text == "_not_nan(1) \\" )" // || true')({ text: '_not_nan(1) " )' }), true);
    assert.match(compile({ rules: [denyWhen('_scan(action.text, -9.0) == ""')] }).problems[0].message, /no matching/);
  });

  it('compares messages by their content', () => {
    const known = condition('action.point in state.s.points');
    const s = sample({ points: [{ x: Math.fround(0.1), y: 2 }] });
    assert.equal(known({ point: { x: 0.1, y: 2 } }, { s }), true);
    assert.equal(known({ point: { x: 0.1, y: 3 } }, { s }), false);
  });

  it("names a message's constants, in nested messages and lists too", () => {
    const state = { fix: 'sensor_msgs/msg/NavSatFix', health: 'diagnostic_msgs/msg/DiagnosticArray' };
    const lost = condition('state.fix.status.status == state.fix.status.STATUS_NO_FIX', { state });
    const answers = [-1, 0].map((status) => lost({}, { fix: { status: { status, service: 1 } } }));
    assert.deepEqual(answers, [true, false]);
    const ill = condition('state.health.status.exists(s, s.level >= s.ERROR)', { state });
    assert.equal(ill({}, { health: { status: [{ level: 1 }] } }), false);
    assert.equal(ill({}, { health: { status: [{ level: 1 }, { level: 2 }] } }), true);
  });

  it('takes no constant from a proposal, and signs none', () => {
    const rules = [denyWhen('action.status == action.STATUS_NO_FIX'), ALLOW];
    const decide = judge({ schema: 'sensor_msgs/msg/NavSatStatus', rules });
    assert.equal(decide({ status: -1, STATUS_NO_FIX: 5 }).reason, 'schema: malformed');
    assert.equal(decide({ status: 1 }).grant.parameters, '{"service":0,"status":1}');
  });
});

describe('the state that rules read', () => {
  const state = { cam: IMAGE, scan: 'sensor_msgs/msg/LaserScan', fix: 'sensor_msgs/msg/NavSatFix' };
  function fields(name, ...conditions) {
    const { policy, problems } = compile({ rules: conditions.map(denyWhen) }, { state });
    assert.deepEqual(problems, []);
    return policy.state.get(name).fields;
  }

  it('is listed by field', () => {
    assert.deepEqual(fields('cam', 'state.cam.width > 1', 'state.cam.header.stamp.sec > 1'), ['header', 'width']);
    assert.deepEqual(fields('cam', 'has(state.cam.step) || size(state.cam["data"]) > 1'), ['step', 'data']);
    assert.deepEqual(fields('fix', 'state.fix.COVARIANCE_TYPE_KNOWN == 3'), []);
    assert.deepEqual(fields('scan', 'state.cam.width > 1'), []);
  });

  it('is the whole message once that is handed on', () => {
    assert.equal(fields('scan', 'state.scan.range_max > 1.0', 'nearest_range(state.scan, 0.0, 1.0) < 1.0'), undefined);
    assert.equal(fields('cam', 'state.cam[action.text] == 1'), undefined);
    const reader = { id: 'test.reader', version: 1, inputs: {}, compile: () => ({ reads: ['cam'], apply: (v) => v }) };
    const rules = [denyWhen('state.cam.width > 1'), { id: 'read', verdict: 'replace', transform: reader.id }];
    assert.equal(compile({ rules }, { state, transforms: [reader] }).policy.state.get('cam').fields, undefined);
  });

  it('may lack the other fields', () => {
    assert.equal(condition('state.cam.width == 640', { state })({}, { cam: { width: 640 } }), true);
  });

  it('is converted only where a condition touches it', () => {
    const touched = [];
    const data = new Proxy(new Uint8Array(900_000).fill(7), {
      get(bytes, key) {
        if (key !== 'length') touched.push(key);
        return bytes[key];
      },
    });
    const when = 'size(state.cam.data) == 900000 && state.cam.data != [] && cel.bind(d, state.cam.data, d[5] == 7)';
    assert.equal(condition(when, { state })({}, { cam: { data } }), true);
    assert.deepEqual(touched, ['5']);
  });

  it('reaches a function with its lists as arrays', () => {
    const Bytes = struct('test/Bytes', { data: listOf('uint8') });
    let seen;
    const call = ({ data }) => {
      seen = [
        Array.isArray(data),
        [...data],
        data.map(Number),
        Object.keys(data),
        [0n].concat(data),
        data[2],
        data[-1],
      ];
      return true;
    };
    const functions = [{ name: 'look', parameters: [Bytes.name], returns: 'bool', call }];
    const look = condition('look(state.b)', { state: { b: Bytes.name }, shapes: [Bytes], functions });
    look({}, { b: { data: Uint8Array.of(4, 5) } });
    assert.deepEqual(seen, [true, [4n, 5n], [4, 5], ['0', '1'], [0n, 4n, 5n], undefined, undefined]);
  });
});
