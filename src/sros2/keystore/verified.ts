import { InterlockError } from '../../core/errors.js';
import { type AuditFault, type Code, fixFor } from '../audit/findings.js';
import { type Keystore, loadKeystore } from '../audit/keystore.js';

/** With any of these, what a keystore grants is unknown. */
export const UNVERIFIABLE: Code[] = [
  'unreadable',
  'partial-export',
  'bad-signature',
  'irregular-document',
  'foreign-ca',
  'bad-crl',
];

function explain({ file, line, message, code }: AuditFault): string {
  return `${file}${line ? `:${line}` : ''}: ${message} ${fixFor(code)}`;
}

/** Reads a keystore, and refuses one with any of these faults. */
export async function loadVerified(path: string, refused = UNVERIFIABLE): Promise<Keystore> {
  const keystore = await loadKeystore(path);
  const faults = keystore.faults.filter(({ code }) => refused.includes(code));
  if (faults.length === 0) return keystore;
  const more = faults.length > 5 ? [`and ${faults.length - 5} more`] : [];
  const lines = [`${path} cannot be verified as a keystore:`, ...faults.slice(0, 5).map(explain), ...more];
  throw new InterlockError('unreadable', lines.join('\n  '));
}
