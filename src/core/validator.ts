import { createRequire } from 'node:module';
import type { Static, TObject, TProperties, TSchema, TUnsafe } from '@sinclair/typebox';
import { Ajv, type ErrorObject, type ValidateFunction } from 'ajv';

// Every start loads this, also the one that must stop a robot. So it is TypeBox 0.29, which is one file where recent
// series are 200, and it is required, because importing a CommonJS module first scans its source for names.
export const { Type }: typeof import('@sinclair/typebox') = createRequire(import.meta.url)('@sinclair/typebox');

/** Something wrong in a document, and where. */
export interface Problem {
  path: (string | number)[];
  message: string;
}

/** An object that has no other keys than these. */
export const closed = <P extends TProperties>(properties: P, options: object = {}): TObject<P> =>
  Type.Object(properties, { additionalProperties: false, ...options });

/** One of these strings. */
export const choice = <const V extends string>(values: readonly V[], options: object = {}): TUnsafe<V> =>
  Type.Unsafe<V>({ type: 'string', enum: values, ...options });

/**
 * An object with any keys.
 * `Type.Record` matches keys by a pattern, which leaves one that holds a newline unchecked.
 */
export const mapOf = <T extends TSchema>(item: T, options: object = {}): TUnsafe<Record<string, Static<T>>> =>
  Type.Unsafe({ ...options, type: 'object', additionalProperties: item });

// The schemas are the program's own, so checking them again at each start would only cost time.
const OPTIONS = { allowUnionTypes: true, validateSchema: false, meta: false, code: { optimize: false } };
const strict = new Ajv(OPTIONS);
const explaining = new Ajv({ ...OPTIONS, allErrors: true, useDefaults: true, verbose: true });

/** A test for signed documents, compiled at its first use. */
export function conformsTo<S extends TSchema>(schema: S): (value: unknown) => value is Static<S> {
  let validate: ValidateFunction | undefined;
  return (value): value is Static<S> => {
    validate ??= strict.compile(schema);
    return validate(value);
  };
}

/** Checks a document that a person wrote, and fills in its defaults. */
export function problemsIn(value: unknown, schema: object): Problem[] {
  const validate = explaining.compile(schema);
  if (validate(value)) return [];
  return (validate.errors ?? []).filter(({ keyword }) => keyword !== 'propertyNames').map(explain);
}

function explain({ instancePath, keyword, params, message, parentSchema, propertyName }: ErrorObject): Problem {
  const path = instancePath.split('/').slice(1);
  if (propertyName !== undefined) return { path: [...path, propertyName], message: `as a name, it ${message}` };
  if (keyword === 'additionalProperties') {
    const known = Object.keys(parentSchema?.properties ?? {}).join(', ');
    return { path: [...path, params.additionalProperty], message: `unknown key; the keys here are ${known}` };
  }
  if (keyword === 'enum') return { path, message: `must be one of ${params.allowedValues.join(', ')}` };
  if (keyword === 'const') return { path, message: `must be ${params.allowedValue} for this release of Interlock` };
  return { path, message: message ?? keyword };
}
