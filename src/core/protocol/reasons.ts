/** Why an adapter refuses an authorization. The tokens are fixed, and never hold a value from the message. */
export const REFUSALS = [
  'MALFORMED',
  'UNSUPPORTED_PROTOCOL_VERSION',
  'UNKNOWN_KEY',
  'BAD_SIGNATURE',
  'KEY_NOT_VALID',
  'KEY_REVOKED',
  'ISSUER_MISMATCH',
  'AUDIENCE_MISMATCH',
  'SESSION_MISMATCH',
  'POLICY_MISMATCH',
  'ACTION_MISMATCH',
  'TARGET_MISMATCH',
  'PRINCIPAL_MISMATCH',
  'PROFILE_MISMATCH',
  'CONSTRAINTS_MISMATCH',
  'SCOPE_EXCEEDED',
  'PARAMETERS_MISMATCH',
  'LIFETIME_TOO_LONG',
  'NOT_YET_VALID',
  'EXPIRED',
  'CLOCK_UNAVAILABLE',
  'CLOCK_ROLLBACK',
  'DECISION_REVOKED',
  'BELOW_FLOOR',
  'APPROVAL_REQUIRED',
  'APPROVAL_INVALID',
  'REPLAYED',
  'SUPERSEDED',
  'BYPASS_DETECTED',
  'DUPLICATE_RUNTIME',
  'VERIFIER_INTERNAL_ERROR',
] as const;

export type RefusalCode = (typeof REFUSALS)[number];

/** Not an Error: a flood of bad messages should not pay for stack traces. */
export class Refusal {
  constructor(readonly code: RefusalCode) {}
}

export function demand(condition: unknown, code: RefusalCode): asserts condition {
  if (!condition) throw new Refusal(code);
}

export function refusalCode(error: unknown): RefusalCode {
  return error instanceof Refusal ? error.code : 'VERIFIER_INTERNAL_ERROR';
}

export type BoundaryCause =
  | 'missing'
  | 'invalid'
  | 'unhealthy'
  | 'attestation_stale'
  | 'expiring'
  | 'identity_mismatch'
  | 'target_mismatch'
  | 'bypass_detected'
  | 'provider_unavailable'
  | 'receipt_mismatch';

/** A reason, as `<layer>: <cause>`, with words for the operator. A proposer sees them only for `schema:` reasons. */
export interface Fault {
  reason: string;
  detail: string;
}

export function boundaryFault(cause: BoundaryCause, detail: string): Fault {
  return { reason: `execution-boundary: ${cause}`, detail };
}
