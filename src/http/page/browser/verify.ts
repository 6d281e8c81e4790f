import { hashes, verify } from '@noble/ed25519';
import { sha512 } from '@noble/hashes/sha2.js';
import { messageOf } from '../../../core/errors.js';
import type { Bundle } from '../../../core/manifest/bundle.js';
import { boundaryOf } from '../../../core/manifest/parties.js';
import { canonical, digest, type JsonObject } from '../../../core/protocol/canonical.js';
import type { Envelope } from '../../../core/protocol/envelope.js';
import type { Role, TrustedKey } from '../../../core/protocol/keyring.js';
import type { Signed } from '../../../core/protocol/packet.js';
import type { Receipt } from '../../../core/protocol/receipt.js';
import { checkReceipt, type Expected, safeActionIn } from '../../../core/runtime/verify-receipt.js';
import type { ReceiptEvidence } from '../activity.js';
import { type Numbers, numbersOf } from './numbers.js';

hashes.sha512 = sha512;

/** What a receipt was found to say. Unless it has a `failure`, all but `at` comes from signed text. */
export interface CheckedReceipt extends Pick<Receipt, 'action' | 'reason'> {
  at: number;
  status: string;
  failure?: string;
  /** The values that were enacted. */
  numbers?: Numbers;
  stop?: boolean;
}

type Bundles = (digest: string) => Promise<Bundle>;

const SIGNERS = { bundle: 'operator', envelope: 'runtime', receipt: 'adapter' } satisfies Record<string, Role>;
const bytesOf = (base64: string): Uint8Array<ArrayBuffer> =>
  Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

function ensure(condition: unknown, failure: string): asserts condition {
  if (!condition) throw new Error(failure);
}

/** Checks the signature, and gives the document and its signer. */
function open<T>(purpose: keyof typeof SIGNERS, { body, signature }: Signed, keys: TrustedKey[]): [T, string] {
  const document = JSON.parse(body);
  const key = keys.find(
    ({ role, public_key }) => role === SIGNERS[purpose] && digest(public_key).slice(0, 16) === document.kid,
  );
  ensure(key, `no ${SIGNERS[purpose]} key is known for the ${purpose}`);
  const input = new TextEncoder().encode(`interlock/${purpose}/v1\n${body}`);
  const holds = verify(bytesOf(signature), input, bytesOf(key.public_key), { zip215: false });
  ensure(holds, `the ${purpose}'s signature is wrong`);
  const { not_before = 0, not_after = Infinity } = key;
  ensure(not_before <= document.iat && document.iat <= not_after, `the ${purpose}'s key was not valid then`);
  return [document, key.owner];
}

/** Throws unless an operator signed it and it has this digest. */
export function verifyBundle(signed: Signed | null, wanted: string, operators: TrustedKey[]): Bundle {
  ensure(signed && digest(signed.body) === wanted, 'the runtime does not have the bundle');
  const [content] = open<Bundle & { manifest: string }>('bundle', signed, operators);
  return { ...content, manifest: JSON.parse(content.manifest), digest: wanted, signed };
}

/** Checks a receipt from its signature to the values that it stands for. `live` is the live bundle's digest. */
export async function verifyEvidence(
  evidence: ReceiptEvidence,
  live: string,
  bundles: Bundles,
): Promise<CheckedReceipt> {
  const { record } = evidence;
  try {
    const bundle = await bundles(JSON.parse(record.body).policy_digest);
    const keys = [...(await bundles(live)).keys, ...bundle.keys];
    const [receipt, signer] = open<Receipt>('receipt', record, keys);
    const { action, status, reason, decision_id } = receipt;
    const checked = { at: record.at, action, status, reason };
    // A refusal enacted nothing, and may answer an envelope that no decision issued.
    if (status === 'refused') return checked;
    const [expected, value] =
      decision_id === null ? safeAction(bundle, action) : await authorized(evidence, decision_id, bundles);
    const fault = checkReceipt(receipt, signer, expected);
    ensure(!fault, `${fault?.detail}`);
    return status === 'enacted' ? { ...checked, numbers: numbersOf(value), stop: decision_id === null } : checked;
  } catch (error) {
    const { at, action, status, reason } = record;
    return { at, action, status, reason, failure: messageOf(error) };
  }
}

function safeAction(bundle: Bundle, kind: string | null): [Expected, JsonObject | undefined] {
  const expected = safeActionIn(bundle, kind);
  ensure(expected, 'the bundle has no such safe action');
  return [expected, bundle.manifest.actions[kind as string]?.safe_action?.value];
}

async function authorized(evidence: ReceiptEvidence, id: string, bundles: Bundles): Promise<[Expected, JsonObject]> {
  const { envelope: signed, parameters } = evidence;
  ensure(signed && parameters, 'the log has no decision that authorized it');
  const { keys, manifest } = await bundles(JSON.parse(signed.body).policy_digest);
  const [envelope] = open<Envelope>('envelope', signed, keys);
  ensure(envelope.decision_id === id, 'the envelope belongs to another decision');
  ensure(digest(canonical(parameters)) === envelope.parameters_digest, 'the logged values are not the signed ones');
  const enforcer = boundaryOf(manifest, envelope.action).adapter.identity;
  return [{ envelope, digest: digest(signed.body), enforcer }, parameters];
}
