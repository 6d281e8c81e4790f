import type { Json, JsonObject } from './canonical.js';

/** JSON has no NaN, so this text stands for it in a float field: in proposals, bundles, parameters and the log. */
export const NAN_TEXT = 'NaN';

/**
 * The action with a real NaN wherever a field in its `allow_nan` holds the text. A path reaches every item of each
 * list on its way. It needs no schema, since adapters have none, and it leaves `action` as it was.
 */
export function withRealNaN(action: JsonObject, allowNan: readonly string[] | undefined): JsonObject {
  if (!allowNan) return action;
  return allowNan.reduce((value, path) => restore(value, path.split('.')) as JsonObject, action);
}

function restore(value: Json, path: string[]): Json {
  if (Array.isArray(value)) return value.map((item) => restore(item, path));
  const [name, ...rest] = path;
  if (name === undefined) return value === NAN_TEXT ? Number.NaN : value;
  if (typeof value !== 'object' || value === null || !Object.hasOwn(value, name)) return value;
  return { ...value, [name]: restore(value[name] as Json, rest) };
}
