import { createPrivateKey, createPublicKey } from 'node:crypto';
import { readdirSync, type Stats, statSync } from 'node:fs';
import { join } from 'node:path';
import { attempt } from '../../core/errors.js';
import { readBounded } from '../documents/files.js';
import { type Fault, fault } from './findings.js';
import type { Enclave, Keystore } from './keystore.js';
import { memo } from './memo.js';

/** A file on which a proof rests. It may be absent, as keys are in an auditor's copy. */
export interface Guarded {
  file: string;
  enclave?: string;
}

/** Their usual names, which count even when `private/` cannot be listed. */
export const CA_KEYS = ['ca.key.pem', 'identity_ca.key.pem', 'permissions_ca.key.pem'];
const TRUST_FILES = ['identity_ca.cert.pem', 'permissions_ca.cert.pem', 'governance.p7s'];
type Held = [file: string, publicKey: string | undefined];
const publicKeys = new WeakMap<Enclave, Held[]>();

/** The private keys of the CAs and of these enclaves. */
export function keyFiles({ path }: Keystore, enclaves: Enclave[]): Guarded[] {
  const loose = [...keysIn(join(path, 'private'), CA_KEYS), ...keysIn(join(path, 'public'), [])];
  return [
    ...loose.map((file) => ({ file })),
    ...enclaves.flatMap(({ name, folder }) => (folder ? keysIn(folder).map((file) => ({ file, enclave: name })) : [])),
  ];
}

/** The usual key files of a folder, and keys under any other name, such as a backup. */
function keysIn(folder: string, usual = ['key.pem']): string[] {
  const others = (attempt(() => readdirSync(folder, { withFileTypes: true })) ?? [])
    .filter(
      (entry) => !entry.isDirectory() && !usual.includes(entry.name) && !/(\.p7s|\.xml|cert\.pem)$/.test(entry.name),
    )
    .map(({ name }) => name)
    .filter(
      (name) => attempt(() => readBounded(`${folder}/${name}`).includes('PRIVATE KEY-----')) ?? /key/i.test(name),
    );
  return [...usual, ...others].map((name) => `${folder}/${name}`);
}

/** The files by which these enclaves decide whom to accept. */
export function trustFiles(enclaves: Enclave[]): Guarded[] {
  return enclaves.flatMap(({ name, folder }) =>
    folder ? TRUST_FILES.map((file) => ({ file: `${folder}/${file}`, enclave: name })) : [],
  );
}

/** Judges by mode alone: the folders above a key differ between this copy and the robot. */
export function checkModes({ path }: Keystore, keys: Guarded[], trust: Guarded[]): Fault[] {
  const having = (files: Guarded[], test: (stats: Stats) => unknown) =>
    files.flatMap((each) => {
      const stats = attempt(() => statSync(each.file, { throwIfNoEntry: false }));
      return stats && test(stats) ? [{ ...each, mode: (stats.mode & 0o777).toString(8) }] : [];
    });
  const readable = having(keys, (stats) => stats.isFile() && stats.mode & 0o044).map(({ file, enclave, mode }) => {
    const gain = enclave ? `become ${enclave}` : 'sign as the CA';
    return fault(
      'key-readable',
      { file },
      `This private key has mode 0${mode}: whoever reads it can ${gain}.`,
      enclave,
    );
  });
  const homes = new Set([
    path,
    join(path, 'public'),
    join(path, 'enclaves'),
    ...trust.map(({ file }) => join(file, '..')),
  ]);
  const writable = having(
    [...[...homes].map((file) => ({ file })), ...trust],
    ({ mode }) => (mode & 0o1002) === 0o002,
  ).map(({ file, enclave }) =>
    fault('keystore-writable', { file }, 'Anyone can change this, and so what an enclave trusts.', enclave),
  );
  return [...readable, ...writable];
}

/** Checks, where keys can be read, that each of these enclaves holds its own and no other. */
export function checkKeyOwners({ enclaves, authorities }: Keystore, holders: Enclave[], trusted: Set<string>): Fault[] {
  const derive = (file: string) =>
    createPublicKey(createPrivateKey(readBounded(file)))
      .export({ type: 'spki', format: 'der' })
      .toString('base64');
  const heldIn = (folder?: string) =>
    (folder ? keysIn(folder) : []).map((file): Held => [file, attempt(() => derive(file))]);
  return holders.flatMap((holder) =>
    memo(publicKeys, holder, () => heldIn(holder.folder)).flatMap(([file, publicKey]) => {
      if (!publicKey || !holder.certificate || publicKey === holder.certificate.publicKey) return [];
      const certificates = [...authorities, ...[...enclaves.values()].map(({ certificate }) => certificate)];
      const owner = certificates.find((certificate) => certificate?.publicKey === publicKey);
      if (owner) return [fault('shared-key', { file }, `${holder.name} holds the key of ${owner.file}.`, holder.name)];
      if (!trusted.has(holder.name) || !file.endsWith('/key.pem')) return [];
      return [
        fault('key-mismatch', { file }, `This key does not belong to the certificate of ${holder.name}.`, holder.name),
      ];
    }),
  );
}
