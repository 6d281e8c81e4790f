import type { Static } from '@sinclair/typebox';
import { choice, closed, conformsTo, Type } from '../validator.js';
import { Count, Digest, nullable, Text, Time, Token, Version } from './fields.js';
import type { Format } from './keyring.js';

export const MAX_RESULT_BYTES = 1 << 17;

export const ReceiptSchema = closed(
  {
    protocol_version: Version,
    serial: Count,
    previous: Count,
    enforcer: Text,
    // Null where there is nothing to believe: these four for a forged envelope, the first for a safe action.
    decision_id: nullable(Text),
    action: nullable(Text),
    boundary: nullable(Text),
    target: nullable(Text),
    authorization_digest: nullable(Digest),
    parameters_digest: nullable(Digest),
    policy_digest: Digest,
    status: choice(['enacted', 'refused', 'failed', 'cancelled', 'unknown']),
    reason: Token,
    // JSON text, since a result may hold floats and signed fields do not.
    result: nullable(Type.String()),
    iat: Time,
    kid: Text,
  },
  { title: 'Interlock receipt' },
);
export type Receipt = Static<typeof ReceiptSchema>;

/** What a receipt is about. */
export type Binding = Pick<
  Receipt,
  | 'enforcer'
  | 'decision_id'
  | 'action'
  | 'boundary'
  | 'target'
  | 'authorization_digest'
  | 'parameters_digest'
  | 'policy_digest'
>;

export const RECEIPT: Format<Receipt> = {
  purpose: 'receipt',
  role: 'adapter',
  maxBytes: 4 * MAX_RESULT_BYTES,
  conforms: conformsTo(ReceiptSchema),
};
