import assert from 'node:assert/strict';
import fc from 'fast-check';
import { decoderOf } from '../../../../dist/ros2/drivers/cdr/decode.js';
import { Codec } from '../../../../dist/ros2/drivers/cyclonedds/codec.js';
import { Node } from '../../../../dist/ros2/drivers/cyclonedds/node.js';
import { Drops } from '../../../../dist/ros2/drivers/limits.js';
import { list, struct } from '../../../../dist/ros2/drivers/shapes.js';
import { RELIABLE, securedNetwork } from '../support/network.js';

const integer = (bits, signed) => fc.integer({ min: signed ? -(2 ** (bits - 1)) : 0, max: 2 ** (bits - signed) - 1 });
const SCALARS = {
  bool: [fc.boolean(), Array],
  string: [fc.string({ unit: 'binary' }).map((text) => text.replaceAll('\0', '')), Array],
  int8: [integer(8, true), Int8Array],
  uint8: [integer(8, false), Uint8Array],
  int16: [integer(16, true), Int16Array],
  uint16: [integer(16, false), Uint16Array],
  int32: [integer(32, true), Int32Array],
  uint32: [integer(32, false), Uint32Array],
  int64: [fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }), BigInt64Array],
  uint64: [fc.bigInt({ min: 0n, max: 2n ** 64n - 1n }), BigUint64Array],
  float32: [fc.float(), Float32Array],
  float64: [fc.double(), Float64Array],
};

function structs(depth) {
  const scalar = fc.constantFrom(...Object.keys(SCALARS)).map((type) => ({ type }));
  const item = depth === 0 ? scalar : fc.oneof(scalar, structs(depth - 1));
  const lists = fc.tuple(item, fc.constantFrom({}, { length: 1 }, { length: 3 }, { max: 2 }));
  const field = fc.oneof(
    item,
    lists.map(([of, bound]) => ({ type: 'list', of, ...bound })),
  );
  return fc.array(field, { maxLength: 5 }).map((shapes) => ({
    type: 'struct',
    name: 'generated/msg/Type',
    fields: shapes.map((shape, index) => ({ name: `field${index}`, shape })),
  }));
}

function values(shape) {
  if (shape.type === 'struct') {
    const fields = shape.fields.map((field) => fc.tuple(fc.constant(field.name), values(field.shape)));
    return fc.tuple(...fields).map(Object.fromEntries);
  }
  if (shape.type !== 'list') return SCALARS[shape.type][0];
  const maxLength = shape.length ?? shape.max ?? (shape.of.type === 'struct' ? 4 : 24);
  const items = fc.array(values(shape.of), { minLength: shape.length ?? 0, maxLength, size: 'max' });
  return items.map((all) => (SCALARS[shape.of.type]?.[1] ?? Array).from(all));
}

describe('cyclonedds codec', () => {
  let node;
  before(async () => {
    node = new Node((await securedNetwork()).options('local'));
  });
  after(() => node.close());

  it('carries any value of any shape through Cyclone unchanged', async () => {
    const cases = structs(2).chain((shape) => fc.tuple(fc.constant(shape), values(shape)));
    const property = fc.asyncProperty(cases, async ([shape, message]) => {
      const codec = new Codec(shape);
      const writer = node.writer('rt/generated', codec, RELIABLE);
      let reader;
      const received = await new Promise((receive) => {
        const consumer = { drops: new Drops({}), convert: ({ cdr }) => decoderOf(shape, {})(cdr()).message, receive };
        reader = node.reader('rt/generated', codec, RELIABLE, consumer);
        writer.publish(message);
      });
      reader.close();
      writer.close();
      assert.deepEqual(received, [message]);
    });
    await fc.assert(property, { seed: 7, numRuns: 300 });
  });

  it('refuses to send what its type cannot hold', () => {
    const shape = struct('test/msg/Bounds', {
      text: { type: 'string', max: 3 },
      pair: { ...list({ type: 'int8' }), length: 2 },
      few: { ...list({ type: 'int8' }), max: 1 },
      blob: list({ type: 'uint8' }),
    });
    const { publish } = node.writer('rt/bounds', new Codec(shape), RELIABLE);
    const good = { text: 'éa', pair: [1, 2], few: [1], blob: [] };
    publish(good);
    for (const [change, message] of [
      [{ text: 'éé' }, /over its bound/],
      [{ text: 'a\0' }, /without NUL/],
      [{ text: '\ud800' }, /not UTF-8/],
      [{ pair: [1] }, /length/],
      [{ few: [1, 2] }, /length/],
      [{ few: undefined }, /test\/msg\/Bounds lacks its field few/],
      [{ blob: new Uint8Array(17 * 2 ** 20) }, /too large/],
    ]) {
      assert.throws(() => publish({ ...good, ...change }), { name: 'InterlockError', message });
    }
  });
});
