import assert from 'node:assert/strict';
import common from '@foxglove/rosmsg-msgs-common';
import { MessageReader } from '@foxglove/rosmsg2-serialization';
import fc from 'fast-check';
import { decoderOf } from '../../../dist/ros2/drivers/cdr/decode.js';
import { encoderOf } from '../../../dist/ros2/drivers/cdr/encode.js';
import { messageShape } from '../../../dist/ros2/interfaces.js';
import { EXAMPLES } from './support/examples.js';

const codec = (type) => ({
  encode: encoderOf(messageShape(type)),
  decode: (cdr) => decoderOf(messageShape(type), {})(cdr).message,
});
const VALUE = 'rcl_interfaces/msg/ParameterValue';
const text = fc.string({ unit: 'binary' }).filter((each) => !each.startsWith('\ufeff') && !each.includes('\0'));
const values = fc.record(
  {
    type: fc.nat(255),
    bool_value: fc.boolean(),
    integer_value: fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n),
    double_value: fc.double(),
    string_value: text,
    byte_array_value: fc.uint8Array(),
    bool_array_value: fc.array(fc.boolean()),
    integer_array_value: fc.bigInt64Array(),
    double_array_value: fc.float64Array(),
    string_array_value: fc.array(text),
  },
  { noNullPrototype: true },
);

describe('CDR codec', () => {
  it('reads back every example', () => {
    for (const [type, message] of Object.entries(EXAMPLES)) {
      assert.deepEqual(codec(type).decode(codec(type).encode(message)), message);
    }
  });

  it('writes what another library reads', () => {
    const { encode, decode } = codec(VALUE);
    const other = new MessageReader([common.ros2humble['rcl_interfaces/ParameterValue']]);
    const agree = (message) => {
      const cdr = new Uint8Array(encode(message));
      assert.deepEqual(other.readMessage(cdr), message);
      assert.deepEqual(decode(Buffer.from(cdr)), message);
    };
    fc.assert(fc.property(values, agree), { seed: 1, numRuns: 300 });
  });

  it('refuses a message that is cut anywhere', () => {
    const { encode, decode } = codec(VALUE);
    const cdr = Buffer.from(encode(EXAMPLES[VALUE]));
    for (let end = 0; end < cdr.length; end++) assert.throws(() => decode(cdr.subarray(0, end)), { why: 'malformed' });
  });

  it('leaves nothing of an earlier message in the padding', () => {
    const before = Buffer.from(codec(VALUE).encode(EXAMPLES[VALUE]));
    codec('std_msgs/msg/String').encode({ data: 'secret'.repeat(200) });
    assert.deepEqual(codec(VALUE).encode(EXAMPLES[VALUE]), before);
  });

  it('refuses to write a missing, mistyped or out-of-range value', () => {
    const { encode } = codec('geometry_msgs/msg/Vector3');
    assert.throws(() => encode({ x: 'abc', y: 0, z: 0 }), /string where float64/);
    assert.throws(() => encode({ x: 0, y: 0 }), /undefined where float64/);
    assert.throws(() => codec('std_msgs/msg/UInt8').encode({ data: 256 }), RangeError);
    assert.throws(() => codec('unique_identifier_msgs/msg/UUID').encode({ uuid: [1] }), /1 items where 16/);
  });
});
