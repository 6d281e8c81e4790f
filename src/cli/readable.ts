import { attempt } from '../core/errors.js';
import type { Json, JsonObject } from '../core/protocol/canonical.js';
import { fromLossless, toLossless } from '../core/protocol/lossless.js';

/** The value with each list that the log packs as base64 written out. NaN and the infinities keep their `$number` tag. */
export function readable(value: Json): Json {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(readable);
  const list = packedList(value);
  if (list) return Array.from(list, (number) => toLossless(number));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, readable(item)]));
}

/** A planner chooses the keys of a map, so only a lone key whose text really unpacks is taken for a tag. */
function packedList(value: JsonObject): ArrayLike<number | bigint> | undefined {
  const [tag, ...others] = Object.keys(value);
  if (!tag?.startsWith('$') || others.length > 0 || !isBase64(value[tag])) return undefined;
  const unpacked = attempt(() => fromLossless(value));
  return ArrayBuffer.isView(unpacked) || Array.isArray(unpacked) ? (unpacked as ArrayLike<number | bigint>) : undefined;
}

function isBase64(text: unknown): boolean {
  return typeof text === 'string' && Buffer.from(text, 'base64').toString('base64') === text;
}
