// Builds a value whose lengths have been checked by skip.ts. Nothing that is returned refers to the reader's memory.
import { CdrReader } from '@foxglove/cdr';
import type { Shape, Struct } from '../../../core/policy/shape.js';
import type { Message } from '../driver.js';
import { MALFORMED } from '../limits.js';
import { isNumeric, type List, type Numeric, TYPED_ARRAYS } from './format.js';

export type Read = (reader: CdrReader) => unknown;

const UTF8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

export function readerOf(shape: Shape): Read {
  switch (shape.type) {
    case 'struct':
      return structReader(shape);
    case 'list':
      return isNumeric(shape.of.type) ? numbersReader(shape, shape.of.type) : listReader(shape);
    case 'string':
      return stringReader(shape.max);
    case 'bool':
      return (reader) => reader.uint8() !== 0;
    case 'map':
      throw new TypeError('a ROS 2 message has no maps');
    default:
      return numberReader(shape.type);
  }
}

export function numberReader(type: Numeric): Read {
  const read: () => unknown = CdrReader.prototype[type];
  return (reader) => read.call(reader);
}

function structReader({ fields }: Struct): Read {
  const members = fields.map(({ name, shape }) => ({ name, read: readerOf(shape) }));
  return (reader) => {
    // ROS 2 gives a message without fields one byte.
    if (members.length === 0) reader.uint8();
    const message: Message = {};
    for (const { name, read } of members) message[name] = read(reader);
    return message;
  };
}

function listReader({ of, length }: List): Read {
  const read = readerOf(of);
  return (reader) => {
    const count = length ?? reader.sequenceLength();
    const items = [];
    while (items.length < count) items.push(read(reader));
    return items;
  };
}

function numbersReader({ length }: List, type: Numeric): Read {
  const method = `${type}Array` as const;
  // Typed arrays are slow to make, and an empty one cannot change.
  const empty = Object.freeze(new TYPED_ARRAYS[type](0));
  return (reader) => {
    const count = length ?? reader.sequenceLength();
    return count === 0 ? empty : reader[method](count).slice();
  };
}

/**
 * Takes only UTF-8 that ends in its only NUL: with a second one, C and C++ would each read a different text.
 * The library's own `string` would repair or drop such bytes, so that rules judged another text than was sent.
 */
function stringReader(max = Infinity): Read {
  return (reader) => {
    const bytes = reader.uint8Array();
    if (bytes.length === 0) return '';
    const end = bytes.length - 1;
    if (end > max || bytes.indexOf(0) !== end) throw MALFORMED;
    return UTF8.decode(bytes.subarray(0, end));
  };
}
