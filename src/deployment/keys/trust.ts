import { createPrivateKey, generateKeyPairSync, type KeyObject } from 'node:crypto';
import { existsSync, statSync } from 'node:fs';
import type { Static } from '@sinclair/typebox';
import { InterlockError, messageOf } from '../../core/errors.js';
import { type Role, type TrustedKey, TrustedKeySchema, validAt } from '../../core/protocol/keyring.js';
import { keyId, type Signer, signerFromSeed } from '../../core/protocol/signing.js';
import { closed, type Problem, problemsIn, Type } from '../../core/validator.js';
import { readText } from '../../os/text-file.js';
import { YamlFile } from '../../os/yaml-file.js';
import { layout, writeWhole } from '../files.js';
import { parseInstant, TIME_HINT } from '../time.js';

const Instant = Type.Optional(Type.String());
const Owner = Type.String({ pattern: '^[A-Za-z][A-Za-z0-9_]{0,63}$' });
const Entry = closed({ ...TrustedKeySchema.properties, owner: Owner, not_before: Instant, not_after: Instant });
type Entry = Static<typeof Entry>;
export const TrustSchema = closed({ schema_version: Type.Literal(1), keys: Type.Array(Entry) });

const EMPTY = `# Public keys. Operators sign bundles and revocations, and are trusted by this file alone; the other keys take
# effect through a bundle. Keep retired keys listed, with not_after: the log that they signed needs them.
schema_version: 1
keys: []
`;

export function readTrust(dir: string): TrustedKey[] {
  const file = new YamlFile(layout.trust(dir));
  file.refuse(problemsIn(file.value, TrustSchema));
  const entries = (file.value as { keys: Entry[] }).keys;
  file.refuse([...entryProblems(entries)]);
  return entries.map(({ not_before, not_after, ...key }) => ({
    ...key,
    ...(not_before !== undefined && { not_before: parseInstant(not_before) }),
    ...(not_after !== undefined && { not_after: parseInstant(not_after) }),
  }));
}

function* entryProblems(entries: Entry[]): Generator<Problem> {
  const seen = new Set<string>();
  for (const [index, entry] of entries.entries()) {
    if (seen.has(entry.public_key)) yield { path: ['keys', index], message: 'this key is listed twice' };
    seen.add(entry.public_key);
    for (const field of ['not_before', 'not_after'] as const) {
      const text = entry[field];
      if (text === undefined || parseInstant(text) !== undefined) continue;
      yield { path: ['keys', index, field], message: TIME_HINT };
    }
  }
}

export function operatorsOf(dir: string): TrustedKey[] {
  return readTrust(dir).filter(({ role }) => role === 'operator');
}

function signerOf(key: KeyObject): Signer {
  if (key.asymmetricKeyType !== 'ed25519') throw new Error('it is not an Ed25519 key');
  return signerFromSeed(Buffer.from(key.export({ format: 'jwk' }).d as string, 'base64url'));
}

/**
 * Makes a key, lists it and returns its id. With `retireAt`, the owner's other keys end at that time.
 * Call it within `changeFolder`.
 */
export function addKey(dir: string, role: Role, owner: string, retireAt?: number): string {
  const [problem] = problemsIn(owner, Owner);
  if (problem) throw new InterlockError('usage', `the owner "${owner}" ${problem.message}`);
  if (!existsSync(layout.trust(dir))) writeWhole(layout.trust(dir), EMPTY);
  const { document } = new YamlFile(layout.trust(dir));
  for (const [index, key] of readTrust(dir).entries()) {
    if (retireAt === undefined || key.role !== role || key.owner !== owner) continue;
    if (retireAt < (key.not_after ?? Infinity)) {
      document.setIn(['keys', index, 'not_after'], new Date(retireAt).toISOString());
    }
  }
  const { privateKey } = generateKeyPairSync('ed25519');
  const { kid, publicKey } = signerOf(privateKey);
  const file = layout.key(dir, owner, kid);
  writeWhole(file, privateKey.export({ type: 'pkcs8', format: 'pem' }) as string, 0o600);
  document.addIn(['keys'], document.createNode({ role, owner, public_key: publicKey }));
  writeWhole(layout.trust(dir), document.toString({ collectionStyle: 'block' }));
  return kid;
}

/**
 * The newest listed key of a role, and of an owner if given, that is valid and whose private half is in this folder.
 * `orExpired` accepts one that is out of date: an adapter that can sign nothing must still start, and stop its targets.
 */
export function loadSigner(
  dir: string,
  keys: readonly TrustedKey[],
  role: Role,
  owner?: string,
  orExpired = false,
): Signer {
  const fileOf = (key: TrustedKey): string => layout.key(dir, key.owner, keyId(key.public_key));
  const here = keys.filter((key) => key.role === role && (owner ?? key.owner) === key.owner && existsSync(fileOf(key)));
  const key = here.findLast((key) => validAt(key, Date.now())) ?? (orExpired ? here.at(-1) : undefined);
  if (!key) {
    const who = owner && owner !== role ? `${role} ${owner}` : role;
    const fix = 'Copy it here, or make one with `interlock key add` and build the bundle again';
    const message = `${layout.keys(dir)}: there is no private key for the ${who} that is valid now. ${fix}`;
    throw new InterlockError('unreadable', message);
  }
  const file = fileOf(key);
  if (statSync(file).mode & 0o077) {
    throw new InterlockError('refused', `${file}: others can read it. Run chmod 600 on it`);
  }
  const text = readText(file, 'Run this as the user who owns the key');
  try {
    const signer = signerOf(createPrivateKey(text));
    if (signer.publicKey !== key.public_key) throw new Error('it is not the key that its name says');
    return signer;
  } catch (error) {
    throw new InterlockError('unreadable', `${file}: ${messageOf(error)}. Restore it, or rotate the key`);
  }
}
