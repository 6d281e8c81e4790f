import type { Scalar } from '../../../core/policy/shape.js';
import { Unfit } from '../limits.js';
import { arena, reserve, spend, usage } from './arena.js';

/** How the values of one shape lie in C's memory. Offsets are into the arena. */
export interface Layout {
  size: number;
  align: number;
  /** The bytes that every value takes on the wire, padding aside. */
  wire: number;
  write(at: number, value: never): void;
}

export interface NumberLayout extends Layout {
  List: new (length: number) => ArrayBufferView & Record<number, unknown>;
}

const { view, bytes, address } = arena;

function number(List: NumberLayout['List'] & { BYTES_PER_ELEMENT: number }, write: Layout['write']): NumberLayout {
  const size = List.BYTES_PER_ELEMENT;
  return { size, align: size, wire: size, write, List };
}

export const NUMBERS: Record<Exclude<Scalar, 'bool' | 'string'>, NumberLayout> = {
  int8: number(Int8Array, (at, value) => view.setInt8(at, value)),
  uint8: number(Uint8Array, (at, value) => view.setUint8(at, value)),
  int16: number(Int16Array, (at, value) => view.setInt16(at, value, true)),
  uint16: number(Uint16Array, (at, value) => view.setUint16(at, value, true)),
  int32: number(Int32Array, (at, value) => view.setInt32(at, value, true)),
  uint32: number(Uint32Array, (at, value) => view.setUint32(at, value, true)),
  int64: number(BigInt64Array, (at, value) => view.setBigInt64(at, BigInt(value), true)),
  uint64: number(BigUint64Array, (at, value) => view.setBigUint64(at, BigInt(value), true)),
  float32: number(Float32Array, (at, value) => view.setFloat32(at, value, true)),
  float64: number(Float64Array, (at, value) => view.setFloat64(at, value, true)),
};

export const BOOL: Layout = {
  size: 1,
  align: 1,
  wire: 1,
  write: (at, value) => view.setUint8(at, value ? 1 : 0),
};

const BAD_STRING = new Unfit('malformed', 'a string is over its bound, or is not UTF-8 without NUL');

/** A pointer to text that ends in NUL. */
export function stringLayout(max = Infinity): Layout {
  return {
    size: 8,
    align: 8,
    wire: 5,
    write(at, text: string) {
      const length = bytes.write(text, usage.top);
      if (length > max || text.includes('\0') || !text.isWellFormed()) throw BAD_STRING;
      spend(length);
      // Text that was cut short ends within one character of the arena's end, so this then throws.
      const start = reserve(length + 4);
      bytes[start + length] = 0;
      arena.setPointer(at, address + start);
    },
  };
}
