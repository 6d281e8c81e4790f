import { InterlockError } from '../../core/errors.js';
import { globMatches, globTokens } from './glob.js';
import { type Governance, governingRules, uncoveredDomain } from './governance.js';
import { eachModel, type Model, type ModelName } from './models.js';
import type { DdsOperation, Grant, Permissions } from './permissions.js';
import { domainsText, inDomains } from './reader.js';
import { subjectMatch } from './subject.js';

export interface EndpointAccess {
  operation: DdsOperation;
  domain: number;
  /** The DDS name, such as `rt/cmd_vel`. */
  topic: string;
  /** The endpoint's partitions; none means the default one. `any` tries every set that meets a ROS 2 endpoint. */
  partitions?: string[] | 'any';
}

export interface Question extends EndpointAccess {
  /** The certificate's subject, as in RFC 2253. */
  subject: string;
  /** Milliseconds since 1970. */
  at: number;
}

/** An answer, with the rule that decides it. */
export interface Verdict {
  allowed: boolean;
  reason: string;
  file: string;
  line: number | null;
}

type Ruling = Omit<Verdict, 'file'> & { file?: string };

export interface Answer {
  /** False only when every model refuses. */
  allowed: boolean;
  models: Record<ModelName, boolean>;
  verdicts: Record<ModelName, Verdict>;
}

/** The furthest that a local clock is from UTC. */
export const ZONE_MS = 14 * 3_600_000;

/** Whether an honest peer accepts this endpoint from a participant that skips its own checks. */
export function can(permissions: Permissions, question: Question, governance?: Governance): Answer {
  if (!Number.isInteger(question.domain)) throw new InterlockError('usage', 'give the domain as a whole number');
  const verdicts = eachModel((model) => verdictUnder(permissions, question, model, governance));
  const models = eachModel(({ name }) => verdicts[name].allowed);
  return { allowed: Object.values(models).includes(true), models, verdicts };
}

/** The answer of one model. */
export function verdictUnder(
  permissions: Permissions,
  question: Question,
  model: Model,
  governance?: Governance,
): Verdict {
  const governed = governance && governanceVerdict(governance, question, model);
  if (governed) return governed;
  const { file } = permissions;
  const { subject, at } = question;
  const grants = permissions.readings[model.name];
  const verdicts = grantsInForce(grants, subject, at, model).map((grant) => ({
    file,
    ...withDomainHint(applyGrant(grant, question, model), grant, question.domain),
  }));
  const verdict = verdicts.find(({ allowed }) => allowed) ?? verdicts[0];
  if (verdict) return verdict;
  const lapsed = grants.find((grant) => subjectMatch(grant.subject, subject, model) !== 'no');
  const reason = lapsed ? 'the grant is outside its dates' : `no grant is for ${subject}`;
  return { allowed: false, reason, file, line: lapsed?.line ?? null };
}

/** A refusal in a domain that the grant is not for says nothing about the domain in which the robot runs. */
function withDomainHint(ruling: Ruling, { rules }: Grant, domain: number): Ruling {
  const domains = rules.flatMap((rule) => rule.domains);
  if (ruling.allowed || domains.length === 0 || inDomains(domains, domain)) return ruling;
  return { ...ruling, reason: `the grant is for ${domainsText(domains)}, not domain ${domain}` };
}

/** What governance settles before any grant is looked at. */
export function governanceVerdict(governance: Governance, access: EndpointAccess, model: Model): Verdict | undefined {
  const verdict = (allowed: boolean, reason: string, line: number | null) => ({
    allowed,
    reason,
    file: governance.file,
    line,
  });
  const { domainRule, topicRule } = governingRules(governance, access.domain, access.topic, model);
  if (!domainRule)
    return verdict(false, `no domain rule covers ${uncoveredDomain(governance, access.domain, model)}`, null);
  if (!topicRule) return verdict(false, `no topic rule covers ${access.topic}`, domainRule.line);
  const writes = access.operation === 'publish';
  const control = writes ? topicRule.writeControl : topicRule.readControl;
  if (!control.value) return verdict(true, `${writes ? 'write' : 'read'} access control is off`, control.line);
  const unprotected = topicRule.metadataProtection.value === 'NONE' && topicRule.dataProtection.value === 'NONE';
  if (model.trustsUnauthenticated && domainRule.allowUnauthenticated.value && unprotected) {
    return verdict(true, 'unauthenticated participants may join', domainRule.allowUnauthenticated.line);
  }
  return undefined;
}

