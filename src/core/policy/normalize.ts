import { isTypedArray } from 'node:util/types';
import { NAN_TEXT } from '../protocol/allow-nan.js';
import type { JsonObject } from '../protocol/canonical.js';
import { frameBytes, JsonSize, leastJsonBytes, punctuationBytes } from './json-size.js';
import type { Shape, Struct } from './shape.js';

/** A value that does not fit its shape. It is no Error, because a planner can cause many and a stack is costly. */
export class SchemaError {
  readonly path: (string | number)[] = [];
  constructor(readonly problem: string) {}

  toString(): string {
    return `${this.path.join('.') || 'the value'} ${this.problem}`;
  }
}

interface Options {
  /** Dotted paths of the floats in which a NaN becomes `NAN_TEXT`. */
  allowNan?: readonly string[];
  /** The most that the result may take as JSON. */
  maxBytes?: number;
}

interface Context {
  /** What is left of each `allowNan` path that leads through this shape. */
  nanPaths: string[][];
  /** Whether the copy is a state's message, which is never signed and so need not be JSON. */
  isState: boolean;
}

type Normalize = (size: JsonSize, value: unknown) => unknown;

/**
 * Compiles a function that copies an untrusted value into the one form that is judged, signed and enacted: every
 * field present, float32 rounded, negative zero made zero, 64-bit integers as decimal strings, lists as arrays.
 * Other non-finite numbers than `allowNan`'s pass, for `builtin.finite` to judge. The function throws a SchemaError, or
 * a FaultError as soon as the copy is sure to pass `maxBytes`.
 */
export function normalizer(shape: Struct, options: Options = {}): (value: unknown) => JsonObject {
  const { allowNan = [], maxBytes = Infinity } = options;
  const normalize = struct(shape, { nanPaths: allowNan.map((path) => path.split('.')), isState: false });
  return (value) => normalize(new JsonSize(maxBytes), value) as JsonObject;
}

/** As `normalizer`, but it keeps what a driver's message may hold: typed arrays, BigInts and NUL characters. */
export function stateCopier(shape: Struct): (message: unknown) => Record<string, unknown> {
  const normalize = struct(shape, { nanPaths: [], isState: true });
  return (message) => normalize(new JsonSize(Infinity), message) as Record<string, unknown>;
}

function compile(shape: Shape, context: Context): Normalize {
  switch (shape.type) {
    case 'struct':
      return struct(shape, context);
    case 'list':
      return list(shape, context);
    case 'map':
      return map(shape.of, context);
    case 'string':
      return text(shape.max ?? Infinity, context);
    case 'bool':
      return bool;
    case 'float32':
    case 'float64':
      return float(shape.type, context.nanPaths.length > 0);
    default:
      return integer(shape.type, context);
  }
}

function struct(shape: Struct, context: Context): Normalize {
  const fields = shape.fields.map((field) => {
    const nanPaths = context.nanPaths.filter(([name]) => name === field.name).map((path) => path.slice(1));
    return { name: field.name, default: field.default, normalize: compile(field.shape, { ...context, nanPaths }) };
  });
  // A copy whose keys are already in canonical order is the quickest to sign.
  fields.sort((a, b) => (a.name < b.name ? -1 : 1));
  const names = new Set(fields.map(({ name }) => name));
  const frame = frameBytes(shape);
  return (size, value = {}) => {
    const source = asObject(value);
    for (const name in source) {
      if (!names.has(name)) throw new SchemaError(`has no field ${JSON.stringify(name.slice(0, 64))}`);
    }
    size.add(frame);
    const copy: Record<string, unknown> = {};
    for (const field of fields) {
      const item = source[field.name];
      copy[field.name] = normalizePart(field.name, field.normalize, size, item === undefined ? field.default : item);
    }
    return copy;
  };
}

function list(shape: Shape & { type: 'list' }, context: Context): Normalize {
  const item = compile(shape.of, context);
  const leastPerItem = leastJsonBytes(shape.of);
  const fixed = shape.length;
  const max = fixed ?? shape.max ?? Infinity;
  return (size, value) => {
    if (value !== undefined && !Array.isArray(value) && !isTypedArray(value)) throw new SchemaError('is not a list');
    const source = value as ArrayLike<unknown> | undefined;
    const length = source?.length ?? fixed ?? 0;
    if (length > max || length < (fixed ?? 0)) {
      throw new SchemaError(`must have ${fixed ? '' : 'at most '}${max} items`);
    }
    // This is the `slice` of every typed array. A Buffer's own would not copy.
    if (context.isState && isTypedArrayOf(shape.of, value)) return Uint8Array.prototype.slice.call(value);

    size.add(punctuationBytes(length));
    size.expect(length * leastPerItem);
    const copy: unknown[] = [];
    for (let index = 0; index < length; index++) copy.push(normalizePart(index, item, size, source?.[index]));
    return copy;
  };
}

