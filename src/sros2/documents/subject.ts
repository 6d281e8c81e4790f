// How each DDS decides that a grant's <subject_name> means a certificate. Both sides are text by then.
import type { Model } from './models.js';

type Matcher = (granted: string, subject: string) => boolean;
type Pair = [type: string, value: string];

/** Both vendors keep the pieces of a name in a table of this size. */
const MAX_PIECES = 20;

/** For each model, how its versions compare a grant's subject with a certificate's, oldest first. */
const VERSIONS: Record<Model['subjects'], [Matcher, ...Matcher[]]> = {
  attributes: [(granted, subject) => granted === subject || attributesOf(granted) === attributesOf(subject)],
  tokens: [
    // Cyclone DDS 0.10, and 11.
    (granted, subject) => holdsTokens(granted, escaped(subject), (text) => text),
    (granted, subject) => holdsTokens(granted, escaped(subject), withoutOuterSpaces),
  ],
  text: [
    // Fast DDS up to 2.10, and from 2.11.
    (granted, subject) => componentsOf(granted) === componentsOf(unescaped(subject)),
    (granted, subject) => findsEachPair(granted, unescaped(subject)),
  ],
};

/**
 * Whether a grant is for a certificate, whose subject is written as in RFC 2253.
 * `maybe` stands where versions differ: such a grant counts, but does not hide the ones after it.
 */
export function subjectMatch(granted: string, subject: string, model: Model): 'yes' | 'maybe' | 'no' {
  const answers = VERSIONS[model.subjects].map((matches) => matches(granted, subject));
  if (!answers.includes(false)) return 'yes';
  return answers.includes(true) || isOneLineForm(granted, subject, model) ? 'maybe' : 'no';
}

/** Whether the version that ROS 2 Humble ships gives a grant to a certificate. */
export function oldestVersionMatches(granted: string, subject: string, model: Model): boolean {
  return VERSIONS[model.subjects][0](granted, subject) || isOneLineForm(granted, subject, model);
}

/** The words of a certificate's subject. A grant that any model gives to it has them all, unless it is loose. */
export function subjectWords(subject: string): string[] {
  const words = wordsOf(withoutEscapes(subject));
  if (!isQuoted(subject)) return words;
  const unquotedWords = wordsOf(unquoted(unescaped(subject)));
  return words.filter((word) => unquotedWords.includes(word));
}

/** The words of a grant's subject, under each reading of its quotes and backslashes. */
export function grantWords(granted: string): string[] {
  const words = wordsOf(withoutEscapes(granted));
  return isQuoted(granted) ? [...words, ...wordsOf(unquoted(granted))] : words;
}

/** Whether Fast DDS may give a grant to certificates with other words, as it does `O=Acme,O=Acme` and `OU=`. */
export function isLoose(granted: string): boolean {
  const pairs = pairsOf(granted);
  const repeats = new Set(pairs.map((pair) => pair.join('\n'))).size < pairs.length;
  return repeats || pairs.length === MAX_PIECES || pairs.some(([, value]) => value === '');
}

function wordsOf(name: string): string[] {
  return (
    name
      .replace(/\P{ASCII}/gu, '')
      .toLowerCase()
      .match(/[a-z\d_]+/g) ?? []
  );
}