/**
 * The grants that a peer may apply to a subject at a time, or with `onward` at that time or any later one.
 * There are several only where the choice is uncertain. A date that cannot be read excludes nothing.
 */
export function grantsInForce(grants: Grant[], subject: string, at: number, model: Model, onward = false): Grant[] {
  const clock = model.localDates ? 'wall' : 'utc';
  const slack = model.localDates ? ZONE_MS : 0;
  const found: Grant[] = [];
  // Until then an earlier grant surely applies, so a peer does not look at later ones.
  let hiddenUntil = -Infinity;
  for (const grant of grants) {
    const match = subjectMatch(grant.subject, subject, model);
    if (match === 'no') continue;
    const from = grant.notBefore[clock];
    const until = grant.notAfter[clock];
    const ended = at > until + slack;
    const notBegun = !onward && at < from - slack;
    const hidden = (onward ? until : at) <= hiddenUntil;
    if (!ended && !notBegun && !hidden) found.push(grant);
    if (match === 'maybe') continue;
    if (!model.skipsLapsedGrants) break;
    if (from + slack <= at && at <= until - slack) hiddenUntil = Math.max(hiddenUntil, until);
  }
  return found;
}

/** Applies one grant: its first matching rule, or else its default. */
export function applyGrant(grant: Grant, access: EndpointAccess, model: Model): Ruling {
  const { operation, domain, topic, partitions = [] } = access;
  const named: MatchingBlock[] = [];
  for (const { allow, domains, criteria } of grant.rules) {
    if (!inDomains(domains, domain)) continue;
    const blocks = criteria.filter((block) => block.operation === operation);
    for (const block of blocks) {
      const entry = block.topics.find(({ pattern }) => globMatches(pattern, topic, model.globs));
      if (!entry || (!allow && block.tagged && model.honoursDataTags)) continue;
      const whenUnlisted = allow ? '' : model.bareDenyCovers;
      const pooled = model.topicAloneSelectsRule ? blocks : [block];
      const covered = pooled.flatMap((each) => (each.partitions.length > 0 ? each.partitions : [whenUnlisted]));
      named.push({ allow, ...entry, partitions: covered });
      if (model.topicAloneSelectsRule) break;
    }
    if (model.topicAloneSelectsRule && named.length > 0) break;
  }
  const plain = firstMatch(grant, named, partitions === 'any' || partitions.length === 0 ? [''] : partitions, model);
  if (plain.allowed || partitions !== 'any') return plain;
  for (const stars of wildcardPartitions(named, model)) {
    const verdict = firstMatch(grant, named, [stars], model);
    if (verdict.allowed) return { ...verdict, reason: `${verdict.reason}, for an endpoint in partition ${stars}` };
  }
  return plain;
}

/** A block that names the topic. */
interface MatchingBlock {
  allow: boolean;
  pattern: string;
  line: number;
  file?: string;
  partitions: string[];
}

function firstMatch(grant: Grant, named: MatchingBlock[], partitions: string[], model: Model): Ruling {
  for (const { allow, pattern, partitions: patterns, ...place } of named) {
    const covered = (partition: string) => patterns.some((each) => globMatches(each, partition, model.globs));
    if (allow ? partitions.every(covered) : model.topicAloneSelectsRule || partitions.some(covered)) {
      return { allowed: allow, reason: `${allow ? 'an allow' : 'a deny'} rule lists ${pattern}`, ...place };
    }
    if (model.topicAloneSelectsRule)
      return { allowed: false, reason: `the rule for ${pattern} is for other partitions`, ...place };
  }
  const allowed = grant.defaultAllow && model.honoursDefaultAllow;
  const written = grant.defaultAllow ? 'ALLOW' : 'DENY';
  const remark = grant.defaultAllow && !allowed ? ', which is ignored' : '';
  return { allowed, reason: `no rule matches, and the default is ${written}${remark}`, line: grant.defaultLine };
}

/**
 * Besides the default partition, only `*`, `**` and so on meet an endpoint that is in the default one, and a larger
 * set never helps. A pattern can tell these apart only up to its number of one-character steps.
 */
function wildcardPartitions(named: MatchingBlock[], model: Model): string[] {
  const lengths = new Set([1]);
  for (const pattern of new Set(named.flatMap(({ partitions }) => partitions))) {
    const steps = globTokens(pattern, model.globs).filter((token) => token !== '*').length;
    if (steps > 0 && globMatches(pattern, '*'.repeat(steps), model.globs)) lengths.add(steps).add(steps + 1);
  }
  return [...lengths].map((length) => '*'.repeat(length));
}
