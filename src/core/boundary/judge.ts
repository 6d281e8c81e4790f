import type { Boundary } from '../manifest/schema.js';
import type { Finding, Validation } from './provider.js';

/** A boundary with several proofs holds only as far as all of them do. The first is about the target. */
export function merge(validations: Validation[]): Validation {
  const [first] = validations as [Validation];
  if (validations.length === 1) return first;
  const all = (flag: keyof Validation) => validations.every((validation) => validation[flag] === true);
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

/** Says which of the boundary's requirements the provider did not prove, and why; or nothing (INV-PEB-5). */
export function shortfall({ requirements }: Boundary, validation: Validation): string | undefined {
  const unmet = [
    validation.valid !== true && 'valid',
    requirements.exclusive && validation.exclusive !== true && 'exclusive',
    requirements.proposer_blocked && validation.proposerBlocked !== true && 'proposer-blocked',
    validation.adapterAuthorized !== true && 'adapter-authorized',
  ].filter(Boolean);
  if (unmet.length === 0) return undefined;
  const blocking = validation.findings.filter(({ blocking }) => blocking).slice(0, 10);
  return [`not proven ${unmet.join(', ')}`, ...blocking.map(describe)].join('\n');
}

function describe({ code, file, line, message, fix }: Finding): string {
  return `  ${file ? `${file}${line ? `:${line}` : ''}: ` : ''}${code}: ${message}\n    fix: ${fix}`;
}
