/** In all three, `*` and `?` cross `/` and backslash escapes nothing. They differ inside brackets. */
export type Dialect = 'posix' | 'glibc' | 'cyclonedds';

/** One byte that lies in one of the inclusive `ranges`, or when `negated` in none of them. */
export interface ByteSet {
  negated: boolean;
  ranges: [number, number][];
}
export type GlobToken = '*' | ByteSet;

/** A bracket expression, and the position after it. */
interface Bracket {
  set: ByteSet;
  next: number;
}

const MAX_PATTERN_LENGTH = 512;
const MAX_SETS = 32;
const NOTHING: ByteSet = { negated: false, ranges: [] };
const ANY: ByteSet = { negated: true, ranges: [] };
/** Each character class as pairs of a first and a last character. */
const CLASSES = new Map(
  Object.entries({
    alnum: '09AZaz',
    alpha: 'AZaz',
    blank: '\t\t  ',
    cntrl: '\0\x1f\x7f\x7f',
    digit: '09',
    graph: '!~',
    lower: 'az',
    print: ' ~',
    punct: '!/:@[`{~',
    space: '\t\r  ',
    upper: 'AZ',
    xdigit: '09AFaf',
  }),
);

export function isLiteral(pattern: string): boolean {
  return !/[*?[]/.test(pattern);
}

/** False only where no name can match both patterns, because they differ before either has a wildcard. */
export function stemsOverlap(one: string, other: string): boolean {
  const first = one.replace(/[*?[].*/s, '');
  const second = other.replace(/[*?[].*/s, '');
  return first.startsWith(second) || second.startsWith(first);
}

/** Says why a pattern is refused: it is too long, or its meaning depends on the reader's C library and locale. */
export function globProblem(pattern: string): string | undefined {
  if (pattern.length > MAX_PATTERN_LENGTH) return `a pattern is longer than ${MAX_PATTERN_LENGTH} characters`;
  if (isLiteral(pattern)) return undefined;
  if (pattern.split(/[?[]/).length > MAX_SETS + 1) return `a pattern has more than ${MAX_SETS} of ? and [`;
  if (!pattern.includes('[')) return undefined;
  const rest = pattern.replace(/(?<!-)\[:(\w+):\]/g, (whole, name) => (CLASSES.has(name) ? 'c' : whole));
  const unclear = /\[.*\[[.=:]/s.test(rest) || /\[[^\]]*-$|\[[!^]?\][^\]]*-$/.test(rest);
  return unclear ? `the pattern ${pattern} has no portable meaning; list the names` : undefined;
}

/** A pattern as the steps that a name's UTF-8 bytes must take. */
export function globTokens(pattern: string, dialect: Dialect): GlobToken[] {
  const bytes = Buffer.from(pattern).toString('latin1');
  const tokens: GlobToken[] = [];
  let at = 0;
  while (at < bytes.length) {
    const character = bytes[at];
    if (character === '[') {
      const bracket = dialect === 'cyclonedds' ? cycloneBracket(bytes, at + 1) : posixBracket(bytes, at + 1, dialect);
      tokens.push(bracket.set);
      at = bracket.next;
      continue;
    }
    if (character === '?') tokens.push(ANY);
    else if (character !== '*') tokens.push(only(bytes.charCodeAt(at)));
    else if (tokens.at(-1) !== '*') tokens.push('*');
    at++;
  }
  return tokens;
}

/** Takes at most pattern length × name length steps: only the latest `*` is ever tried again. */
export function globMatches(pattern: string, name: string, dialect: Dialect): boolean {
  const wildcard = pattern.search(/[*?[]/);
  if (wildcard < 0) return pattern === name;
  if (!name.startsWith(pattern.slice(0, wildcard))) return false;
  if (wildcard === pattern.length - 1 && pattern.endsWith('*')) return true;
  const tokens = globTokens(pattern, dialect);
  const bytes = Buffer.from(name);
  let step = 0;
  let at = 0;
  // The latest `*`, and where in the name its match ends for now.
  let star = -1;
  let starEnd = 0;
  while (at < bytes.length) {
    const token = tokens[step];
    if (token === '*') {
      star = step;
      starEnd = at;
      step++;
    } else if (token && holds(token, bytes[at] as number)) {
      step++;
      at++;
    } else if (star >= 0) {
      starEnd++;
      step = star + 1;
      at = starEnd;
    } else {
      return false;
    }
  }
  return tokens.slice(step).every((token) => token === '*');
}

export function holds({ negated, ranges }: ByteSet, byte: number): boolean {
  return ranges.some(([low, high]) => low <= byte && byte <= high) !== negated;
}

function only(byte: number): ByteSet {
  return { negated: false, ranges: [[byte, byte]] };
}

/** A bracket that never closes is an ordinary `[`. */
function posixBracket(pattern: string, start: number, dialect: Dialect): Bracket {
  const negated = pattern[start] === '!' || (pattern[start] === '^' && dialect === 'glibc');
  const first = start + Number(negated);
  const ranges: ByteSet['ranges'] = [];
  for (let at = first; at < pattern.length; ) {
    if (pattern[at] === ']' && at > first) return { set: { negated, ranges }, next: at + 1 };
    const [named = '', name = ''] = /^\[:(\w+):\]/.exec(pattern.slice(at, at + 10)) ?? [];
    const ends = CLASSES.get(name);
    if (ends) {
      for (let end = 0; end < ends.length; end += 2) ranges.push([ends.charCodeAt(end), ends.charCodeAt(end + 1)]);
      at += named.length;
    } else {
      const last = pattern[at + 1] === '-' && (pattern[at + 2] ?? ']') !== ']' ? at + 2 : at;
      ranges.push([pattern.charCodeAt(at), pattern.charCodeAt(last)]);
      at = last + 1;
    }
  }
  return { set: only('['.charCodeAt(0)), next: start };
}

/** Cyclone DDS has no classes, counts the closing `]` as a member, and matches nothing after a malformed bracket. */
function cycloneBracket(pattern: string, start: number): Bracket {
  const negated = pattern[start] === '!';
  const ranges: ByteSet['ranges'] = [];
  let at = start + Number(negated);
  for (let closed = pattern[at] === ']'; !closed; ) {
    const last = pattern[at + 1] === '-' ? at + 2 : at;
    if (last >= pattern.length || (last > at && pattern[last] === ']')) return { set: NOTHING, next: pattern.length };
    ranges.push([pattern.charCodeAt(at), pattern.charCodeAt(last)]);
    closed = pattern[at] === ']';
    at = last + 1;
  }
  return { set: { negated, ranges }, next: at };
}
