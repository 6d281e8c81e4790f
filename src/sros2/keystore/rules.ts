// Cyclone DDS 0.10 creates a topic only if the first rule that names it allows, whichever operation that rule is about.
// So a deny of one operation would take the other with it, unless the rules are put in another order.
import { Representatives } from '../diff/names.js';
import { type Dialect, globMatches, isLiteral } from '../documents/glob.js';
import { MODELS } from '../documents/models.js';
import { type Grants, SIDES, type Topics } from '../grants.js';
import { type AccessRule, plainRules } from './documents.js';

type Side = keyof Topics;

/** A name that stands for all those which the same patterns match, in one dialect. */
interface Sample {
  topic: string;
  dialect: Dialect;
}

export interface Arrangement {
  rules: AccessRule[];
  /** An example of a topic that is allowed one way, and that Cyclone DDS 0.10 will still not create. */
  uncreatable?: string;
}

const OTHER = { publish: 'subscribe', subscribe: 'publish' } as const;
/** Shared, because many enclaves have the same wildcards. */
const names = new Representatives();
const NONE: Topics = { publish: [], subscribe: [] };

const matches = (patterns: string[], { topic, dialect }: Sample): boolean =>
  patterns.some((pattern) => globMatches(pattern, topic, dialect));

const allows = (grants: Required<Grants>, side: Side, sample: Sample): boolean =>
  matches(grants[side], sample) && !matches(grants.deny[side], sample);

/** Gives rules that allow exactly these grants, in an order under which every allowed topic can be created. */
export function arrangeRules(given: Grants, enclave: string): Arrangement {
  // A deny of what nothing allows only repeats the default.
  const needed = (side: Side) =>
    (given.deny?.[side] ?? []).filter((pattern) =>
      samplesOf(pattern, [given[side]], enclave).some((sample) => matches(given[side], sample)),
    );
  const deny = { publish: needed('publish'), subscribe: needed('subscribe') };
  const grants = { ...given, deny };
  const plain = arrangement(grants, plainRules(grants), enclave);
  if (!plain.uncreatable) return plain;
  const early = (side: Side) => allowedEarly(grants, side, enclave);
  const first: AccessRule = { allow: true, publish: early('publish'), subscribe: early('subscribe') };
  const rulesOf = (side: Side): AccessRule[] => [
    { allow: false, ...NONE, [side]: deny[side] },
    { allow: true, ...NONE, [side]: grants[side] },
  ];
  const orders = [plain.rules, ...SIDES.map((side) => [...rulesOf(side), ...rulesOf(OTHER[side])])];
  const tried = orders.map((order) => arrangement(grants, [first, ...order], enclave));
  return tried.find(({ uncreatable }) => !uncreatable) ?? (tried[0] as Arrangement);
}

function arrangement(grants: Required<Grants>, order: AccessRule[], enclave: string): Arrangement {
  const rules = order.filter(({ publish, subscribe }) => publish.length + subscribe.length > 0);
  const lists = rules.flatMap(({ publish, subscribe }) => [publish, subscribe]);
  const isUncreatable = (topic: string) => {
    const sample: Sample = { topic, dialect: 'cyclonedds' };
    const firstNaming = rules.find((rule) => SIDES.some((side) => matches(rule[side], sample)));
    return !firstNaming?.allow && SIDES.some((side) => allows(grants, side, sample));
  };
  return { rules, uncreatable: names.of('topic', lists, 'cyclonedds', enclave).find(isUncreatable) };
}

/** What is denied the other way and wholly allowed this way, so that it can be allowed ahead of every deny. */
function allowedEarly(grants: Required<Grants>, side: Side, enclave: string): string[] {
  const deniedOtherWay = grants.deny[OTHER[side]];
  const alsoAllowed = grants[side].filter(
    (topic) => isLiteral(topic) && matches(deniedOtherWay, { topic, dialect: 'cyclonedds' }),
  );
  const isWhollyAllowed = (pattern: string) =>
    samplesOf(pattern, [grants[side], grants.deny[side]], enclave).every((sample) => allows(grants, side, sample));
  return [...deniedOtherWay, ...alsoAllowed].filter(isWhollyAllowed);
}

/** Of the names that a pattern matches, one for each way in which the lists can match or miss. */
function samplesOf(pattern: string, lists: string[][], enclave: string): Sample[] {
  return MODELS.flatMap(({ globs: dialect }) => {
    const topics = isLiteral(pattern) ? [pattern] : names.of('topic', [[pattern], ...lists], dialect, enclave);
    return topics.map((topic) => ({ topic, dialect })).filter((sample) => matches([pattern], sample));
  });
}
