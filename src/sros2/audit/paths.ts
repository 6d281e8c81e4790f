import { createRequire } from 'node:module';
import type { Representatives } from '../diff/names.js';
import type { Verdict } from '../documents/evaluate.js';
import { globMatches, isLiteral, stemsOverlap } from '../documents/glob.js';
import { MODELS } from '../documents/models.js';
import { DISCOVERY_TOPIC, PARAMETER_SERVICES } from '../grants.js';
import { memo } from './memo.js';
import type { Reach } from './reach.js';

/** Every node writes these, and cannot start without. */
export const HOUSEKEEPING = new Set([DISCOVERY_TOPIC, 'rt/rosout', 'rt/parameter_events']);

const REPLIES = ['rr/?*'];
const NESTED_NODE = /^[^_].*\/(set_parameters|change_state)\w*$/;

/** A DDS topic that one enclave can write and another can read, with the writer's deciding rule. */
export interface Path {
  topic: string;
  verdict: Verdict;
}

/** Finds the topics, among those that fit some wildcard shapes, that lead from one enclave to another. */
export class Paths {
  private readonly found = new Map<string, Path[]>();
  private readonly written = new Map<string, string[]>();
  private readonly prefixes = new Map<string, string[]>();
  private readonly examplesByLists = new Map<string, string[]>();
  private readonly fits = new Map<string[], Map<string, boolean>>();
  private names?: Representatives;

  constructor(private readonly reach: Reach) {}

  /** Where both use wildcards, each topic is an example of a set of names. */
  between(from: string, to: string, shapes: string[]): Path[] {
    if (from === to || this.writtenBy(from, shapes).length === 0) return [];
    return memo(this.found, [from, to, ...shapes].join('\n'), () => {
      const { reach } = this;
      return this.candidates(from, to, shapes).flatMap((topic) => {
        const verdict = reach.verdictFor(from, 'publish', topic);
        return verdict && reach.verdictFor(to, 'subscribe', topic) ? [{ topic, verdict }] : [];
      });
    });
  }

  /**
   * The same, without the requests that the reader does not serve: those to the writer's own nodes, which the reader
   * has only by a wildcard, and all of them if it merely reads everything and can answer nothing.
   */
  toOthersNodes(from: string, to: string, shapes: string[]): Path[] {
    const written = this.writtenBy(from, shapes);
    if (written.length === 0) return [];
    const read = this.reach.patternsOf(to, 'subscribe');
    const spellsOut = (prefix: string) => [`rq${to}/`, ...read].some((pattern) => pattern.startsWith(prefix));
    const own = this.ownPrefixes(from).filter((prefix) => !spellsOut(prefix));
    // A name that the writer's grant spells out further down is another node's, in a namespace of the same name.
    const isNested = (topic: string, prefix: string) =>
      NESTED_NODE.test(topic.slice(prefix.length)) && written.includes(topic);
    const isOwn = (topic: string) => own.some((prefix) => topic.startsWith(prefix) && !isNested(topic, prefix));
    if (written.every(isOwn)) return [];
    const namesRequests = read.some((pattern) => pattern.startsWith('rq') && pattern !== 'rq/*');
    const serves = namesRequests || this.writtenBy(to, REPLIES).length > 0;
    return this.between(from, to, shapes).filter(({ topic }) => !isOwn(topic) && (serves || !topic.startsWith('rq/')));
  }

  /** Whether an enclave may write any such topic besides the requests to its own nodes. */
  mayLeaveOwnNodes(name: string, shapes: string[]): boolean {
    const isOwn = (pattern: string) => this.ownPrefixes(name).some((prefix) => pattern.startsWith(prefix));
    return !this.writtenBy(name, shapes).every(isOwn);
  }

  /** How the requests to an enclave's own nodes start. Such a node has its name, or all its parameter services there. */
  private ownPrefixes(name: string): string[] {
    return memo(this.prefixes, name, () => {
      // A large grant lists like names as one pattern, such as `[gs]et_parameters`.
      const listed = this.reach.patternsOf(name, 'subscribe').filter((pattern) => !/[*?]/.test(pattern));
      const lists = (topic: string) => listed.some((pattern) => globMatches(pattern, topic, 'posix'));
      const prefixes = listed.flatMap((topic) => /^rq\/[\w/]+\/(?=list_parametersRequest$)/.exec(topic) ?? []);
      const served = prefixes.filter((prefix) => PARAMETER_SERVICES.every((each) => lists(`${prefix}${each}Request`)));
      return [`rq${name}/`, ...served];
    });
  }

  private writtenBy(name: string, shapes: string[]): string[] {
    return memo(this.written, [name, ...shapes].join('\n'), () =>
      this.fitting(shapes, this.reach.patternsOf(name, 'publish')).filter((pattern) => !HOUSEKEEPING.has(pattern)),
    );
  }

  private candidates(from: string, to: string, shapes: string[]): string[] {
    const { reach } = this;
    const written = this.writtenBy(from, shapes);
    const read = this.fitting(shapes, reach.patternsOf(to, 'subscribe'));
    const candidates = new Set([...written, ...read].filter(isLiteral));
    if (!written.every(isLiteral) && !read.every(isLiteral)) {
      const granted = [...reach.listsOf(from, 'publish'), ...reach.listsOf(to, 'subscribe')];
      const own = this.ownPrefixes(from).map((prefix) => `${prefix}*`);
      const lists = [...granted.map((list) => this.fitting(shapes, list)), shapes, own, [...HOUSEKEEPING]];
      const place = `${reach.keystore.path}, between ${from} and ${to}`;
      const examples = memo(this.examplesByLists, JSON.stringify(lists), () =>
        this.fitting(shapes, this.examples(lists, place)),
      );
      for (const name of examples) candidates.add(name);
    }
    return [...candidates].filter((topic) => !HOUSEKEEPING.has(topic));
  }

  /** One name for each way in which the lists can match or miss. Few audits need the automata, so they load late. */
  private examples(lists: string[][], place: string): string[] {
    const automata: typeof import('../diff/names.js') = createRequire(import.meta.url)('../diff/names.js');
    this.names ??= new automata.Representatives();
    const { names } = this;
    return MODELS.flatMap(({ globs }) => names.of('topic', lists, globs, place));
  }

  private fitting(shapes: string[], patterns: string[]): string[] {
    const known = memo(this.fits, shapes, () => new Map<string, boolean>());
    return patterns.filter((pattern) => memo(known, pattern, () => shapes.some((shape) => mayFit(shape, pattern))));
  }
}

/** Exact for a name. A wildcard may fit unless the two start differently. */
function mayFit(shape: string, pattern: string): boolean {
  if (isLiteral(pattern)) return globMatches(shape, pattern, 'posix');
  return stemsOverlap(shape, pattern);
}
