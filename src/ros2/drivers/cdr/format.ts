// Plain CDR (XCDR1), in which ROS 2 sends every message.
import type { Shape } from '../../../core/policy/shape.js';

/** Two bytes that name the encoding, and two of options. */
export const HEADER_BYTES = 4;

export const TYPED_ARRAYS = {
  int8: Int8Array,
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
  float32: Float32Array,
  float64: Float64Array,
};

export type Numeric = keyof typeof TYPED_ARRAYS;
export type List = Shape & { type: 'list' };

export function isNumeric(type: Shape['type']): type is Numeric {
  return type in TYPED_ARRAYS;
}

/** Whether the items are in the typed array of their own type, so that they can be copied as one block. */
export function isTypedArrayOf({ type }: Shape, items: unknown): items is ArrayBufferView {
  return ArrayBuffer.isView(items) && isNumeric(type) && items instanceof TYPED_ARRAYS[type];
}

/** The first two bytes are 0 0 for big-endian CDR, and 0 1 for little-endian. ROS 2 uses no other encoding. */
export function isPlainCdr(bytes: Uint8Array): boolean {
  return bytes[0] === 0 && (bytes[1] === 0 || bytes[1] === 1);
}
