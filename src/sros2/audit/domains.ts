// An answer about a domain in which the robot does not run would read as an all-clear.
import { InterlockError } from '../../core/errors.js';
import { allGrants } from '../documents/permissions.js';
import { type DomainRanges, domainSamples, domainsText, inDomains } from '../documents/reader.js';
import type { Keystore } from './keystore.js';
import type { Reach } from './reach.js';

const HOW = 'Give the domain with --domain, or set ROS_DOMAIN_ID';

/** The domains that some governance covers and some grant admits, cut wherever a rule starts or ends. */
function domainsOf({ keystore: { permissions }, governances }: Reach): DomainRanges {
  const grants = permissions.flatMap(allGrants);
  const rules = grants.flatMap(({ rules }) => rules);
  const governed = governances.flatMap(({ readings }) => Object.values(readings).flat());
  const admitting = distinct(rules.filter(({ allow }) => allow));
  const covering = distinct(governed);
  const admitsAll = grants.some(({ defaultAllow }) => defaultAllow);
  const starts = domainSamples([covering, distinct(rules)]);
  return starts
    .map((start, index): DomainRanges[number] => [start, (starts[index + 1] ?? Infinity) - 1])
    .filter(([start]) => inDomains(covering, start) && (admitsAll || inDomains(admitting, start)));
}

function distinct(rules: { domains: DomainRanges }[]): DomainRanges {
  const ranges = rules.flatMap(({ domains }) => domains);
  return [...new Map(ranges.map((range) => [range.join(), range])).values()];
}

/** Refuses a domain that the keystore is not for. */
export function checkDomainIsServed(reach: Reach): void {
  const domains = domainsOf(reach);
  if (domains.length === 0 || inDomains(domains, reach.domain)) return;
  throw refusal(reach.keystore, `is for ${domainsText(domains)}, not domain ${reach.domain}`);
}

/** Refuses a domain that was only assumed, if in another the keystore lets in more: `enclavesIn` says whom. */
export function checkAssumedDomain(reach: Reach, enclavesIn: (reach: Reach) => string[]): void {
  const others = domainsOf(reach).filter((range) => !inDomains([range], reach.domain));
  if (others.length === 0) return;
  const known = new Set(enclavesIn(reach));
  for (const [domain] of others) {
    const further = enclavesIn(reach.inDomain(domain)).find((name) => !known.has(name));
    if (further) throw refusal(reach.keystore, `gives ${further} more in domain ${domain} than in ${reach.domain}`);
  }
}

function refusal({ path }: Keystore, problem: string): InterlockError {
  return new InterlockError('usage', `${path} ${problem}. ${HOW}`);
}
