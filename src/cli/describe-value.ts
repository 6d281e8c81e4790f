import type { Json } from '../core/protocol/canonical.js';
import { readable } from './readable.js';

const MAX_LEAVES = 8;
const MAX_CHARACTERS = 80;
const DIGITS = 6;
const NOT_FINITE = /^(NaN|-?Infinity)$/;

type Leaf = string | number | boolean | null;

/** A planner chooses the keys of a map, so an odd one is quoted and cut short. */
function nameOf(key: string): string {
  return /^\w{1,64}$/.test(key) ? key : JSON.stringify(key.slice(0, 64));
}

function* leaves(value: Json, path = ''): Generator<[path: string, leaf: Leaf]> {
  if (typeof value !== 'object' || value === null) {
    yield [path, value];
    return;
  }
  const entries = Object.entries(value);
  const { $number: tagged } = value as { $number?: Json };
  if (entries.length === 1 && typeof tagged === 'string' && NOT_FINITE.test(tagged)) {
    yield [path, Number(tagged)];
    return;
  }
  const prefix = path ? `${path}.` : '';
  for (const [key, item] of entries) yield* leaves(item, prefix + nameOf(key));
}

/** Fractions are rounded, so that a float32 of 0.2 reads as 0.2. A leaf that is not there is a dash. */
function spell(leaf: Leaf | undefined): string {
  if (leaf === undefined) return '-';
  if (typeof leaf !== 'number') return JSON.stringify(leaf).slice(0, MAX_CHARACTERS);
  return `${Number.isInteger(leaf) ? leaf : Number(leaf.toPrecision(DIGITS))}`;
}

function firstFew(fields: string[]): string {
  const shown = fields.slice(0, MAX_LEAVES).join(' ');
  return fields.length > MAX_LEAVES ? `${shown} …` : shown;
}

/** The fields of an action that are not zero or empty, as `linear.x=0.5`. */
export function brief(value: Json | undefined): string {
  if (value === undefined) return '-';
  const fields: string[] = [];
  for (const [path, leaf] of leaves(readable(value))) {
    if (leaf || Number.isNaN(leaf)) fields.push(`${path}=${spell(leaf)}`);
    if (fields.length > MAX_LEAVES) break;
  }
  return firstFew(fields) || '(all zero)';
}

/** The fields in which two actions differ, as each has them. Nothing if they are equal, or there are not two. */
export function briefChange(before: Json | undefined, after: Json | undefined): [string, string] | undefined {
  if (before === undefined || after === undefined) return undefined;
  const was = new Map(leaves(readable(before)));
  const is = new Map(leaves(readable(after)));
  const changed = [...new Set([...was.keys(), ...is.keys()])].filter((path) => !same(was.get(path), is.get(path)));
  if (changed.length === 0) return undefined;
  const side = (own: Map<string, Leaf>): string[] =>
    changed.map((path) => {
      const leaf = own.get(path);
      const hiddenByRounding = typeof leaf === 'number' && spell(was.get(path)) === spell(is.get(path));
      return `${path}=${hiddenByRounding ? leaf : spell(leaf)}`;
    });
  return [firstFew(side(was)), firstFew(side(is))];
}

/** NaN equals NaN, and zero equals negative zero. */
function same(one: Leaf | undefined, other: Leaf | undefined): boolean {
  return one === other || Object.is(one, other);
}