/** A `Float32Array` for `float32`, and so on. Its items need no check. */
function isTypedArrayOf(item: Shape, value: unknown): boolean {
  return isTypedArray(value) && value[Symbol.toStringTag].toLowerCase() === `${item.type}array`;
}

function map(of: Shape, context: Context): Normalize {
  const key = text(Infinity, context);
  const item = compile(of, { ...context, nanPaths: [] });
  return (size, value = {}) => {
    const source = asObject(value);
    const names = Object.keys(source);
    const colons = names.length;
    size.add(punctuationBytes(names.length) + colons);
    return Object.fromEntries(names.map((name) => [key(size, name), normalizePart(name, item, size, source[name])]));
  };
}

function text(maxBytes: number, { isState }: Context): Normalize {
  return (size, value = '') => {
    if (typeof value !== 'string' || !value.isWellFormed()) throw new SchemaError('is not Unicode text');
    // C strings end at a NUL, so the target would get less than was signed.
    if (!isState && value.includes('\0')) throw new SchemaError('holds a NUL character');
    if (Buffer.byteLength(value) > maxBytes) throw new SchemaError(`is longer than ${maxBytes} bytes`);
    return size.addText(value);
  };
}

function bool(size: JsonSize, value: unknown = false): boolean {
  if (typeof value !== 'boolean') throw new SchemaError('is not true or false');
  size.add(`${value}`.length);
  return value;
}

function float(type: 'float32' | 'float64', mayBeNaN: boolean): Normalize {
  const single = type === 'float32';
  return (size, value = 0) => {
    const number = typeof value === 'number' ? value : floatFromText(value);
    if (mayBeNaN && Number.isNaN(number)) return size.addText(NAN_TEXT);
    // Adding zero turns a negative zero into zero.
    return size.addNumber((single ? Math.fround(number) : number) + 0);
  };
}

/** The numbers that arrive as text because JSON cannot hold them: NaN, and a wide integer from a YAML file. */
function floatFromText(value: unknown): number {
  const wide = typeof value === 'string' && /^-?\d+$/.test(value) && !Number.isSafeInteger(Number(value));
  if (!wide && value !== NAN_TEXT) throw new SchemaError('is not a number');
  return Number(value);
}

function integer(type: string, { isState }: Context): Normalize {
  const bits = BigInt(type.replace(/\D/g, ''));
  const min = type.startsWith('u') ? 0n : -(2n ** (bits - 1n));
  const max = min + 2n ** bits - 1n;
  const low = Number(min);
  const high = Number(max);
  const problem = `is not a whole number from ${min} to ${max}`;
  const fits = (value: unknown): value is number =>
    typeof value === 'number' && Number.isInteger(value) && value >= low && value <= high;

  const narrow: Normalize = (size, value = 0) => {
    if (!fits(value)) throw new SchemaError(problem);
    return size.addNumber(value + 0);
  };
  const wide: Normalize = (size, value = 0) => {
    if (fits(value) && !Number.isSafeInteger(value)) {
      throw new SchemaError('may have been rounded; write all its digits, in quotes');
    }
    const exact = typeof value === 'bigint' || fits(value) || (typeof value === 'string' && /^-?\d{1,20}$/.test(value));
    if (!exact) throw new SchemaError(problem);
    const whole = BigInt(value);
    if (whole < min || whole > max) throw new SchemaError(problem);
    return isState ? whole : size.addText(`${whole}`);
  };
  return bits < 64n ? narrow : wide;
}

/** Normalises a field or an item, and adds its key to the path of any SchemaError. */
function normalizePart(key: string | number, normalize: Normalize, size: JsonSize, value: unknown): unknown {
  try {
    return normalize(size, value);
  } catch (error) {
    if (error instanceof SchemaError) error.path.unshift(key);
    throw error;
  }
}

/** A typed array, a Map and a Promise each have a tag. They would otherwise pass for a value with no fields. */
function asObject(value: unknown): Record<string, unknown> {
  if (typeof value !== 'object' || value === null || Array.isArray(value) || Symbol.toStringTag in value) {
    throw new SchemaError('is not an object');
  }
  return value as Record<string, unknown>;
}
