import type { Json } from '../../../core/protocol/canonical.js';

/** How far back the charts reach. */
export const WINDOW_MS = 60_000;

const MAX_FIELDS = 48;
const MAX_ITEMS = 16;
const TIMES = ['header', 'stamp', 'time_from_start'];

export type Numbers = Record<string, number>;

/** The numbers worth drawing, by path. A list of structures, such as a trajectory, stands for where it ends. */
export function numbersOf(value: Json | undefined): Numbers {
  const found: [string, number][] = [];
  const visit = (item: Json | undefined, path: string): void => {
    if (found.length >= MAX_FIELDS || item === null) return;
    if (typeof item === 'number' || typeof item === 'boolean') found.push([path, Number(item)]);
    else if (Array.isArray(item)) {
      const holdsStructs = typeof item[0] === 'object' && !Object.hasOwn(item[0] ?? {}, '$number');
      if (holdsStructs) visit(item.at(-1), `${path}[last]`);
      else if (item.length <= MAX_ITEMS) for (const [index, each] of item.entries()) visit(each, `${path}[${index}]`);
    } else if (typeof item === 'object') {
      for (const [key, each] of Object.entries(item)) {
        if (!TIMES.includes(key)) visit(each, path ? `${path}.${key}` : key);
      }
    }
  };
  visit(value, '');
  return Object.fromEntries(found);
}
