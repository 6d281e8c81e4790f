import assert from 'node:assert/strict';
import fc from 'fast-check';
import { normalizer } from '../../../dist/core/policy/normalize.js';
import { canonical } from '../../../dist/core/protocol/canonical.js';
import { fromLossless, toLossless } from '../../../dist/core/protocol/lossless.js';
import { World } from '../../support/core.js';

const shapes = {
  wide: { type: 'int64' },
  byte: { type: 'uint8' },
  single: { type: 'float32' },
  double: { type: 'float64' },
  text: { type: 'string', max: 8 },
  blob: { type: 'list', of: { type: 'uint8' } },
  pair: { type: 'list', of: { type: 'bool' }, length: 2 },
  names: { type: 'map', of: { type: 'string' } },
};
const normalize = normalizer({
  type: 'struct',
  name: 'All',
  fields: Object.entries(shapes).map(([name, shape]) => ({ name, shape })),
});

describe('normalize', () => {
  it('fills what is left out', () => {
    assert.deepEqual(normalize({}), {
      wide: '0',
      byte: 0,
      single: 0,
      double: 0,
      text: '',
      blob: [],
      pair: [false, false],
      names: {},
    });
  });

  it('gives the value that the target will really get', () => {
    const value = normalize({
      wide: -(2n ** 63n),
      single: 0.1,
      double: -0,
      text: 'größe',
      blob: Uint8Array.of(0, 255),
    });
    assert.deepEqual(
      [value.wide, value.single, value.text, value.blob],
      ['-9223372036854775808', Math.fround(0.1), 'größe', [0, 255]],
    );
    assert.ok(Object.is(value.double, 0));
  });

  it('refuses what does not fit, and says where', () => {
    const refusals = [
      [{ wide: 2 ** 60 }, /wide may have been rounded; write all its digits, in quotes/],
      [{ wide: `${2n ** 63n}` }, /wide is not a whole number/],
      [{ byte: 256 }, /byte is not a whole number from 0 to 255/],
      [{ double: '1' }, /double is not a number/],
      [{ text: 'ääääa' }, /longer than 8 bytes/],
      [{ text: 'a\0b' }, /NUL/],
      [{ text: '\ud800' }, /not Unicode/],
      [{ blob: [1, null] }, /blob\.1 /],
      [{ pair: [true] }, /must have 2 items/],
      [{ extra: 1 }, /has no field "extra"/],
      [null, /not an object/],
    ];
    for (const [value, message] of refusals)
      assert.throws(
        () => normalize(value),
        (misfit) => message.test(`${misfit}`),
        `${message}`,
      );
  });

  it('survives its own canonical form unchanged', () => {
    const finite = fc.double({ noNaN: true, min: -1e30, max: 1e30 });
    const text = fc.string({ unit: 'grapheme' }).filter((value) => !value.includes('\0'));
    const fields = {
      wide: fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n),
      single: finite,
      double: finite,
      blob: fc.uint8Array(),
    };
    const values = fc.record({ ...fields, names: fc.dictionary(text, text) });
    const property = fc.property(values, (value) => {
      const normal = normalize(value);
      assert.deepEqual(JSON.parse(canonical(normal)), normal);
      assert.deepEqual(normalize(normal), normal);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

describe('the lossless form', () => {
  it('carries NaN, infinities and float lists through JSON', () => {
    const values = fc.record(
      {
        one: fc.double().map((x) => x + 0),
        ranges: fc.float32Array(),
        list: fc.array(fc.constantFrom(NaN, Infinity, 1)),
      },
      { noNullPrototype: true },
    );
    const property = fc.property(values, (value) =>
      assert.deepEqual(fromLossless(JSON.parse(JSON.stringify(toLossless(value)))), value),
    );
    fc.assert(property, { seed: 2, numRuns: 200 });
  });

  it('writes a typed array of integers in base64, and still reads one that is written as a list', () => {
    const lists = ['int8', 'uint8', 'int16', 'uint16', 'int32', 'uint32', 'bigInt64', 'bigUint64'];
    const property = fc.property(fc.oneof(...lists.map((name) => fc[`${name}Array`]())), (whole) => {
      const part = whole.subarray(1);
      assert.deepEqual(fromLossless(JSON.parse(JSON.stringify(toLossless(part)))), part);
    });
    fc.assert(property, { seed: 3, numRuns: 200 });
    assert.deepEqual(toLossless({ data: Buffer.of(1, 2, 3) }), { data: { $uint8: 'AQID' } });
    assert.deepEqual(fromLossless({ data: [1, 2, 3] }), { data: [1, 2, 3] });
  });

  it("keeps the integers in an enactor's result as plain lists", async () => {
    const world = await World.start();
    world.crane.target.behave = () => ({ data: Uint8Array.of(1, 2, 3) });
    assert.deepEqual(world.lift().outcome.result, { data: [1, 2, 3] });
  });
});
