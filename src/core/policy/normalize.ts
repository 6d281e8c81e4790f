import { NAN_TEXT } from '../protocol/allow-nan.js';
import type { Json, JsonObject } from '../protocol/canonical.js';
import { JsonSize } from './json-size.js';
import type { Shape, Struct } from './shape.js';

/** A value that does not fit its shape. */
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

type Normalize = (size: JsonSize, value: unknown) => Json;

/**
 * Compiles a function that copies an untrusted value into the one form that is judged, signed and enacted: every
 * field present, float32 rounded, negative zero made zero, 64-bit integers as decimal strings, lists as arrays.
 * Other non-finite numbers than `allowNan`'s pass, for `builtin.finite` to judge. The function throws a SchemaError, or
 * `FaultError` as soon as the copy is sure to pass `maxBytes`.
 */
export function normalizer(shape: Struct, options: Options = {}): (value: unknown) => JsonObject {
  const { allowNan = [], maxBytes = Infinity } = options;
  const nanPaths = allowNan.map((path) => path.split('.'));
  const normalize = struct(shape, nanPaths);
  return (value) => normalize(new JsonSize(maxBytes), value) as JsonObject;
}

/** `nanPaths` holds what is left of each `allowNan` path that leads through this shape. */
function compile(shape: Shape, nanPaths: string[][]): Normalize {
  switch (shape.type) {
    case 'struct':
      return struct(shape, nanPaths);
    case 'list':
      return list(shape, nanPaths);
    case 'map':
      return map(shape.of);
    case 'string':
      return text(shape.max ?? Infinity);
    case 'bool':
      return bool;
    case 'float32':
    case 'float64':
      return float(shape.type, nanPaths.length > 0);
    default:
      return integer(shape.type);
  }
}

function struct(shape: Struct, nanPaths: string[][]): Normalize {
  const fields = shape.fields.map((field) => {
    const within = nanPaths.filter(([name]) => name === field.name).map((path) => path.slice(1));
    return { name: field.name, default: field.default, normalize: compile(field.shape, within) };
  });
  // In canonical order, which is then the quickest to write.
  fields.sort((a, b) => (a.name < b.name ? -1 : 1));
  const names = new Set(fields.map(({ name }) => name));
  const frame = frameBytes(shape);
  return (size, value = {}) => {
    const source = asObject(value);
    for (const name in source) {
      if (!names.has(name)) throw new SchemaError(`has no field ${JSON.stringify(name.slice(0, 64))}`);
    }
    size.add(frame);
    const copy: JsonObject = {};
    for (const field of fields) {
      const item = source[field.name];
      copy[field.name] = at(field.name, field.normalize, size, item === undefined ? field.default : item);
    }
    return copy;
  };
}

function list(shape: Shape & { type: 'list' }, nanPaths: string[][]): Normalize {
  const item = compile(shape.of, nanPaths);
  const leastPerItem = leastJsonBytes(shape.of);
  const fixed = shape.length;
  const max = fixed ?? shape.max ?? Infinity;
  return (size, value) => {
    if (value !== undefined && !Array.isArray(value) && !ArrayBuffer.isView(value)) misfit('is not a list');
    const source = value as ArrayLike<unknown> | undefined;
    const length = source?.length ?? fixed ?? 0;
    if (length > max || length < (fixed ?? 0)) misfit(`must have ${fixed ? '' : 'at most '}${max} items`);
    size.add(punctuationBytes(length));
    size.expect(length * leastPerItem);
    const copy: Json[] = [];
    for (let index = 0; index < length; index++) copy.push(at(index, item, size, source?.[index]));
    return copy;
  };
}

function map(of: Shape): Normalize {
  const key = text(Infinity);
  const item = compile(of, []);
  return (size, value = {}) => {
    const source = asObject(value);
    const names = Object.keys(source);
    const colons = names.length;
    size.add(punctuationBytes(names.length) + colons);
    return Object.fromEntries(names.map((name) => [key(size, name), at(name, item, size, source[name])]));
  };
}

