// Plain CDR (XCDR1), in which ROS 2 sends every message.
import type { Scalar, Shape } from '../../../core/policy/shape.js';

/** Two bytes that name the encoding, and two of options. Alignment counts from their end. */
export const HEADER_BYTES = 4;

/** Each number's typed array, and how Buffer's methods spell it. */
export const NUMBERS = {
  int8: [Int8Array, 'Int8'],
  uint8: [Uint8Array, 'UInt8'],
  int16: [Int16Array, 'Int16LE'],
  uint16: [Uint16Array, 'UInt16LE'],
  int32: [Int32Array, 'Int32LE'],
  uint32: [Uint32Array, 'UInt32LE'],
  int64: [BigInt64Array, 'BigInt64LE'],
  uint64: [BigUint64Array, 'BigUInt64LE'],
  float32: [Float32Array, 'FloatLE'],
  float64: [Float64Array, 'DoubleLE'],
} as const;

export type Numeric = Exclude<Scalar, 'bool' | 'string'>;
export type List = Shape & { type: 'list' };

export function isNumeric(type: Shape['type']): type is Numeric {
  return type in NUMBERS;
}

/** The first offset from `offset` on at which a value of that alignment may start. */
export function aligned(offset: number, alignment: number): number {
  return offset + ((HEADER_BYTES - offset) & (alignment - 1));
}
