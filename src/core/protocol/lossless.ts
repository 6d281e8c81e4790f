import type { Json } from './canonical.js';

const FLOAT_LISTS = { $float32: Float32Array, $float64: Float64Array };
const LISTS = {
  ...FLOAT_LISTS,
  $int8: Int8Array,
  $uint8: Uint8Array,
  $int16: Int16Array,
  $uint16: Uint16Array,
  $int32: Int32Array,
  $uint32: Uint32Array,
  $int64: BigInt64Array,
  $uint64: BigUint64Array,
};
type Lists = Partial<typeof LISTS>;

/**
 * JSON for values that are recorded but not signed as actions, such as sensor data. What JSON cannot hold, or holds
 * wastefully, is tagged: `{"$number": "NaN"}`, and `{"$float32": BASE64}`, `{"$uint8": BASE64}` and so on for a typed
 * array, little-endian. BigInts become strings.
 */
export const toLossless = (value: unknown): Json => write(value, LISTS);

/** The lossless form of an enactor's result. Proposers read it, so its lists of integers stay plain lists. */
export const toResult = (value: unknown): Json => write(value, FLOAT_LISTS);

function write(value: unknown, tagged: Lists): Json {
  if (typeof value === 'number') return Number.isFinite(value) ? value : { $number: `${value}` };
  if (typeof value === 'bigint') return `${value}`;
  if (typeof value !== 'object' || value === null) return (value ?? null) as Json;
  if (ArrayBuffer.isView(value)) {
    const [tag] = Object.entries(tagged).find(([, List]) => value instanceof List) ?? [];
    if (tag) return { [tag]: Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString('base64') };
  }
  if (Array.isArray(value) || ArrayBuffer.isView(value)) {
    return Array.from(value as unknown[], (item) => write(item, tagged));
  }
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, write(item, tagged)]));
}

export function fromLossless(value: Json): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(fromLossless);
  const entries = Object.entries(value);
  const [tag = '', text] = entries[0] ?? [];
  if (entries.length === 1 && typeof text === 'string') {
    if (tag === '$number') return Number(text);
    if (Object.hasOwn(LISTS, tag)) return readList(tag as keyof Lists, text);
  }
  return Object.fromEntries(entries.map(([key, item]) => [key, fromLossless(item)]));
}

function readList(tag: keyof Lists, base64: string): ArrayBufferView {
  const List = LISTS[tag];
  const { buffer } = new Uint8Array(Buffer.from(base64, 'base64'));
  return new List(buffer, 0, Math.floor(buffer.byteLength / List.BYTES_PER_ELEMENT));
}
