import type { Static, TProperties, TSchema } from '@sinclair/typebox';
import { closed, conformsTo, Type } from '../validator.js';
import { Count, Digest, nullable, Text, Time, Token, Version } from './fields.js';
import type { DocumentSyntax, Format, Role } from './keyring.js';

/** How often an adapter sends its status, which the runtime answers with a sync. */
export const HEARTBEAT_MS = 250;
/** After this long without one, each side treats the other as gone. */
export const SILENCE_MS = 1500;

const MAX_BYTES = 1 << 20;

const control = <const T extends string, P extends TProperties>(type: T, properties: P) =>
  closed({ protocol_version: Version, type: Type.Literal(type), ...properties, iat: Time, kid: Text });
const format = <S extends TSchema & { static: { kid: string; iat: number } }>(role: Role, schema: S) =>
  ({ purpose: 'control', role, maxBytes: MAX_BYTES, conforms: conformsTo(schema) }) satisfies Format<Static<S>>;

/** From an operator. A `floor` voids everything that could have been issued before its `iat`. */
export const RevocationSchema = Type.Union(
  [control('revoke_key', { key: Text }), control('revoke_decision', { decision_id: Text }), control('floor', {})],
  { title: 'Interlock revocation' },
);
export type Revocation = Static<typeof RevocationSchema>;
export const REVOCATION = format('operator', RevocationSchema);

/** From the runtime, to one session of an adapter. */
export const DirectiveSchema = Type.Union(
  [
    // Stops an action kind, or only the enactment of `decision_id`.
    control('stop', { session_id: Text, sequence: Count, action: Text, decision_id: nullable(Text), cause: Token }),
    // Names the live policy, the last receipt that the runtime has in order, and the last that is on its disk.
    control('sync', { session_id: Text, instance: Text, policy_digest: Digest, received: Count, acknowledged: Count }),
    // Vouches for a revocation that the adapter did not take from its signer, who may no longer be listed.
    control('relay', { session_id: Text, revocation: closed({ body: Type.String(), signature: Text }) }),
  ],
  { title: 'Interlock directive' },
);
export type Directive = Static<typeof DirectiveSchema>;
export const DIRECTIVE = format('runtime', DirectiveSchema);

/** What a `control` packet to an adapter holds. Its `type` says which of the two it is. */
export const CONTROL: DocumentSyntax<Revocation | Directive> = {
  maxBytes: MAX_BYTES,
  conforms: (value) => DIRECTIVE.conforms(value) || REVOCATION.conforms(value),
};

export function isRevocation(control: Revocation | Directive): control is Revocation {
  return control.type === 'revoke_key' || control.type === 'revoke_decision' || control.type === 'floor';
}

/** From an adapter. */
export const StatusSchema = control('status', {
  session_id: Text,
  /** The highest `sequence` that it has seen. */
  sequence: Count,
  /** The last receipt that it no longer holds. */
  acknowledged: Count,
  policy_digests: Type.Array(Digest),
  revocations: Type.Array(Text),
  /** The decisions that it is still enacting. */
  running: Type.Array(Text),
  /** The boundaries whose target has an unexpected writer. */
  bypassed: Type.Array(Text),
  /** Why it can take no authorization, if so. */
  fault: nullable(Text),
});
export type Status = Static<typeof StatusSchema>;
export const STATUS = format('adapter', StatusSchema);
