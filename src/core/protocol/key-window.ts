// When a node may sign. A bundle gives each key a window, and the trust file of the node's host can narrow it:
// `key rotate` ends a key there, whether or not another bundle follows.
import { type TrustedKey, validAt } from './keyring.js';
import type { Signer } from './signing.js';

/** Time enough for a stop, and its repeats, to arrive before credentials expire. The hosts' skew is added. */
export const EXPIRY_LEAD_MS = 3000;

/** The keys in this host's trust file. It is asked each time, since a key may be retired while the node runs. */
export type ListedKeys = () => readonly TrustedKey[];

/** The key, with the part of its window that the trust file allows too. */
export function narrowed(key: TrustedKey, listed: readonly TrustedKey[]): TrustedKey {
  const entry = listed.find(({ public_key }) => public_key === key.public_key);
  return {
    ...key,
    not_before: Math.max(key.not_before ?? 0, entry?.not_before ?? 0),
    not_after: Math.min(key.not_after ?? Infinity, entry?.not_after ?? Infinity),
  };
}

/** A signer that knows its entry among a bundle's keys. */
export type ListedSigner = Omit<Signer, 'window'> & { window(): TrustedKey };

/** Ties a signer to its entry among a bundle's keys. */
export function withWindow(signer: Signer, keys: readonly TrustedKey[], listed?: ListedKeys): ListedSigner {
  const key = keys.find(({ public_key }) => public_key === signer.publicKey) as TrustedKey;
  return { ...signer, window: () => narrowed(key, listed?.() ?? []) };
}

export function maySign(signer: Signer, time: number): boolean {
  return !signer.window || validAt(signer.window(), time);
}

/** Why nothing may move under this key: it cannot sign, or has only the time left that a stop needs. */
export function windowProblem(key: TrustedKey, now: number, skew: number): string | undefined {
  const { not_before = 0, not_after = Infinity } = key;
  const name = key.role === 'adapter' ? `the key of adapter ${key.owner}` : `the ${key.role}'s key`;
  if (now < not_before) return `${name} starts only at ${new Date(not_before).toISOString()}; check the clock`;
  if (now < not_after - EXPIRY_LEAD_MS - skew) return undefined;
  return `${name} is valid until ${new Date(not_after).toISOString()}; build and activate a bundle with a new key`;
}
