export type Scalar = 'bool' | 'string' | 'float32' | 'float64' | `int${8 | 16 | 32 | 64}` | `uint${8 | 16 | 32 | 64}`;

/** The structure of an action or a state value, in terms that every domain can map its own types to. */
export type Shape =
  /** `max` is the most UTF-8 bytes in a bounded string. */
  | { type: Scalar; max?: number }
  /** A list has a fixed `length`, at most `max` items, or neither. */
  | { type: 'list'; of: Shape; length?: number; max?: number }
  | { type: 'map'; of: Shape }
  | Struct;

export interface Struct {
  type: 'struct';
  name: string;
  /** In declaration order. */
  fields: Field[];
  /** Named values that conditions read as they read fields. No message carries them. */
  constants?: Constant[];
}

export interface Constant {
  name: string;
  type: Scalar;
  value: boolean | string | number | bigint;
}

export interface Field {
  name: string;
  shape: Shape;
  /** The value of the field when it is left out; without one it is zero, empty or false. */
  default?: unknown;
}

const MAX_NESTING = 64;

/** Throws if a value of this shape would nest too deep. Everything that walks a value stops where its shape does. */
export function checkNesting(shape: Shape, depth = 0): void {
  if (depth > MAX_NESTING) throw new Error(`it nests over ${MAX_NESTING} levels, or contains itself`);
  for (const part of partsOf(shape)) checkNesting(part, depth + 1);
}

/** Whether a float can be anywhere in a value of this shape. */
export function holdsFloats(shape: Shape): boolean {
  return isFloat(shape) || partsOf(shape).some(holdsFloats);
}

export const isFloat = ({ type }: Shape): boolean => type === 'float32' || type === 'float64';

/** The shape of a list's innermost items, or the shape itself if it is no list. */
export const innermost = (shape: Shape): Shape => (shape.type === 'list' ? innermost(shape.of) : shape);

export function fieldOf(shape: Shape, name: string): Shape | undefined {
  return shape.type === 'struct' ? shape.fields.find((field) => field.name === name)?.shape : undefined;
}

function partsOf(shape: Shape): Shape[] {
  if (shape.type === 'struct') return shape.fields.map((field) => field.shape);
  return shape.type === 'list' || shape.type === 'map' ? [shape.of] : [];
}
