// Serializers write zero for a missing field and wrap a number that is out of range, so both drivers check first.
import type { Shape, Struct } from '../../../core/policy/shape.js';
import type { Message } from '../driver.js';
import { MAX_MESSAGE_BYTES, OVERSIZED } from '../limits.js';
import { HEADER_BYTES, isTypedArrayOf, type List, type Numeric, TYPED_ARRAYS } from './format.js';

const LENGTH_BYTES = 4;

const RANGES: Record<Numeric, { min: number | bigint; max: number | bigint }> = {
  int8: { min: -(2 ** 7), max: 2 ** 7 - 1 },
  uint8: { min: 0, max: 2 ** 8 - 1 },
  int16: { min: -(2 ** 15), max: 2 ** 15 - 1 },
  uint16: { min: 0, max: 2 ** 16 - 1 },
  int32: { min: -(2 ** 31), max: 2 ** 31 - 1 },
  uint32: { min: 0, max: 2 ** 32 - 1 },
  int64: { min: -(2n ** 63n), max: 2n ** 63n - 1n },
  uint64: { min: 0n, max: 2n ** 64n - 1n },
  float32: { min: -Infinity, max: Infinity },
  float64: { min: -Infinity, max: Infinity },
};

/** Throws unless the value fits its type. Returns the bytes that it takes on the wire, apart from padding. */
type Check<Value = never> = (value: Value) => number;

/** Also throws on a message that is too large to send. */
export function checkerOf(shape: Struct): Check<Message> {
  const check = structChecker(shape);
  return (message) => {
    const bytes = HEADER_BYTES + check(message);
    if (bytes > MAX_MESSAGE_BYTES) throw OVERSIZED;
    return bytes;
  };
}

function valueChecker(shape: Shape): Check {
  switch (shape.type) {
    case 'struct':
      return structChecker(shape);
    case 'list':
      return listChecker(shape);
    case 'string':
      return stringChecker(shape.max);
    case 'bool':
      return () => 1;
    case 'map':
      throw new TypeError('a ROS 2 message has no maps');
    default:
      return numberChecker(shape.type);
  }
}

function structChecker({ name: type, fields }: Struct): Check<Message> {
  // ROS 2 gives a message without fields one byte.
  if (fields.length === 0) return () => 1;
  const members = fields.map(({ name, shape }) => ({ name, shape, check: valueChecker(shape) }));
  return (message) => {
    let bytes = 0;
    for (const { name, shape, check } of members) {
      const value = message[name];
      if (value === undefined) {
        throw new TypeError(`${type} lacks its field ${name}: it has undefined where ${shape.type} is expected`);
      }
      bytes += check(value as never);
    }
    return bytes;
  };
}

function listChecker({ of, length, max = Infinity }: List): Check<never[]> {
  const check = valueChecker(of);
  return (items) => {
    if (length !== undefined && items.length !== length) {
      throw new RangeError(`a list of fixed length has ${items.length} items where ${length} are expected`);
    }
    checkBound(items.length, max);
    let bytes = length === undefined ? LENGTH_BYTES : 0;
    if (isTypedArrayOf(of, items)) return bytes + items.byteLength;
    for (const item of items) bytes += check(item);
    return bytes;
  };
}

function stringChecker(max = Infinity): Check<string> {
  return (text) => {
    const bytes = Buffer.byteLength(text);
    checkBound(bytes, max);
    return LENGTH_BYTES + bytes + '\0'.length;
  };
}

function numberChecker(type: Numeric): Check<number> {
  const { min, max } = RANGES[type];
  const size = TYPED_ARRAYS[type].BYTES_PER_ELEMENT;
  const isWide = typeof max === 'bigint';
  return (value) => {
    if (!isWide && typeof value !== 'number') throw new TypeError(`${typeof value} where ${type} is expected`);
    const number = isWide ? BigInt(value) : value;
    if (number < min || number > max) throw new RangeError(`${number} is out of the range of ${type}`);
    return size;
  };
}

function checkBound(length: number, max: number): void {
  if (length > max) throw new RangeError(`a length of ${length} is over its bound of ${max}`);
}
