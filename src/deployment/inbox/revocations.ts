import { messageOf } from '../../core/errors.js';
import type { TrustedKey } from '../../core/protocol/keyring.js';
import type { Signed } from '../../core/protocol/packet.js';
import { Refusal } from '../../core/protocol/reasons.js';
import { Revocations } from '../../core/protocol/revocations.js';
import { keyId } from '../../core/protocol/signing.js';
import { readSigned } from '../files.js';
import { operatorsOf } from '../keys/trust.js';
import { inboxFiles } from './inbox.js';

export interface InboxRevocations {
  revocations: Revocations;
  /** Without `signed`, the file could not even be read. */
  unverified: { file: string; problem: string; signed?: Signed }[];
}

/** The revocations in the folder's inbox, for a command that has no node to ask. */
export function readRevocations(dir: string): InboxRevocations {
  const operators = operatorsOf(dir);
  const found: InboxRevocations = { revocations: new Revocations(() => operators), unverified: [] };
  for (const file of inboxFiles(dir, 'revocation')) {
    let signed: Signed | undefined;
    try {
      signed = readSigned(file, 'Make it readable');
      found.revocations.add(signed);
    } catch (error) {
      const problem = error instanceof Refusal ? `${file}: it does not verify: ${error.code}` : messageOf(error);
      found.unverified.push({ file, problem, signed });
    }
  }
  return found;
}

/** The keys that are still fit to sign with. */
export function withoutRevoked(dir: string, keys: readonly TrustedKey[]): TrustedKey[] {
  const revoked = readRevocations(dir).revocations.keys;
  return keys.filter(({ public_key }) => !revoked.has(keyId(public_key)));
}
