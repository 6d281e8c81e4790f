import assert from 'node:assert/strict';
import fc from 'fast-check';
import { decoderOf } from '../../../../dist/ros2/drivers/cdr/decode.js';
import { Codec } from '../../../../dist/ros2/drivers/cyclonedds/codec.js';
import { Node } from '../../../../dist/ros2/drivers/cyclonedds/node.js';
import { Drops } from '../../../../dist/ros2/drivers/limits.js';
import { list, struct } from '../../../../dist/ros2/drivers/shapes.js';
import { cases } from '../support/generated.js';
import { RELIABLE, securedNetwork } from '../support/network.js';

describe('cyclonedds codec', () => {
  let node;
  before(async () => {
    node = new Node((await securedNetwork()).options('local'));
  });
  after(() => node.close());

  it('carries any value of any shape through Cyclone unchanged', async () => {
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
