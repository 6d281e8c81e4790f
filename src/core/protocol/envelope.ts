import type { Static } from '@sinclair/typebox';
import { choice, closed, conformsTo, mapOf, Type } from '../validator.js';
import { Count, Digest, nullable, Text, Time, Token, Version } from './fields.js';
import type { Format } from './keyring.js';

export const EnvelopeSchema = closed(
  {
    protocol_version: Version,
    schema_version: Type.Literal(1),
    envelope_id: Text,
    decision_id: Text,
    request_id: Text,
    issuer: Text,
    audience: Text,
    session_id: Text,
    sequence: Count,
    principal_did: Text,
    tenant_id: Text,
    agent_id: Text,
    action: Text,
    boundary: Text,
    target: Text,
    resource_scope: Type.Array(Text, { maxItems: 64 }),
    parameters_digest: Digest,
    context_digest: Digest,
    policy_version: Count,
    policy_digest: Digest,
    enforcement_profile: choice(['synced', 'batched']),
    decision: choice(['allow', 'replace', 'require_approval']),
    reason_code: Token,
    approval_reference: nullable(Digest),
    constraints: mapOf(Count),
    iat: Time,
    exp: Time,
    nonce: Type.String({ pattern: '^[0-9a-f]{32}$' }),
    kid: Text,
    signature_algorithm: Type.Literal('Ed25519'),
  },
  { title: 'Interlock envelope' },
);
export type Envelope = Static<typeof EnvelopeSchema>;

export const ENVELOPE: Format<Envelope> = {
  purpose: 'envelope',
  role: 'runtime',
  maxBytes: 1 << 16,
  conforms: conformsTo(EnvelopeSchema),
};

/** Which run of the runtime issued an envelope: a decision's id is that run's `instance` and a number. */
export function runtimeInstanceOf({ decision_id }: Envelope): string | undefined {
  return /^([0-9a-f]{8})-\d+$/.exec(decision_id)?.[1];
}

/** Whether a `/`-separated name is one of the scope's entries or lies under one. */
export function withinScope(name: string, scope: readonly string[]): boolean {
  if (name.split('/').includes('..')) return false;
  return scope.some((entry) => name === entry || name.startsWith(entry.endsWith('/') ? entry : `${entry}/`));
}
