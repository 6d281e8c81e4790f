import { createRequire } from 'node:module';
import { canonical, digest } from './canonical.js';
import type { Signed } from './packet.js';

// Required, not imported: importing a CommonJS module first scans its source for names, which slows every start.
const sodium: typeof import('sodium-native') = createRequire(import.meta.url)('sodium-native');

export type Purpose = 'envelope' | 'receipt' | 'approval' | 'bundle' | 'control' | 'checkpoint';

/** When a key may sign. Both ends count. */
export interface KeyWindow {
  not_before?: number;
  not_after?: number;
}

export interface Signer {
  kid: string;
  /** The raw Ed25519 public key, in base64. */
  publicKey: string;
  sign(input: Buffer): Buffer;
  /** When a node may sign with this key. It is asked each time, since a key can be retired while the node runs. */
  window?(): KeyWindow;
}

/** The prefix keeps a signature made for one purpose from passing for another. */
function signingInput(purpose: Purpose, body: string): Buffer {
  return Buffer.from(`interlock/${purpose}/v1\n${body}`);
}

export function keyId(publicKey: string): string {
  return digest(publicKey).slice(0, 16);
}

export function signerFromSeed(seed: Buffer): Signer {
  const raw = Buffer.alloc(32);
  const secret = Buffer.alloc(64);
  sodium.crypto_sign_seed_keypair(raw, secret, seed);
  const publicKey = raw.toString('base64');
  return {
    kid: keyId(publicKey),
    publicKey,
    sign(input) {
      const signature = Buffer.allocUnsafe(64);
      sodium.crypto_sign_detached(signature, input, secret);
      return signature;
    },
  };
}

/** Signs a document whose `kid` is the signer's. */
export function seal(purpose: Purpose, document: { kid: string }, signer: Signer): Signed {
  const body = canonical(document);
  return { body, signature: signer.sign(signingInput(purpose, body)).toString('base64') };
}

export function signatureHolds(purpose: Purpose, { body, signature }: Signed, publicKey: Buffer): boolean {
  const bytes = Buffer.from(signature, 'base64');
  if (bytes.length !== 64 || bytes.toString('base64') !== signature) return false;
  return sodium.crypto_sign_verify_detached(bytes, signingInput(purpose, body), publicKey);
}
