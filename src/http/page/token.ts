import { randomBytes } from 'node:crypto';
import { statSync } from 'node:fs';
import { writeWhole } from '../../deployment/files.js';
import { readText } from '../../os/text-file.js';

/**
 * The secret in the page's link. Proposers can reach loopback too, and must not read each other's actions and results.
 * It outlasts a restart, so that an open page carries on, unless others could read it.
 */
export function pageToken(file: string): string {
  const stats = statSync(file, { throwIfNoEntry: false });
  const isPrivate = stats !== undefined && stats.uid === process.geteuid?.() && (stats.mode & 0o077) === 0;
  const kept = isPrivate ? readText(file).trim() : '';
  if (/^[0-9a-f]{32}$/.test(kept)) return kept;
  const token = randomBytes(16).toString('hex');
  writeWhole(file, `${token}\n`, 0o600);
  return token;
}
