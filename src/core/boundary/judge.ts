import type { Boundary } from '../manifest/schema.js';
import type { Finding, Validation } from './provider.js';

/** A boundary with several proofs holds only as far as all of them do. The first is about the target. */
export function mergeValidations(validations: Validation[]): Validation {
  const [first] = validations as [Validation];
  if (validations.length === 1) return first;
  const all = (flag: keyof Validation): boolean => validations.every((validation) => validation[flag] === true);
  const expiries = validations.flatMap(({ expiresAt }) => expiresAt ?? []);
  return {
    valid: all('valid'),
    exclusive: all('exclusive'),
    proposerBlocked: all('proposerBlocked'),
    adapterAuthorized: all('adapterAuthorized'),
    writers: first.writers,
    findings: validations.flatMap(({ findings }) => findings),
    assumptions: validations.flatMap(({ assumptions }) => assumptions),
    expiresAt: expiries.length > 0 ? Math.min(...expiries) : undefined,
  };
}

/** Says which requirement the provider did not prove, and why; or nothing (invariant "Proof, not silence"). */
export function unmetRequirements({ requirements }: Boundary, validation: Validation): string | undefined {
  const unmet: string[] = [];
  // A provider is an extension, and may be plain JavaScript. So nothing but `true` counts.
  if (validation.valid !== true) unmet.push('valid');
  if (requirements.exclusive && validation.exclusive !== true) unmet.push('exclusive');
  if (requirements.proposer_blocked && validation.proposerBlocked !== true) unmet.push('proposer-blocked');
  if (validation.adapterAuthorized !== true) unmet.push('adapter-authorized');
  if (unmet.length === 0) return undefined;
  const blocking = validation.findings.filter(({ blocking }) => blocking).slice(0, 10);
  return [`not proven ${unmet.join(', ')}`, ...blocking.map(describe)].join('\n');
}

function describe(finding: Finding): string {
  return `  ${placeOf(finding)}${finding.code}: ${finding.message}\n    fix: ${finding.fix}`;
}

function placeOf({ file, line }: Finding): string {
  if (!file) return '';
  return line ? `${file}:${line}: ` : `${file}: `;
}