const isQuoted = (name: string): boolean => /["\\]/.test(name);
const unquoted = (name: string): string => name.replace(/["\\]/g, '');
const withoutOuterSpaces = (text: string): string => text.replace(/^ +|(?<! ) +$/g, '');

function withoutEscapes(name: string): string {
  return name.replace(/\\x?[89A-F][\dA-F]|\\|\P{ASCII}/gu, '');
}

/** How Cyclone DDS spells a certificate's subject: `é` is `\C3\A9`. */
function escaped(name: string): string {
  return name.replace(/\P{ASCII}+/gu, (text) => Buffer.from(text).toString('hex').toUpperCase().replace(/../g, '\\$&'));
}

/** How Fast DDS spells it: `\C3\A9` is `é`. */
function unescaped(name: string): string {
  return name.replace(/\\\\|((?:\\[89A-F][\dA-F])+)/g, (whole, bytes?: string) =>
    bytes ? Buffer.from(bytes.replaceAll('\\', ''), 'hex').toString() : whole,
  );
}

function splitName(name: string, separator: ',' | '/'): string[] {
  return name.split(separator === ',' ? /(?<!\\),/ : /\/(?=[\w.]+=)/).filter((part) => part.trim());
}

/** The attributes in any order, with commas or in the one-line form. */
function attributesOf(name: string): string {
  const attributes = splitName(unescaped(name), name.startsWith('/') ? '/' : ',').map((part) => {
    const [type = '', ...value] = part.split('=');
    return `${type.trim().toUpperCase()}=${value.join('=').trim()}`;
  });
  return attributes.sort().join('\n');
}

/** A Fast DDS reader also takes OpenSSL's one-line form, whose escapes depend on the OpenSSL version. */
function isOneLineForm(granted: string, subject: string, model: Model): boolean {
  if (model.subjects !== 'text' || !granted.startsWith('/')) return false;
  return withoutEscapes(granted) === withoutEscapes(`/${splitName(subject, ',').reverse().join('/')}`);
}

/** Older Fast DDS compares the pieces between commas without their outer spaces, and stops at an empty one. */
function componentsOf(name: string): string {
  const pieces = `${name},`.split(',');
  return pieces.slice(0, pieces.indexOf('')).map(withoutOuterSpaces).join(',');
}

/** Newer Fast DDS wants as many pairs on each side, and looks the grant's up. A missing value equals an empty one. */
function findsEachPair(granted: string, subject: string): boolean {
  const wanted = pairsOf(granted);
  const held = pairsOf(subject);
  const firstValue = (type: string) => held.find((pair) => pair[0] === type)?.[1] ?? '';
  return wanted.length === held.length && wanted.every(([type, value]) => firstValue(type) === value);
}

/** The pairs that newer Fast DDS reads, without quotes and backslashes. It drops whatever follows the last `=` pair. */
function pairsOf(name: string): Pair[] {
  const pairs: Pair[] = [];
  let rest = name;
  const takeUpTo = (end: number) => {
    // Asked for a piece of no length, Fast DDS takes all that is left.
    const piece = end === 0 ? rest : rest.slice(0, end);
    rest = rest.slice(end + 1);
    return unquoted(withoutOuterSpaces(piece));
  };
  while (pairs.length < MAX_PIECES) {
    rest = rest.replace(/^ +/, '');
    const equals = findUnquoted(rest, '=');
    if (equals >= rest.length) break;
    const type = takeUpTo(equals);
    pairs.push([type, takeUpTo(findUnquoted(rest, ','))]);
  }
  return pairs;
}

/** Where a character first stands outside quotes and not after a backslash, or else a place past the end. */
function findUnquoted(text: string, character: string): number {
  let inQuotes = false;
  let at = 0;
  while (at < text.length && (inQuotes || text[at] !== character)) {
    if (text[at] === '"') inQuotes = !inQuotes;
    at += text[at] === '\\' ? 2 : 1;
  }
  return at;
}

/** Cyclone DDS cuts both names at `,`, `/` and `|`, and looks each of the certificate's tokens up in the grant's. */
function holdsTokens(granted: string, subject: string, tidy: (text: string) => string): boolean {
  if (/(^|[,/|])[,/|]/.test(subject)) return false;
  const tokensOf = (name: string) =>
    name
      .split(/[,/|]/)
      .filter(Boolean)
      .map((token): Pair => {
        const equals = `${token}=`.indexOf('=');
        return [tidy(token.slice(0, equals)), tidy(token.slice(equals + 1))];
      });
  const offered = tokensOf(granted);
  const firstValue = (type: string) => offered.find((pair) => pair[0] === type)?.[1];
  return offered.length <= MAX_PIECES && tokensOf(subject).every(([type, value]) => firstValue(type) === value);
}
