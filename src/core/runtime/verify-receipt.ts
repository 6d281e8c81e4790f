import type { Bundle } from '../manifest/bundle.js';
import { boundaryOf, targetName } from '../manifest/parties.js';
import { canonical, digest } from '../protocol/canonical.js';
import type { Envelope } from '../protocol/envelope.js';
import { boundaryFault, type Fault } from '../protocol/reasons.js';
import type { Receipt } from '../protocol/receipt.js';

/** What the receipt of one authorization must say. */
export interface Expected {
  envelope: Pick<Envelope, 'audience' | 'action' | 'boundary' | 'target' | 'parameters_digest'>;
  /** The digest of the envelope's body; null for a safe action. */
  digest: string | null;
  enforcer: string;
}

/** Compares a verified receipt, signed by the key of adapter `signer`, with its authorization (INV-PEB-7). */
export function checkReceipt(receipt: Receipt, signer: string, expected: Expected): Fault | undefined {
  const { envelope } = expected;
  // INV-PEB-8: the right action through the wrong enforcer or target is still a deviation.
  if (signer !== envelope.audience || receipt.enforcer !== expected.enforcer) {
    return boundaryFault(
      'identity_mismatch',
      `${receipt.enforcer} (key of ${signer}) enacted, not ${expected.enforcer}`,
    );
  }
  if (receipt.boundary !== envelope.boundary || receipt.target !== envelope.target) {
    return boundaryFault('target_mismatch', `it reached ${receipt.target}, not ${envelope.target}`);
  }
  const faithful =
    receipt.action === envelope.action &&
    receipt.authorization_digest === expected.digest &&
    receipt.parameters_digest === envelope.parameters_digest;
  return faithful ? undefined : boundaryFault('receipt_mismatch', 'what was enacted is not what was authorized');
}

/** A safe action is authorized in advance, by the signed manifest. */
export function safeActionIn({ manifest }: Bundle, kind: string | null): Expected | undefined {
  const safe = kind !== null && Object.hasOwn(manifest.actions, kind) ? manifest.actions[kind]?.safe_action : undefined;
  if (kind === null || !safe) return undefined;
  const boundary = boundaryOf(manifest, kind);
  return {
    digest: null,
    enforcer: boundary.adapter.identity,
    envelope: {
      audience: boundary.adapter.id,
      action: kind,
      boundary: boundary.id,
      target: targetName(boundary),
      parameters_digest: digest(canonical(safe.value)),
    },
  };
}
