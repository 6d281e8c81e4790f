import { posix } from 'node:path';

/** Absolute, with no `.`, `..`, doubled or final `/`. */
export const normalised = (path: string): string => posix.resolve('/', path);

/** Whether either of two normalised paths holds the other. */
export function pathsOverlap(one: string, other: string): boolean {
  const a = posix.join(one, '/');
  const b = posix.join(other, '/');
  return a.startsWith(b) || b.startsWith(a);
}
