import assert from 'node:assert/strict';
import fc from 'fast-check';
import { normalizer } from '../../../dist/core/policy/normalize.js';
import { canonical } from '../../../dist/core/protocol/canonical.js';
import { MAX_ACTION_BYTES } from '../../../dist/core/protocol/packet.js';
import { struct } from '../../support/core.js';
import { compile, judge, listOf, Sample } from './support.js';

const gist = ({ reason, proposed }) => [reason, proposed === undefined ? 'nothing kept' : 'kept'];
const REFUSED = ['proposal: oversized', 'nothing kept'];

describe('the size of an action', () => {
  it('refuses a trajectory of empty points without reading one', () => {
    const points = Array(350_000).fill({});
    Object.defineProperty(points, 0, { get: () => assert.fail('a point was read') });
    assert.deepEqual(gist(judge({ schema: 'trajectory_msgs/msg/JointTrajectory' })({ points })), REFUSED);
  });

  it('counts fixed arrays and defaults, which a proposal need not spell out', () => {
    const Grid = struct('test/Grid', { cells: listOf(listOf('float64', 1000), 1000) });
    assert.deepEqual(gist(judge({ schema: Grid.name }, { shapes: [Grid] })({})), REFUSED);
    const Note = struct('test/Note', { text: 'string' });
    Note.fields[0].default = 'x'.repeat(1000);
    const Notes = struct('test/Notes', { notes: listOf(Note) });
    const decide = judge({ schema: Notes.name }, { shapes: [Notes] });
    assert.deepEqual(gist(decide({ notes: Array(2000).fill({}) })), REFUSED);
  });

  it('counts long numbers, escapes, and what a denial would log', () => {
    const decide = judge({});
    const values = [
      { singles: new Float32Array(200_000).fill(0.1) },
      { singles: new Float32Array(200_000).fill(-Infinity) },
      { text: '\u0001'.repeat(200_000) },
      { named: Object.fromEntries(Array.from({ length: 100_000 }, (_, n) => [`name${n}`, 0])) },
    ];
    for (const value of values) assert.deepEqual(gist(decide(value)), REFUSED);
  });

  it('allows the limit, and not a byte more', () => {
    const decide = judge({});
    const room = MAX_ACTION_BYTES - decide({}).grant.parameters.length;
    assert.equal(decide({ text: 'x'.repeat(room) }).grant.parameters.length, MAX_ACTION_BYTES);
    assert.deepEqual(gist(decide({ text: 'x'.repeat(room + 1) })), REFUSED);
  });

  it('is counted exactly', () => {
    const number = fc.double({ noNaN: true, min: -1e30, max: 1e30 });
    const text = fc.string({ unit: 'binary' }).filter((value) => !value.includes('\0'));
    const fields = {
      single: fc.oneof(number, fc.constant(NaN)),
      count: fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n),
      text,
      doubles: fc.array(number),
      points: fc.array(fc.record({ x: number, y: number }, { requiredKeys: [] })),
      named: fc.dictionary(text, number),
    };
    const within = (maxBytes) => normalizer(Sample, { allowNan: ['single'], maxBytes });
    const property = fc.property(fc.record(fields, { requiredKeys: [] }), (value) => {
      const bytes = Buffer.byteLength(canonical(within(Infinity)(value)));
      within(bytes)(value);
      assert.throws(() => within(bytes - 1)(value), { reason: 'proposal: oversized' });
    });
    fc.assert(property, { seed: 7, numRuns: 300 });
  });

  it('is a problem of the manifest in a fixed value', () => {
    const [problem] = compile({ safe_action: { after_ms: 1, value: { text: 'x'.repeat(1 << 20) } } }).problems;
    assert.match(problem.message, /over 1048576 bytes/);
  });

  it('bounds nesting, of a schema and of a value', () => {
    const Loop = struct('test/Loop', {});
    Loop.fields.push({ name: 'next', shape: listOf(Loop) });
    assert.match(compile({ schema: Loop.name }, { shapes: [Loop] }).problems[0].message, /nests over 64 levels/);
    const doubles = JSON.parse(`${'['.repeat(100_000)}${']'.repeat(100_000)}`);
    assert.deepEqual(gist(judge({})({ doubles })), ['schema: malformed', 'nothing kept']);
  });
});
