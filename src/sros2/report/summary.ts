import type { Finding } from '../../core/boundary/provider.js';
import type { Audit } from '../audit/audit.js';

export const FLAGS = {
  valid: 'Everything was read and verified',
  exclusive: 'Only the adapter reaches the target',
  proposerBlocked: 'Proposers are blocked',
  adapterAuthorized: 'The adapter can do its job',
} as const;

export type Standing = 'blocking' | 'waived' | 'warning';

export function standingOf({ blocking, waived }: Finding): Standing {
  return blocking ? 'blocking' : waived ? 'waived' : 'warning';
}

export function headlineOf({ proven, policyHolds, target, boundary, validation }: Audit): string {
  const waived = validation.findings.filter((finding) => finding.waived).length;
  const verdict = proven ? 'PROVEN' : policyHolds ? 'HOLDS IN THIS UNSIGNED POLICY' : 'NOT PROVEN';
  return `${verdict}${waived ? ` (${waived} waived)` : ''}: ${boundary ? `${boundary}, ` : ''}${target}`;
}

export function scopeOf({ details }: Audit): string {
  if (!details) return '';
  const { source, enclaves, domain, at } = details;
  return `${source}: ${enclaves} enclave${enclaves === 1 ? '' : 's'}, domain ${domain}, at ${new Date(at).toISOString().slice(0, 19)}Z`;
}

export function assumptionsOf(audits: Audit[]): string[] {
  return [...new Set(audits.flatMap(({ validation }) => validation.assumptions))];
}

/** Findings with the same code and standing, which share a fix. Blocking ones come first. */
export function groupsOf(findings: Finding[]): [Finding, ...Finding[]][] {
  const groups = new Map<string, [Finding, ...Finding[]]>();
  for (const finding of findings) {
    const key = `${standingOf(finding)} ${finding.code} ${finding.fix}`;
    groups.get(key)?.push(finding) ?? groups.set(key, [finding]);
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