function text(maxBytes: number): Normalize {
  return (size, value = '') => {
    if (typeof value !== 'string' || !value.isWellFormed()) return misfit('is not Unicode text');
    // C strings end at a NUL, so the target would get less than was signed.
    if (value.includes('\0')) misfit('holds a NUL character');
    if (Buffer.byteLength(value) > maxBytes) misfit(`is longer than ${maxBytes} bytes`);
    return size.addText(value);
  };
}

function bool(size: JsonSize, value: unknown = false): boolean {
  if (typeof value !== 'boolean') misfit('is not true or false');
  size.add(`${value}`.length);
  return value;
}

function float(type: 'float32' | 'float64', mayBeNaN: boolean): Normalize {
  const single = type === 'float32';
  return (size, value = 0) => {
    const number = typeof value === 'number' ? value : spelledFloat(value);
    if (mayBeNaN && Number.isNaN(number)) return size.addText(NAN_TEXT);
    return size.addNumber((single ? Math.fround(number) : number) + 0);
  };
}

/** The numbers that arrive as text because JSON cannot hold them: NaN, and a wide integer from a YAML file. */
function spelledFloat(value: unknown): number {
  const wide = typeof value === 'string' && /^-?\d+$/.test(value) && !Number.isSafeInteger(Number(value));
  return wide || value === NAN_TEXT ? Number(value) : misfit('is not a number');
}

function integer(type: string): Normalize {
  const bits = BigInt(type.replace(/\D/g, ''));
  const min = type.startsWith('u') ? 0n : -(2n ** (bits - 1n));
  const max = min + 2n ** bits - 1n;
  const low = Number(min);
  const high = Number(max);
  const problem = `is not a whole number from ${min} to ${max}`;
  const fits = (value: unknown): value is number =>
    typeof value === 'number' && Number.isInteger(value) && value >= low && value <= high;
  if (bits < 64n) return (size, value = 0) => (fits(value) ? size.addNumber(value + 0) : misfit(problem));
  return (size, value = 0) => {
    if (fits(value) && !Number.isSafeInteger(value)) misfit('may have been rounded; write all its digits, in quotes');
    const exact = typeof value === 'bigint' || fits(value) || (typeof value === 'string' && /^-?\d{1,20}$/.test(value));
    const whole = exact ? BigInt(value) : misfit(problem);
    return whole >= min && whole <= max ? size.addText(`${whole}`) : misfit(problem);
  };
}

/** The brackets and commas around that many items. */
const punctuationBytes = (items: number): number => 2 + Math.max(items - 1, 0);

/** A struct's JSON without its values. */
function frameBytes({ fields }: Struct): number {
  return fields.reduce((sum, { name }) => sum + Buffer.byteLength(`"${name}":`), punctuationBytes(fields.length));
}

/** No value of this shape takes less as JSON. */
export function leastJsonBytes(shape: Shape): number {
  if (shape.type === 'struct')
    return shape.fields.reduce((sum, one) => sum + leastJsonBytes(one.shape), frameBytes(shape));
  if (shape.type === 'bool') return 'true'.length;
  if (shape.type !== 'list') return 1;
  const length = shape.length ?? 0;
  return punctuationBytes(length) + length * leastJsonBytes(shape.of);
}

function at(key: string | number, normalize: Normalize, size: JsonSize, value: unknown): Json {
  try {
    return normalize(size, value);
  } catch (error) {
    if (error instanceof SchemaError) error.path.unshift(key);
    throw error;
  }
}

function asObject(value: unknown): Record<string, unknown> {
  const isList = Array.isArray(value) || ArrayBuffer.isView(value);
  if (typeof value !== 'object' || value === null || isList) misfit('is not an object');
  return value as Record<string, unknown>;
}

function misfit(problem: string): never {
  throw new SchemaError(problem);
}
