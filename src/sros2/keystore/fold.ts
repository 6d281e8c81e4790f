import { memo } from '../audit/memo.js';

/** How many of a name's last characters are folded. The audit reads no pattern with more sets than this. */
const MOST_PLACES = 32;

/** Other names are left alone: Cyclone DDS would read a `-` after a set as part of it. */
const isPlain = (pattern: string): boolean => /^[\w/]+$/.test(pattern);

/** A name, as the characters before the place that is being folded and the pattern after it. */
interface Split {
  head: string;
  tail: string;
}

/**
 * Writes like names as patterns that match the same ROS 2 names: `cell_1` and `cell_2` become `cell_[12]`.
 * Names merge only where they are equal in all but one place, so no other combination gets in.
 */
export function foldNames(patterns: string[]): string[] {
  let names: Split[] = [...new Set(patterns.filter(isPlain))].map((head) => ({ head, tail: '' }));
  for (let place = 0; place < MOST_PLACES; place++) names = foldLastCharacter(names);
  return [...patterns.filter((pattern) => !isPlain(pattern)), ...names.map(({ head, tail }) => head + tail)];
}

/** Moves each head's last character to its tail, merging the names that differ only in that letter or digit. */
function foldLastCharacter(names: Split[]): Split[] {
  const groups = new Map<string, Split & { characters: string[] }>();
  for (const { head: whole, tail } of names) {
    const head = whole.slice(0, -1);
    const character = whole.slice(-1);
    // Within brackets, the vendors read only letters and digits alike.
    const kind = /[A-Za-z\d]/.test(character) ? 'alphanumeric' : character;
    memo(groups, `${head}\n${kind}\n${tail}`, () => ({ head, tail, characters: [] })).characters.push(character);
  }
  return [...groups.values()].map(({ head, tail, characters }) => {
    const set = characters.sort().join('');
    return { head, tail: (characters.length > 1 ? `[${set}]` : set) + tail };
  });
}
