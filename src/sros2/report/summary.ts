import type { Finding } from '../../core/boundary/provider.js';
import type { Audit } from '../audit/audit.js';
import { dateOf } from '../audit/findings.js';

export const FLAGS = {
  valid: 'Everything was read and verified',
  exclusive: 'Only the adapter reaches the target',
  proposerBlocked: 'Proposers are blocked',
  adapterAuthorized: 'The adapter can do its job',
} as const;

export type Standing = 'blocking' | 'waived' | 'warning';

export function standingOf({ blocking, waived }: Finding): Standing {
  if (blocking) return 'blocking';
  return waived ? 'waived' : 'warning';
}

export function headlineOf(audit: Audit): string {
  const { target, boundary, validation } = audit;
  const waived = validation.findings.filter((finding) => finding.waived).length;
  const caveat = waived > 0 ? ` (${waived} waived)` : '';
  const subject = boundary ? `${boundary}, ${target}` : target;
  return `${verdictOf(audit)}${caveat}: ${subject}`;
}

function verdictOf({ proven, policyHolds }: Audit): string {
  if (proven) return 'PROVEN';
  return policyHolds ? 'HOLDS IN THIS UNSIGNED POLICY' : 'NOT PROVEN';
}

export function scopeText({ details }: Audit): string {
  if (!details) return '';
  const { source, enclaves, domain, at } = details;
  return `${source}: ${enclaves} enclave${enclaves === 1 ? '' : 's'}, domain ${domain}, at ${dateOf(at)}`;
}

export function assumptionsOf(audits: Audit[]): string[] {
  return [...new Set(audits.flatMap(({ validation }) => validation.assumptions))];
}

/** Findings with the same code and standing, which share a fix. Blocking ones come first. */
export function groupFindings(findings: Finding[]): [Finding, ...Finding[]][] {
  const groups = new Map<string, [Finding, ...Finding[]]>();
  for (const finding of findings) {
    const key = `${standingOf(finding)} ${finding.code} ${finding.fix}`;
    const group = groups.get(key);
    if (group) group.push(finding);
    else groups.set(key, [finding]);
  }
  return [...groups.values()].sort(([one], [other]) => Number(other.blocking) - Number(one.blocking));
}

/** The `--json` form: totals at the top, and for a deployment each boundary below. */
export function summaryOf(audits: Audit[]): object {
  const one = ({ validation, details, policyHolds, ...rest }: Audit) => ({
    ...rest,
    policy_holds: policyHolds,
    valid: validation.valid,
    exclusive: validation.exclusive,
    proposer_blocked: validation.proposerBlocked,
    adapter_authorized: validation.adapterAuthorized,
    writers: validation.writers,
    ...(details && { ...details, at: new Date(details.at).toISOString() }),
  });
  return {
    ...(audits[0]?.details ? one(audits[0]) : { boundaries: audits.map(one) }),
    proven: audits.length > 0 && audits.every(({ proven }) => proven),
    writers: [...new Set(audits.flatMap(({ validation }) => validation.writers))],
    findings: audits.flatMap(({ boundary, validation }) =>
      validation.findings.map((finding) => ({ ...finding, boundary })),
    ),
    assumptions: assumptionsOf(audits),
  };
}
