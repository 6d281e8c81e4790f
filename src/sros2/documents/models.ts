import type { Dialect } from './glob.js';

export type ModelName = 'spec' | 'cyclonedds' | 'fastdds';

/** Every way in which readers differ when they judge a remote endpoint. One evaluator takes these as parameters. */
export interface Model {
  name: ModelName;
  title: string;
  globs: Dialect;
  /** `joined` drops comments and trims. `first` stops at a comment or CDATA section, and keeps white space. */
  text: 'joined' | 'first';
  /** `<Deny_Rule>` is `<deny_rule>`. */
  foldsElementNames: boolean;
  /** Of a repeated element only the last counts. Otherwise the first does, and repeated lists add up. */
  lastRepeatWins: boolean;
  /** Elements are read by position: a rule after `<default>` is missed, and so is a `<min>` after `<max>`. */
  readsInOrder: boolean;
  /** An `id_range` with only `<min>` has no upper end, where others read it as that one domain. */
  openEndedRanges: boolean;
  /** `<max>0</max>` is the same as no `<max>`. */
  zeroMaxIsAbsent: boolean;
  /** Domain `010` is 8. */
  octalDomains: boolean;
  /** How a certificate finds its grant: the same attributes, a subset of the grant's tokens, or like text. */
  subjects: 'attributes' | 'tokens' | 'text';
  /** A grant outside its dates is passed over for the next one with that subject. */
  skipsLapsedGrants: boolean;
  /** Dates are read in the reader's own time zone, whatever offset they carry. */
  localDates: boolean;
  /** A `<not_before>` that is not a real time in the usual form, with an offset of at most 12 hours, is long past. */
  ignoresOddStart: boolean;
  honoursDefaultAllow: boolean;
  /** The first rule that names the topic decides: its partitions can then only refuse, and are pooled over its blocks. */
  topicAloneSelectsRule: boolean;
  /** The partitions of a deny rule that lists none. */
  bareDenyCovers: '*' | '';
  /** A deny rule with data tags misses an endpoint that leaves them off. */
  honoursDataTags: boolean;
  /** A governance rule also applies when the topic, read as a pattern, matches its expression. */
  governanceMatchesBothWays: boolean;
  /** Where unauthenticated participants may join, access control is skipped for them on unprotected traffic. */
  trustsUnauthenticated: boolean;
}

/** OMG DDS Security 1.1. */
export const SPEC: Model = {
  name: 'spec',
  title: 'Specification',
  globs: 'posix',
  text: 'joined',
  foldsElementNames: false,
  lastRepeatWins: false,
  readsInOrder: false,
  openEndedRanges: true,
  zeroMaxIsAbsent: false,
  octalDomains: false,
  subjects: 'attributes',
  skipsLapsedGrants: true,
  localDates: false,
  ignoresOddStart: false,
  honoursDefaultAllow: true,
  topicAloneSelectsRule: false,
  bareDenyCovers: '*',
  honoursDataTags: true,
  governanceMatchesBothWays: false,
  trustsUnauthenticated: false,
};

/** Cyclone DDS 0.10 to 11. */
export const CYCLONE: Model = {
  ...SPEC,
  name: 'cyclonedds',
  title: 'Cyclone DDS',
  globs: 'cyclonedds',
  foldsElementNames: true,
  lastRepeatWins: true,
  openEndedRanges: false,
  octalDomains: true,
  subjects: 'tokens',
  skipsLapsedGrants: false,
  ignoresOddStart: true,
  bareDenyCovers: '',
  honoursDataTags: false,
  trustsUnauthenticated: true,
};

/** Fast DDS 2.6 to 3.6, on Linux. */
const FAST_DDS: Model = {
  ...SPEC,
  name: 'fastdds',
  title: 'Fast DDS',
  globs: 'glibc',
  text: 'first',
  readsInOrder: true,
  openEndedRanges: false,
  zeroMaxIsAbsent: true,
  subjects: 'text',
  localDates: true,
  honoursDefaultAllow: false,
  topicAloneSelectsRule: true,
  honoursDataTags: false,
  governanceMatchesBothWays: true,
};

export const MODELS: readonly Model[] = [SPEC, CYCLONE, FAST_DDS];

export function eachModel<T>(make: (model: Model) => T): Record<ModelName, T> {
  return { spec: make(SPEC), cyclonedds: make(CYCLONE), fastdds: make(FAST_DDS) };
}
