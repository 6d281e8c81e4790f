import { createPrivateKey, createPublicKey } from 'node:crypto';
import { constants, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { attempt } from '../../core/errors.js';
import { readBounded } from '../documents/files.js';
import { type AuditFault, fault } from './findings.js';
import type { Enclave, Keystore } from './keystore.js';
import { memo } from './memo.js';

/** A file on which a proof rests. It may be absent, as keys are in an auditor's copy. */
export interface ProtectedFile {
  file: string;
  enclave?: string;
}

/** Their usual names, which count even when `private/` cannot be listed. */
export const CA_KEYS = ['ca.key.pem', 'identity_ca.key.pem', 'permissions_ca.key.pem'];
/** In a folder with this mode bit, nobody can replace another's file. */
const STICKY = 0o1000;
const TRUST_FILES = ['identity_ca.cert.pem', 'permissions_ca.cert.pem', 'governance.p7s'];
/** By enclave, its key files and the public half of each that can be read. */
const heldKeys = new WeakMap<Enclave, { file: string; publicKey?: string }[]>();

/** The private keys of the CAs and of these enclaves. */
export function keyFiles({ path }: Keystore, enclaves: Enclave[]): ProtectedFile[] {
  const loose = [...keysIn(join(path, 'private'), CA_KEYS), ...keysIn(join(path, 'public'), [])];
  return [
    ...loose.map((file) => ({ file })),
    ...enclaves.flatMap(({ name, folder }) => (folder ? keysIn(folder).map((file) => ({ file, enclave: name })) : [])),
  ];
}

/** The usual key files of a folder, and keys under any other name, such as a backup. */
function keysIn(folder: string, usual = ['key.pem']): string[] {
  const entries = attempt(() => readdirSync(folder, { withFileTypes: true })) ?? [];
  const others = entries
    .filter((entry) => !entry.isDirectory())
    .map(({ name }) => name)
    .filter((name) => !usual.includes(name) && !/(\.p7s|\.xml|cert\.pem)$/.test(name))
    .filter((name) => mayHoldKey(folder, name));
  return [...usual, ...others].map((name) => `${folder}/${name}`);
}

/** A file that cannot be read is judged by its name. */
function mayHoldKey(folder: string, name: string): boolean {
  return attempt(() => readBounded(`${folder}/${name}`).includes('PRIVATE KEY-----')) ?? /key/i.test(name);
}

/** The files by which these enclaves decide whom to accept. */
export function trustFiles(enclaves: Enclave[]): ProtectedFile[] {
  return enclaves.flatMap(({ name, folder }) =>
    folder ? TRUST_FILES.map((file) => ({ file: `${folder}/${file}`, enclave: name })) : [],
  );
}

/** Judges by mode alone: the folders above a key differ between this copy and the robot. */
export function checkModes({ path }: Keystore, keys: ProtectedFile[], trust: ProtectedFile[]): AuditFault[] {
  const faults: AuditFault[] = [];
  for (const { file, enclave } of keys) {
    const stats = attempt(() => statSync(file));
    if (!stats?.isFile() || !(stats.mode & (constants.S_IRGRP | constants.S_IROTH))) continue;
    const gain = enclave ? `become ${enclave}` : 'sign as the CA';
    const message = `This private key has mode 0${(stats.mode & 0o777).toString(8)}: whoever reads it can ${gain}.`;
    faults.push(fault('key-readable', { file }, message, enclave));
  }
  const folders = new Set([
    path,
    join(path, 'public'),
    join(path, 'enclaves'),
    ...trust.map(({ file }) => join(file, '..')),
  ]);
  const trusted: ProtectedFile[] = [...[...folders].map((file) => ({ file })), ...trust];
  for (const { file, enclave } of trusted) {
    const mode = attempt(() => statSync(file).mode) ?? 0;
    if (!(mode & constants.S_IWOTH) || mode & STICKY) continue;
    faults.push(
      fault('keystore-writable', { file }, 'Anyone can change this, and so what an enclave trusts.', enclave),
    );
  }
  return faults;
}

/** Checks, where keys can be read, that each of these enclaves holds its own and no other. */
export function checkKeyOwners(
  { enclaves, authorities }: Keystore,
  holders: Enclave[],
  trusted: Set<string>,
): AuditFault[] {
  const faults: AuditFault[] = [];
  for (const holder of holders) {
    const { name, folder, certificate } = holder;
    if (!folder || !certificate) continue;
    const held = memo(heldKeys, holder, () => keysIn(folder).map((file) => ({ file, publicKey: publicKeyIn(file) })));
    for (const { file, publicKey } of held) {
      if (!publicKey || publicKey === certificate.publicKey) continue;
      const certificates = [...authorities, ...[...enclaves.values()].map((each) => each.certificate)];
      const owner = certificates.find((each) => each?.publicKey === publicKey);
      if (owner) {
        faults.push(fault('shared-key', { file }, `${name} holds the key of ${owner.file}.`, name));
      } else if (trusted.has(name) && file.endsWith('/key.pem')) {
        faults.push(fault('key-mismatch', { file }, `This key does not belong to the certificate of ${name}.`, name));
      }
    }
  }
  return faults;
}

function publicKeyIn(file: string): string | undefined {
  const key = attempt(() => createPublicKey(createPrivateKey(readBounded(file))));
  return key?.export({ type: 'spki', format: 'der' }).toString('base64');
}
