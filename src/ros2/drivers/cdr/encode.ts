import { CdrWriter } from '@foxglove/cdr';
import type { Shape, Struct } from '../../../core/policy/shape.js';
import type { Message } from '../driver.js';
import { checkerOf } from './check.js';
import { isNumeric, type List, type Numeric } from './format.js';

/** Throws on what does not fit the type. */
export type Encode = (message: Message) => Buffer;

type Write<Value = never> = (writer: CdrWriter, value: Value) => void;

/** Writes little-endian CDR. */
export function encoderOf(shape: Struct): Encode {
  const check = checkerOf(shape);
  const write = structWriter(shape);
  return (message) => {
    // The writer grows its buffer if the padding needs more.
    const writer = new CdrWriter({ size: check(message) });
    write(writer, message);
    const { buffer, byteOffset, length } = writer.data;
    return Buffer.from(buffer, byteOffset, length);
  };
}

function valueWriter(shape: Shape): Write {
  if (shape.type === 'struct') return structWriter(shape);
  if (shape.type === 'list') return listWriter(shape);
  if (shape.type === 'string') return writeString;
  if (shape.type === 'bool') return (writer, value) => writer.uint8(value ? 1 : 0);
  const type = shape.type as Numeric;
  if (type === 'int64' || type === 'uint64') return (writer, value) => writer[type](BigInt(value));
  return (writer, value) => writer[type](value);
}

function structWriter({ fields }: Struct): Write<Message> {
  // ROS 2 gives a message without fields one byte.
  if (fields.length === 0) return (writer) => writer.uint8(0);
  const members = fields.map(({ name, shape }) => ({ name, write: valueWriter(shape) }));
  return (writer, message) => {
    for (const { name, write } of members) write(writer, message[name] as never);
  };
}

function listWriter({ of, length }: List): Write<never[]> {
  const write = valueWriter(of);
  const writeNumbers = isNumeric(of.type) ? (`${of.type}Array` as const) : undefined;
  return (writer, items) => {
    if (length === undefined) writer.sequenceLength(items.length);
    if (writeNumbers) writer[writeNumbers](items);
    else for (const item of items) write(writer, item);
  };
}

/** The library's own `string` counts characters instead of bytes, which cuts short any text that is not ASCII. */
function writeString(writer: CdrWriter, text: string): void {
  const bytes = Buffer.from(`${text}\0`);
  writer.sequenceLength(bytes.length);
  writer.uint8Array(bytes);
}
