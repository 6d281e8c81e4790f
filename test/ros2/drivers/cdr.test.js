import assert from 'node:assert/strict';
import common from '@foxglove/rosmsg-msgs-common';
import { MessageReader } from '@foxglove/rosmsg2-serialization';
import fc from 'fast-check';
import { decoderOf } from '../../../dist/ros2/drivers/cdr/decode.js';
import { encoderOf } from '../../../dist/ros2/drivers/cdr/encode.js';
import { list, struct } from '../../../dist/ros2/drivers/shapes.js';
import { messageShape } from '../../../dist/ros2/interfaces.js';
import { EXAMPLES, emptyTrajectory } from './support/examples.js';
import { cases } from './support/generated.js';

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

describe('CDR decoding within limits', () => {
  const TRAJECTORY = 'trajectory_msgs/msg/JointTrajectory';
  const carry = (shape, message, options) => decoderOf(shape, options)(encoderOf(shape)(message));
  const jsonLength = (message) =>
    JSON.stringify(message, (_, value) => (ArrayBuffer.isView(value) ? [...value] : value)).length;

  it('gives exactly the wanted fields of any message', () => {
    const property = fc.property(cases, fc.array(fc.boolean(), { minLength: 5 }), ([shape, message], wanted) => {
      const fields = Object.keys(message).filter((_, index) => wanted[index]);
      const expected = Object.fromEntries(fields.map((name) => [name, message[name]]));
      assert.deepEqual(carry(shape, message, { fields }).message, expected);
    });
    fc.assert(property, { seed: 2, numRuns: 500 });
  });

  it('gives a message or a cause for any damaged bytes', () => {
    const property = fc.property(cases, fc.nat(), fc.nat(255), ([shape, message], at, byte) => {
      const cdr = Buffer.from(encoderOf(shape)(message));
      cdr[at % cdr.length] = byte;
      try {
        assert.deepEqual(Object.keys(decoderOf(shape, {})(cdr).message), Object.keys(message));
      } catch (error) {
        assert.match(String(error.why), /^(malformed|oversized)$/, error.stack);
      }
    });
    fc.assert(property, { seed: 3, numRuns: 500 });
  });

  it('counts only the wanted fields towards maxBytes', () => {
    const shape = struct('test/msg/Blob', { data: list({ type: 'uint8' }), name: { type: 'string' } });
    const message = { data: new Uint8Array(5000), name: 'abc' };
    assert.deepEqual(carry(shape, message, { fields: ['name'], maxBytes: 12 }), {
      message: { name: 'abc' },
      bytes: 12,
    });
    assert.throws(() => carry(shape, message, { fields: ['name'], maxBytes: 11 }), { why: 'oversized' });
    assert.throws(() => carry(shape, message, { maxBytes: 5000 }), { why: 'oversized' });
  });

  it('takes the longest trajectory that fits in 1 MiB of JSON, and refuses one a little longer', () => {
    const perPoint = jsonLength(emptyTrajectory(2)) - jsonLength(emptyTrajectory(1));
    const fitting = Math.floor(2 ** 20 / perPoint);
    const shape = messageShape(TRAJECTORY);
    assert.equal(carry(shape, emptyTrajectory(fitting), {}).message.points.length, fitting);
    assert.throws(() => carry(shape, emptyTrajectory((fitting * 1.05) | 0), {}), { why: 'oversized' });
  });

  it('takes a few bytes after the last field, and refuses a message that is padded further', () => {
    const shape = struct('test/msg/Flag', { on: { type: 'bool' } });
    const followedBy = (bytes) => Buffer.concat([encoderOf(shape)({ on: true }), Buffer.alloc(bytes)]);
    assert.deepEqual(decoderOf(shape, {})(followedBy(100)).message, { on: true });
    assert.throws(() => decoderOf(shape, {})(followedBy(5000)), { why: 'oversized' });
  });

  it('refuses a long list by its length, without reading an item', () => {
    const shape = messageShape(TRAJECTORY);
    const cdr = Buffer.from(encoderOf(shape)(emptyTrajectory(40_000)));
    cdr.fill(0xff, cdr.length - 40_000 * 24);
    assert.throws(() => decoderOf(shape, {})(cdr), { why: 'oversized' });
  });

  it('adds up lists inside lists', () => {
    const row = struct('test/msg/Row', { cells: list(struct('test/msg/Cell', { occupied: { type: 'bool' } })) });
    const rows = Array(300).fill({ cells: Array(300).fill({ occupied: true }) });
    assert.throws(() => carry(struct('test/msg/Grid', { rows: list(row) }), { rows }, {}), { why: 'oversized' });
  });

  it('passes any number of items of one size, and a bounded number of others', () => {
    const behind = (item) => struct('test/msg/Long', { items: list(item), last: { type: 'int8' } });
    const points = { items: Array(200_000).fill({ x: 1, y: 2, z: 3 }), last: 7 };
    const names = { items: Array(70_000).fill(''), last: 7 };
    const fields = ['last'];
    assert.deepEqual(carry(behind(messageShape('geometry_msgs/msg/Point32')), points, { fields }).message, { last: 7 });
    assert.throws(() => carry(behind({ type: 'string' }), names, { fields }), { why: 'oversized' });
  });

  it('reads big-endian CDR, and refuses other encodings and a NUL inside a string', () => {
    const shape = struct('test/msg/Mixed', { name: { type: 'string' }, data: list({ type: 'uint16' }) });
    const decode = (hex) => decoderOf(shape, {})(Buffer.from(hex.replaceAll(' ', ''), 'hex')).message;
    const body = `00000014 ${'0102'.repeat(20)}`;
    assert.deepEqual(decode(`00000000 00000004 61626300 ${body}`), {
      name: 'abc',
      data: new Uint16Array(20).fill(258),
    });
    assert.throws(() => decode(`00060000 00000004 61626300 ${body}`), { why: 'malformed' });
    assert.throws(() => decode(`00000000 00000004 61006300 ${body}`), { why: 'malformed' });
  });

  it('reads nothing of the memory around a message, and keeps none of its own', () => {
    const shape = struct('test/msg/Blob', { data: list({ type: 'float32' }) });
    const memory = Buffer.concat([encoderOf(shape)({ data: new Float32Array(20).fill(1) }), Buffer.alloc(64)]);
    assert.throws(() => decoderOf(shape, {})(memory.subarray(0, 48)), { why: 'malformed' });
    const { message } = decoderOf(shape, {})(memory);
    memory.fill(0);
    assert.deepEqual(message.data, new Float32Array(20).fill(1));
  });
});
