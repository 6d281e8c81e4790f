import type { Static } from '@sinclair/typebox';
import { InterlockError } from '../errors.js';
import { choice, closed, Type } from '../validator.js';
import { PROTOCOL_VERSION, Text, Time } from './fields.js';
import type { Signed } from './packet.js';
import { demand, Refusal } from './reasons.js';
import { type KeyWindow, keyId, type Purpose, signatureHolds } from './signing.js';

export const TrustedKeySchema = closed({
  role: choice(['operator', 'approver', 'runtime', 'adapter']),
  owner: Text,
  public_key: Type.String({ pattern: '^[A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]=$' }),
  not_before: Type.Optional(Time),
  not_after: Type.Optional(Time),
});
export type TrustedKey = Static<typeof TrustedKeySchema>;
export type Role = TrustedKey['role'];

export interface DocumentSyntax<T> {
  maxBytes: number;
  conforms(value: unknown): value is T;
}

/** One kind of signed document. */
export interface Format<T extends { kid: string; iat: number }> extends DocumentSyntax<T> {
  purpose: Purpose;
  /** Who signs it. */
  role: Role;
}

export function validAt({ not_before = 0, not_after = Infinity }: KeyWindow, time: number): boolean {
  return not_before <= time && time <= not_after;
}

export class Keyring {
  readonly #keys = new Map<string, TrustedKey & { raw: Buffer }>();

  constructor(
    keys: readonly TrustedKey[],
    private readonly revoked: ReadonlySet<string> = new Set(),
  ) {
    for (const key of keys) {
      const kid = keyId(key.public_key);
      if (this.#keys.has(kid)) {
        throw new InterlockError('unreadable', `key ${kid} is listed twice; each role and owner needs its own key`);
      }
      this.#keys.set(kid, { ...key, raw: Buffer.from(key.public_key, 'base64') });
    }
  }

  has(kid: string): boolean {
    return this.#keys.has(kid);
  }

  /** Gives a well-formed document that a trusted key of the right role signed, and its owner. Throws a Refusal. */
  open<T extends { kid: string; iat: number }>(format: Format<T>, signed: Signed): { document: T; owner: string } {
    const { document, key } = this.authenticate(format, signed);
    demand(validAt(key, document.iat), 'KEY_NOT_VALID');
    demand(!this.revoked.has(document.kid), 'KEY_REVOKED');
    return { document, owner: key.owner };
  }

  /** Says which listed key signed a document, but not whether that key had the right to. Throws a Refusal. */
  authenticate<T extends { kid: string; iat: number }>(
    format: Format<T>,
    signed: Signed,
  ): { document: T; key: TrustedKey } {
    const document = readUnverified(format, signed);
    const key = this.#keys.get(document.kid);
    demand(key?.role === format.role, 'UNKNOWN_KEY');
    demand(signatureHolds(format.purpose, signed, key.raw), 'BAD_SIGNATURE');
    return { document, key };
  }
}

/** What a well-formed document claims. Nothing in it can be believed yet. Throws a Refusal. */
export function readUnverified<T>(syntax: DocumentSyntax<T>, signed: Signed): T {
  const document = parse(signed.body, syntax.maxBytes);
  demand(document?.protocol_version === PROTOCOL_VERSION, 'UNSUPPORTED_PROTOCOL_VERSION');
  demand(syntax.conforms(document) && typeof signed.signature === 'string', 'MALFORMED');
  return document;
}

function parse(body: unknown, maxBytes: number): { protocol_version?: unknown } | null {
  demand(typeof body === 'string' && body.length <= maxBytes, 'MALFORMED');
  try {
    return JSON.parse(body);
  } catch {
    throw new Refusal('MALFORMED');
  }
}
