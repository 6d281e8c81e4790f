import { CharSet, DFA, FAIterators, JS, NFA, type NodeFactory, TooManyNodesError, Words } from 'refa';
import { InterlockError } from '../../core/errors.js';
import { memo } from '../audit/memo.js';
import { type Dialect, globTokens, isLiteral } from '../documents/glob.js';

// Automata read a name's UTF-8 bytes, one to a character, as DDS does.
const ALPHABET = { maxCharacter: 0xffff };
const ALL = CharSet.all(ALPHABET.maxCharacter);
const MAX_STATES = 200_000;

const language = (source: string): DFA =>
  DFA.fromFA(NFA.fromRegex(JS.Parser.fromLiteral({ source, flags: '' }).parse().expression, ALPHABET));

const NON_ASCII = String.raw`(?:[\xc2-\xdf]|\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|(?:[\xe1-\xec\xee\xef]|\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf])[\x80-\xbf]`;
const UNIVERSES = {
  // A topic's own name holds no `*`, `?` or `[`, but a partition's may.
  topic: language(String.raw`(?:[\x01-)+->@-Z\\-\x7f]|${NON_ASCII})+`),
  partition: language(String.raw`(?:[\x01-\x7f]|${NON_ASCII})+`),
};
const READABLE = { topic: language('r[tqr](?:/[a-z_][A-Za-z0-9_]*)+'), partition: language('[a-z]+') };
type Kind = keyof typeof UNIVERSES;

/** Names that no list of wildcards tells apart, and the most readable of them. */
interface Region {
  names: DFA;
  example: string;
}

/**
 * Finds one name for each way in which some lists of patterns can match or miss. Whatever depends only on which lists
 * match is then settled for all names by trying these.
 */
export class Representatives {
  private readonly regions = new Map<string, Region[]>();

  of(kind: Kind, lists: string[][], dialect: Dialect, file: string): string[] {
    const literals = new Set(lists.flat().filter(isLiteral));
    const wildcards = lists.map((list) => [...new Set(list.filter((pattern) => !isLiteral(pattern)))].sort());
    const distinct = [...new Set(wildcards.filter(({ length }) => length > 0).map((list) => list.join('\0')))].sort();
    const key = JSON.stringify([kind, distinct.some((list) => list.includes('[')) && dialect, distinct]);
    const budget = new DFA.LimitedNodeFactory(MAX_STATES);
    try {
      const regions = memo(this.regions, key, () => {
        const languages = distinct.map((list) => union(list.split('\0'), dialect, budget));
        return divide(kind, languages, budget);
      });
      const others = regions.flatMap(({ names, example }) => {
        if (!literals.has(example)) return example;
        const words = [...literals].map((name) => [...Buffer.from(name)]);
        const rest = subtract(names, DFA.fromWords(words, ALPHABET, budget), budget);
        return rest.isEmpty ? [] : exampleOf(kind, rest, budget);
      });
      return [...literals, ...others];
    } catch (error) {
      if (!(error instanceof TooManyNodesError)) throw error;
      throw new InterlockError('unreadable', `${file}: its wildcards are too intricate to compare; list more names`);
    }
  }
}

function divide(kind: Kind, languages: DFA[], budget: NodeFactory<DFA.Node>): Region[] {
  let parts = [UNIVERSES[kind]];
  for (const matched of languages) {
    parts = parts
      .flatMap((part) => [DFA.fromIntersection(part, matched, budget), subtract(part, matched, budget)])
      .filter((part) => !part.isEmpty);
    for (const part of parts) part.minimize();
  }
  return parts.map((names) => ({ names, example: exampleOf(kind, names, budget) }));
}

/** Minimising after each step keeps a list such as `*a*`, `*b*`, `*c*` from growing exponentially. */
function union(patterns: string[], dialect: Dialect, budget: NodeFactory<DFA.Node>): DFA {
  const half = patterns.length >> 1;
  const nfa = half ? NFA.fromFA(union(patterns.slice(0, half), dialect, budget)) : glob(patterns[0] as string, dialect);
  if (half) nfa.union(union(patterns.slice(half), dialect, budget));
  const dfa = DFA.fromFA(nfa, budget);
  dfa.minimize();
  return dfa;
}

function glob(pattern: string, dialect: Dialect): NFA {
  const builder = new NFA.Builder(NFA.nodeFactory);
  let state = builder.initial;
  for (const token of globTokens(pattern, dialect)) {
    if (token === '*') {
      builder.linkNodes(state, state, ALL);
      continue;
    }
    const ranges = token.ranges.filter(([min, max]) => min <= max).map(([min, max]) => ({ min, max }));
    const listed = CharSet.empty(ALPHABET.maxCharacter).union(ranges);
    const set = token.negated ? listed.negate() : listed;
    const next = builder.createNode();
    if (!set.isEmpty) builder.linkNodes(state, next, set);
    state = next;
  }
  builder.makeFinal(state);
  return NFA.fromBuilder(builder, ALPHABET);
}

function subtract(from: DFA, names: DFA, budget: NodeFactory<DFA.Node>): DFA {
  const others = names.copy(budget);
  others.complement(budget);
  return DFA.fromIntersection(from, others, budget);
}

function exampleOf(kind: Kind, names: DFA, budget: NodeFactory<DFA.Node>): string {
  const readable = DFA.fromIntersection(names, READABLE[kind], budget);
  const shortest = FAIterators.shortestWordSet((readable.isEmpty ? names : readable).transitionIterator());
  return Buffer.from(Words.pickMostReadableWord(shortest ?? [])).toString();
}
