import type { Shape, Struct } from '../../../core/policy/shape.js';
import type { Message } from '../driver.js';
import { aligned, HEADER_BYTES, isNumeric, type List, NUMBERS, type Numeric } from './format.js';

/** Throws on what does not fit the type. The result is overwritten by the next call, of any encoder. */
export type Encode = (message: Message) => Buffer;

type Write = (value: unknown) => void;

// One message is converted at a time, without yielding, so all encoders share one cursor.
let output = Buffer.alloc(4096);
let cursor = 0;
output[1] = 1;

/** Makes room for `bytes` of output. Padding is zeroed, or it would carry parts of earlier messages. */
function reserve(alignment: number, bytes: number): number {
  const start = aligned(cursor, alignment);
  if (start + bytes > output.length) output = Buffer.concat([output], 2 * (start + bytes));
  while (cursor < start) output[cursor++] = 0;
  cursor += bytes;
  return start;
}

function number(type: Numeric): Write {
  const [{ BYTES_PER_ELEMENT: size }, spelling] = NUMBERS[type];
  const write: (value: unknown, at: number) => void = Buffer.prototype[`write${spelling}`];
  const wide = type.endsWith('int64');
  return (value) => {
    if (!wide && typeof value !== 'number') throw new TypeError(`${typeof value} where ${type} is expected`);
    const at = reserve(size, size);
    write.call(output, wide ? BigInt(value as string) : value, at);
  };
}

const writeByte = number('uint8');
const writeCount = number('uint32');
const writeBool: Write = (value) => writeByte(value ? 1 : 0);

function bounded(count: number, max = Number.POSITIVE_INFINITY): number {
  if (count > max) throw new RangeError(`a length of ${count} is over its bound of ${max}`);
  return count;
}

function string(max?: number): Write {
  return (value) => {
    const bytes = bounded(Buffer.byteLength(value as string), max);
    writeCount(bytes + 1);
    const at = reserve(1, bytes + 1);
    output.write(value as string, at);
    output[at + bytes] = 0;
  };
}

function list({ of, length, max }: List): Write {
  const write = compile(of);
  const Typed = isNumeric(of.type) ? NUMBERS[of.type][0] : undefined;
  return (value) => {
    const items = value as unknown[];
    if (length === undefined) writeCount(bounded(items.length, max));
    else if (items.length !== length) throw new RangeError(`${items.length} items where ${length} are expected`);
    if (Typed && value instanceof Typed && value.length > 0) {
      const at = reserve(Typed.BYTES_PER_ELEMENT, value.byteLength);
      output.set(new Uint8Array(value.buffer, value.byteOffset, value.byteLength), at);
    } else {
      for (const each of items) write(each);
    }
  };
}

function struct({ fields }: Struct): Write {
  const members = fields.map(({ name, shape }) => ({ name, write: compile(shape) }));
  return (message) => {
    for (const { name, write } of members) write((message as Message)[name]);
    // ROS 2 gives a message without fields one byte.
    if (members.length === 0) writeByte(0);
  };
}

function compile(shape: Shape): Write {
  if (shape.type === 'map') throw new TypeError('a ROS 2 message has no maps');
  if (shape.type === 'struct') return struct(shape);
  if (shape.type === 'list') return list(shape);
  if (shape.type === 'string') return string(shape.max);
  return shape.type === 'bool' ? writeBool : number(shape.type);
}

/** Little-endian CDR, compiled once for a type. */
export function encoderOf(shape: Struct): Encode {
  const write = struct(shape);
  return (message) => {
    cursor = HEADER_BYTES;
    write(message);
    return output.subarray(0, cursor);
  };
}
