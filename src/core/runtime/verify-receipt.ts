// The verification of a receipt: every check that it must pass to count as proof of a faithful enactment.
// A check only reads, and gives a fault or nothing. receipts.ts records the result and acts on it.
// The status page runs this file in a browser, so it imports no schema and no signing library.
import type { Bundle } from '../manifest/bundle.js';
import { boundaryOf, targetName } from '../manifest/parties.js';
import { canonical, digest } from '../protocol/canonical.js';
import type { Envelope } from '../protocol/envelope.js';
import type { Format, Keyring } from '../protocol/keyring.js';
import type { Signed } from '../protocol/packet.js';
import { boundaryFault, type Fault, refusalCode } from '../protocol/reasons.js';
import type { Receipt } from '../protocol/receipt.js';

/** A well-formed receipt that a valid key of `adapter` signed. */
export interface AuthenticReceipt {
  receipt: Receipt;
  signed: Signed;
  adapter: string;
}

/** What the receipt of one authorization must say. */
export interface Expected {
  envelope: Pick<Envelope, 'audience' | 'action' | 'boundary' | 'target' | 'parameters_digest'>;
  /** The digest of the envelope's body; null for a safe action. */
  digest: string | null;
  enforcer: string;
}

/** What the runtime knows of the enactment that a receipt claims. */
export interface ReceiptFacts {
  /** From the decision that the receipt names, or from the safe action if it names none. Absent if there is neither. */
  expected: Expected | undefined;
  /** An earlier receipt has said that this decision was enacted. */
  enactedBefore: boolean;
}

/** The first step, when a receipt arrives. Until this passes, nothing in it is believed, not even its serial number. */
export function authenticateReceipt(
  signed: Signed,
  format: Format<Receipt>,
  keyring: Keyring,
): AuthenticReceipt | Fault {
  try {
    const { document, owner } = keyring.open(format, signed);
    return { receipt: document, signed, adapter: owner };
  } catch (error) {
    return { reason: 'receipt: unverifiable', detail: refusalCode(error) };
  }
}

/** The second step, for each of an adapter's receipts once, in the order of their serial numbers. */
export function verifyReceipt({ receipt, adapter }: AuthenticReceipt, facts: ReceiptFacts): Fault | undefined {
  const { expected, enactedBefore } = facts;
  // A refusal enacted nothing, so it cannot be unfaithful. It only must not speak for another adapter's decision.
  if (receipt.status === 'refused' && (!expected || expected.envelope.audience === adapter)) return undefined;
  if (!expected) {
    return boundaryFault('receipt_mismatch', 'neither a decision in this log nor a safe action authorized it');
  }
  return checkReceipt(receipt, adapter, expected) ?? checkEnactedOnce(receipt, enactedBefore);
}

/** Compares a receipt that `adapter` signed with its authorization (invariant "Matching receipt"). */
export function checkReceipt(receipt: Receipt, adapter: string, expected: Expected): Fault | undefined {
  return checkEnforcer(receipt, adapter, expected) ?? checkTarget(receipt, expected) ?? checkAction(receipt, expected);
}

/** The right action through the wrong enforcer is still a deviation (invariant "Right enforcer"). */
function checkEnforcer(receipt: Receipt, adapter: string, { envelope, enforcer }: Expected): Fault | undefined {
  if (adapter === envelope.audience && receipt.enforcer === enforcer) return undefined;
  return boundaryFault('identity_mismatch', `${receipt.enforcer} (key of ${adapter}) enacted, not ${enforcer}`);
}

function checkTarget(receipt: Receipt, { envelope }: Expected): Fault | undefined {
  if (receipt.boundary === envelope.boundary && receipt.target === envelope.target) return undefined;
  return boundaryFault('target_mismatch', `it reached ${receipt.target}, not ${envelope.target}`);
}

function checkAction(receipt: Receipt, expected: Expected): Fault | undefined {
  const faithful =
    receipt.action === expected.envelope.action &&
    receipt.authorization_digest === expected.digest &&
    receipt.parameters_digest === expected.envelope.parameters_digest;
  return faithful ? undefined : boundaryFault('receipt_mismatch', 'what was enacted is not what was authorized');
}

function checkEnactedOnce({ status }: Receipt, enactedBefore: boolean): Fault | undefined {
  if (status !== 'enacted' || !enactedBefore) return undefined;
  return boundaryFault('receipt_mismatch', 'its authorization was enacted a second time');
}

/** What the receipt of a safe action must say. The signed manifest authorizes that action in advance. */
export function safeActionIn({ manifest }: Bundle, kind: string | null): Expected | undefined {
  if (kind === null || !Object.hasOwn(manifest.actions, kind)) return undefined;
  const safe = manifest.actions[kind]?.safe_action;
  if (!safe) return undefined;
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
