import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const HEADING = "# Interlock's private keys, tokens and state.";
/** The SROS 2 keys are matched by name, since a manifest may put its keystore anywhere. */
const PATTERNS = ['/keys/', '/state/', '/run/', '/.interlock.lock', 'key.pem', '*.key.pem', '*kubeconfig*', '*.token'];

/** Adds to the folder's `.gitignore` whatever it lacks to keep secrets and state out of git. */
export function ignoreSecrets(dir: string): void {
  const file = join(dir, '.gitignore');
  const text = existsSync(file) ? readFileSync(file, 'utf8') : '';
  const present = new Set(text.split(/\r?\n/));
  const missing = PATTERNS.filter((pattern) => !present.has(pattern));
  if (missing.length === 0) return;
  appendFileSync(file, `${text && '\n'}${[HEADING, ...missing].join('\n')}\n`);
}
