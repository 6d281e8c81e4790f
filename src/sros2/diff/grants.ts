import { memo } from '../audit/memo.js';
import { applyGrant } from '../documents/evaluate.js';
import { isLiteral, stemsOverlap } from '../documents/glob.js';
import type { Model } from '../documents/models.js';
import type { Criteria, DdsOperation, Grant, GrantRule } from '../documents/permissions.js';
import { domainSamples, inDomains } from '../documents/reader.js';
import type { Representatives } from './names.js';

/** Something that a grant allows and earlier ones did not. Joining a domain has no topic. */
export interface Gain {
  operation: DdsOperation | 'join';
  domain: number;
  topic?: string;
  partition?: string;
  line: number | null;
}

const OPERATIONS: DdsOperation[] = ['publish', 'subscribe', 'relay'];

const contents = new WeakMap<Grant, string>();
const indexes = new WeakMap<Grant, (topic: string) => Grant>();

/** Equal for two grants with the same rules, whoever they are for and wherever they stand. */
export function contentOf(grant: Grant): string {
  const withoutLines = (key: string, value: unknown) => (key === 'line' ? undefined : value);
  return memo(contents, grant, () => JSON.stringify([grant.rules, grant.defaultAllow], withoutLines));
}

/**
 * What `grant` allows and none of `earlier` does, with one example for each line that allows it. One partition at a
 * time is enough: an endpoint in several reaches no more than one endpoint in each.
 */
export function gainsOf(grant: Grant, earlier: Grant[], model: Model, names: Representatives, file: string): Gain[] {
  if (earlier.some((each) => contentOf(each) === contentOf(grant))) return [];
  const rules = [grant, ...earlier].flatMap(({ rules }) => rules);
  const domains = domainSamples(rules.map(({ domains }) => domains));
  const gains = new Map<string, Gain>();
  const add = (gain: Gain) => {
    const place = `${gain.operation} ${gain.line}`;
    if (!gains.has(place)) gains.set(place, gain);
  };
  for (const domain of domains) {
    const line = joins(grant, domain, model);
    if (line && !earlier.some((each) => joins(each, domain, model))) add({ operation: 'join', domain, line });
  }
  for (const operation of OPERATIONS) {
    const blocks = blocksOf(rules, operation);
    const lists = blocks.map(({ partitions }) => partitions).filter(({ length }) => length > 0);
    const partitions = names.of('partition', [[''], ...lists], model.globs, file);
    for (const topic of topicsToTry(grant, operation, blocks, (all) => names.of('topic', all, model.globs, file))) {
      const about = (each: Grant): Grant => {
        const narrowTo = memo(indexes, each, () => indexed(each));
        return narrowTo(topic);
      };
      for (const domain of domains) {
        for (const partition of partitions) {
          const access = { operation, domain, topic, partitions: [partition] };
          const { allowed, line } = applyGrant(about(grant), access, model);
          if (!allowed || earlier.some((each) => applyGrant(about(each), access, model).allowed)) continue;
          add({ operation, domain, topic, ...(partition && { partition }), line });
        }
      }
    }
  }
  return [...gains.values()];
}

function blocksOf(rules: GrantRule[], operation: DdsOperation): Criteria[] {
  return rules.flatMap(({ criteria }) => criteria.filter((block) => block.operation === operation));
}

/** The names that a grant lists, and for its wildcards one name for each way in which the blocks can overlap them. */
function topicsToTry(
  grant: Grant,
  operation: DdsOperation,
  blocks: Criteria[],
  represent: (lists: string[][]) => string[],
): string[] {
  const patternsOf = ({ topics }: Criteria) => topics.map(({ pattern }) => pattern);
  const allowing = grant.rules.filter(({ allow }) => allow);
  const listed = blocksOf(allowing, operation).flatMap(patternsOf);
  const wildcards = grant.defaultAllow ? ['*'] : listed.filter((pattern) => !isLiteral(pattern));
  if (wildcards.length === 0) return listed;
  const overlaps = (pattern: string): boolean => wildcards.some((wildcard) => stemsOverlap(wildcard, pattern));
  const near = blocks.map((block) => patternsOf(block).filter(overlaps));
  return [...listed.filter(isLiteral), ...represent(near)];
}

/** The line that lets a participant into a domain. */
function joins({ rules, defaultAllow, defaultLine }: Grant, domain: number, model: Model): number | undefined {
  const rule = rules.find(({ allow, domains }) => allow && inDomains(domains, domain));
  return rule?.line ?? (defaultAllow && model.honoursDefaultAllow ? defaultLine : undefined);
}

/** Gives the grant without the names that cannot match a topic, so that a long list is not searched for each. */
function indexed(grant: Grant): (topic: string) => Grant {
  const index = (block: Criteria) => {
    const literals = new Map(block.topics.map((entry) => [entry.pattern, entry]));
    const wildcards = block.topics.filter(({ pattern }) => !isLiteral(pattern));
    return (topic: string) => ({ ...block, topics: [literals.get(topic) ?? [], wildcards].flat() });
  };
  const rules = grant.rules.map((rule) => ({ rule, blocks: rule.criteria.map(index) }));
  return (topic) => ({
    ...grant,
    rules: rules.map(({ rule, blocks }) => ({ ...rule, criteria: blocks.map((block) => block(topic)) })),
  });
}
