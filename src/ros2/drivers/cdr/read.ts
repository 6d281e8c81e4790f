// Builds a value. Nothing that is returned refers to the input's memory.
import { isUtf8 } from 'node:buffer';
import type { Shape, Struct } from '../../../core/policy/shape.js';
import type { Message } from '../driver.js';
import { MALFORMED } from '../limits.js';
import { isNumeric, type List, NUMBERS, type Numeric } from './format.js';
import type { Input } from './input.js';

export type Read = (input: Input) => unknown;

const SCALARS: Record<Numeric | 'bool', Read> = {
  bool: (input) => input.view.getUint8(input.advance(1, 1)) !== 0,
  int8: (input) => input.view.getInt8(input.advance(1, 1)),
  uint8: (input) => input.view.getUint8(input.advance(1, 1)),
  int16: (input) => input.view.getInt16(input.advance(2, 2), input.littleEndian),
  uint16: (input) => input.view.getUint16(input.advance(2, 2), input.littleEndian),
  int32: (input) => input.view.getInt32(input.advance(4, 4), input.littleEndian),
  uint32: (input) => input.view.getUint32(input.advance(4, 4), input.littleEndian),
  int64: (input) => input.view.getBigInt64(input.advance(8, 8), input.littleEndian),
  uint64: (input) => input.view.getBigUint64(input.advance(8, 8), input.littleEndian),
  float32: (input) => input.view.getFloat32(input.advance(4, 4), input.littleEndian),
  float64: (input) => input.view.getFloat64(input.advance(8, 8), input.littleEndian),
};

/** Up to this many numbers, a loop is quicker than a block copy. */
const SHORT_LIST = 16;

export function readerOf(shape: Shape): Read {
  if (shape.type === 'map') throw new TypeError('a ROS 2 message has no maps');
  if (shape.type === 'struct') return readStruct(shape);
  if (shape.type === 'list') return isNumeric(shape.of.type) ? readNumbers(shape, shape.of.type) : readList(shape);
  return shape.type === 'string' ? readString(shape.max) : SCALARS[shape.type];
}

function readStruct({ fields }: Struct): Read {
  const members = fields.map(({ name, shape }) => ({ name, read: readerOf(shape) }));
  return (input) => {
    const message: Message = {};
    for (const { name, read } of members) message[name] = read(input);
    if (members.length === 0) input.advance(1, 1);
    return message;
  };
}

function readList({ of, length, max }: List): Read {
  const read = readerOf(of);
  return (input) => {
    const items = [];
    for (let left = length ?? input.length(max); left > 0; left--) items.push(read(input));
    return items;
  };
}

function readNumbers({ length, max }: List, type: Numeric): Read {
  const [Typed] = NUMBERS[type];
  const size = Typed.BYTES_PER_ELEMENT;
  const read = SCALARS[type];
  // Typed arrays are slow to make, and an empty one cannot change.
  const empty = Object.freeze(new Typed(0));
  return (input) => {
    const count = length ?? input.length(max);
    if (count === 0) return empty;
    if (count > SHORT_LIST && input.littleEndian) {
      const start = input.advance(size, count * size);
      return new Typed(new Uint8Array(input.bytes.subarray(start, input.offset)).buffer);
    }
    const items: Record<number, unknown> = new Typed(count);
    for (let index = 0; index < count; index++) items[index] = read(input);
    return items;
  };
}

/** UTF-8 that ends in its only NUL. With a second one, C and C++ would each read a different text. */
function readString(max = Infinity): Read {
  return (input) => {
    const size = input.length(max + 1);
    if (size === 0) return '';
    const start = input.advance(1, size);
    const end = start + size - 1;
    if (input.bytes[end] !== 0) throw MALFORMED;
    if (start === end) return '';
    const text = input.bytes.toString('utf8', start, end);
    if (text.includes('\0')) throw MALFORMED;
    if (text.includes('\ufffd') && !isUtf8(input.bytes.subarray(start, end))) throw MALFORMED;
    return text;
  };
}
