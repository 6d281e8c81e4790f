import type { Json } from '../core/protocol/canonical.js';
import { readable } from './readable.js';

const MOST_LEAVES = 8;
const MOST_CHARACTERS = 80;
const DIGITS = 6;
const NOT_FINITE = /^(NaN|-?Infinity)$/;

type Leaf = string | number | boolean | null;

/** A planner chooses the keys of a map. */
const nameOf = (key: string): string => (/^\w{1,64}$/.test(key) ? key : JSON.stringify(key.slice(0, 64)));

function* leaves(value: Json, path = ''): Generator<[path: string, leaf: Leaf]> {
  if (typeof value !== 'object' || value === null) return yield [path, value];
  const entries = Object.entries(value);
  const [key, item] = entries[0] ?? [];
  if (entries.length === 1 && key === '$number' && typeof item === 'string' && NOT_FINITE.test(item)) {
    return yield [path, Number(item)];
  }
  for (const [key, item] of entries) yield* leaves(item, `${path && `${path}.`}${nameOf(key)}`);
}

/** Fractions are rounded, so that a float32 of 0.2 reads as 0.2. A leaf that is not there is a dash. */
function spell(leaf: Leaf | undefined): string {
  if (leaf === undefined) return '-';
  if (typeof leaf !== 'number') return JSON.stringify(leaf).slice(0, MOST_CHARACTERS);
  return `${Number.isInteger(leaf) ? leaf : Number(leaf.toPrecision(DIGITS))}`;
}

const firstFew = (fields: string[]): string =>
  [...fields.slice(0, MOST_LEAVES), ...(fields.length > MOST_LEAVES ? ['…'] : [])].join(' ');

/** The fields of an action that are not zero or empty, as `linear.x=0.5`. */
export function brief(value: Json | undefined): string {
  if (value === undefined) return '-';
  const fields: string[] = [];
  for (const [path, leaf] of leaves(readable(value))) {
    if (leaf || Number.isNaN(leaf)) fields.push(`${path}=${spell(leaf)}`);
    if (fields.length > MOST_LEAVES) break;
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
  const side = (own: Map<string, Leaf>) =>
    changed.map((path) => {
      const leaf = own.get(path);
      const hiddenByRounding = typeof leaf === 'number' && spell(was.get(path)) === spell(is.get(path));
      return `${path}=${hiddenByRounding ? leaf : spell(leaf)}`;
    });
  return [firstFew(side(was)), firstFew(side(is))];
}

/** NaN equals NaN, and zero equals negative zero. */
const same = (one: Leaf | undefined, other: Leaf | undefined): boolean => one === other || Object.is(one, other);
