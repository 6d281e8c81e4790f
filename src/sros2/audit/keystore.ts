import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import {
  type Certificate,
  parseCertificate,
  parseRevocationList,
  type RevocationList,
} from '../documents/certificate.js';
import { readBounded, unreadable } from '../documents/files.js';
import { type Governance, parseGovernance } from '../documents/governance.js';
import { type Permissions, parsePermissions } from '../documents/permissions.js';
import type { ModelReadings } from '../documents/reader.js';
import { checkSignature } from '../documents/signature.js';
import { readMessage, type SmimeMessage } from '../documents/smime.js';
import { type AuditFault, fault, largeDocument } from './findings.js';
import { type Folder, isEnclave, listFolders, PARTIAL_MARK, sourceOf } from './folders.js';
import {
  type Authority,
  authorityOf,
  checkAuthorities,
  checkCertificate,
  checkRevocationList,
  sharedKeys,
} from './trust.js';

/** What could not be read is absent, and is among the keystore's faults. */
export interface Enclave {
  name: string;
  subject?: string;
  /** Absent for a subject that is known only from a grant, or from a policy file. */
  folder?: string;
  certificate?: Certificate;
  permissions?: Permissions;
  governance?: Governance;
  revocations?: RevocationList;
}

/** A keystore, read and verified as it was at one time. */
export interface Keystore {
  path: string;
  /** False for a policy file. */
  signed: boolean;
  at: number;
  enclaves: Map<string, Enclave>;
  /** Every permissions document that someone could present. */
  permissions: Permissions[];
  /** The one in `enclaves/`, which a subscriber outside the keystore is taken to use. */
  governance?: Governance;
  authorities: Authority[];
  /** These touch every proof. */
  faults: AuditFault[];
}

export interface LoadOptions {
  /** Milliseconds since 1970; by default now. */
  at?: number;
  /** Older signed permissions files, which stay valid until the permissions CA changes. */
  superseded?: string[];
  onProgress?(done: number, total: number): void;
}

/** Fast DDS sends permissions in one datagram with the certificate. With P-256 keys it fails from 63,100 bytes on. */
export const HANDSHAKE_BYTES = 60_000;
/** How many enclaves are read between turns of the event loop. */
const BATCH = 250;

/** Reads every enclave. A fault in a file never throws and never hides an enclave: it is recorded. */
export function loadKeystore(path: string, options: LoadOptions = {}): Promise<Keystore> {
  return new Loader(path, options.at ?? Date.now()).load(options);
}

class Loader {
  private readonly keystore: Keystore;
  private readonly bySource = new Map<string, unknown>();
  private readonly byContent = new Map<string, unknown>();
  private identityCa?: Authority;
  private permissionsCa?: Authority;

  constructor(path: string, at: number) {
    this.keystore = { path, signed: true, at, enclaves: new Map(), permissions: [], authorities: [], faults: [] };
  }

  async load({ superseded = [], onProgress }: LoadOptions): Promise<Keystore> {
    const { keystore } = this;
    const folders = listFolders(join(keystore.path, 'enclaves'), (error) => this.unreadable(error.file, error));
    const enclaveFolders = folders.filter(isEnclave);
    this.identityCa = this.authority('identity_ca.cert.pem', enclaveFolders[0]);
    this.permissionsCa = this.authority('permissions_ca.cert.pem', enclaveFolders[0]);
    this.add(...checkAuthorities(this.identityCa, this.permissionsCa, keystore.at));
    if (folders[0]?.files.has(PARTIAL_MARK)) {
      const file = `${folders[0].path}/${PARTIAL_MARK}`;
      this.add(fault('partial-export', { file }, 'This copy leaves enclaves out, and any of them may be a writer.'));
    }
    if (folders[0]?.files.has('governance.p7s')) keystore.governance = this.governance(folders[0]);
    for (const [index, folder] of enclaveFolders.entries()) {
      keystore.enclaves.set(folder.name, this.enclave(folder));
      if ((index + 1) % BATCH > 0) continue;
      await setImmediate();
      onProgress?.(index + 1, enclaveFolders.length);
    }
    for (const file of superseded) this.older(file, true);
    for (const { path, files } of folders) {
      // macOS leaves a `._` file of attributes beside each file that it copies.
      const copies = [...files.keys()].filter(
        (name) => /\.(p7s|smime)/.test(name) && !/^(permissions|governance)\.p7s$|^\._/.test(name),
      );
      for (const name of copies) this.older(`${path}/${name}`, false);
    }
    keystore.faults = [...keystore.faults, ...sharedKeys(keystore.authorities, [...keystore.enclaves.values()])];
    keystore.faults.sort(byFileAndCode);
    return keystore;
  }

  private enclave(folder: Folder): Enclave {
    const { name, path } = folder;
    const { at } = this.keystore;
    const file = `${path}/cert.pem`;
    const certificate = this.attempt(file, name, () => parseCertificate(readBounded(file), file));
    if (certificate) this.add(...checkCertificate(certificate, this.identityCa, at, name));
    this.sameAuthority(folder, 'identity_ca.cert.pem', this.identityCa);
    this.sameAuthority(folder, 'permissions_ca.cert.pem', this.permissionsCa);
    const permissions = this.shared(folder, 'permissions.p7s', (bytes, source) => {
      const document = this.signedDocument(bytes, source, name, parsePermissions, folder.files.has('permissions.xml'));
      this.keystore.permissions.push(document);
      if (bytes.length > HANDSHAKE_BYTES) this.add(largeDocument(source, name));
      return document;
    });
    const revocations = folder.files.has('crl.pem') ? this.revocations(folder) : undefined;
    const governance = this.governance(folder);
    return { name, folder: path, subject: certificate?.subject, certificate, permissions, governance, revocations };
  }

  private revocations(folder: Folder): RevocationList | undefined {
    return this.shared(folder, 'crl.pem', (bytes, source) => {
      const list = parseRevocationList(bytes, source);
      this.add(...checkRevocationList(list, this.identityCa, this.keystore.at, folder.name));
      return list;
    });
  }

  private governance(folder: Folder): Governance | undefined {
    return this.shared(folder, 'governance.p7s', (bytes, source) =>
      this.signedDocument(bytes, source, folder.name, parseGovernance, folder.files.has('governance.xml')),
    );
  }

  /** The CA in `public/`, or in a copy without that folder the first enclave's. */
  private authority(name: string, first: Folder | undefined): Authority | undefined {
    const published = join(this.keystore.path, 'public', name);
    const file = existsSync(published) || !first ? published : `${first.path}/${name}`;
    const authority = this.attempt(file, undefined, () => authorityOf(parseCertificate(readBounded(file), file)));
    if (authority) this.keystore.authorities.push(authority);
    return authority;
  }

  private sameAuthority(folder: Folder, name: string, expected: Authority | undefined): void {
    const found = this.shared(folder, name, parseCertificate);
    if (!found || !expected || isDeepStrictEqual(found.signature, expected.signature)) return;
    const message = `${folder.name} trusts another CA than ${expected.file}, and whatever that one signs.`;
    this.add(fault('foreign-ca', { file: `${folder.path}/${name}` }, message, folder.name));
  }

  /** A document with a bad signature is still read, so that its grants count against the proof too. */
  private signedDocument<T extends ModelReadings<unknown>>(
    bytes: Buffer,
    file: string,
    enclave: string,
    parse: (xml: string, file: string, firstLine: number) => T,
    hasXml: boolean,
  ): T {
    const message = readMessage(bytes, file);
    this.add(...this.signatureFaults(message, file, enclave));
    const document = parse(message.xml, file, message.firstLine);
    for (const { line, message } of document.irregularities) {
      this.add(fault('irregular-document', { file, line }, `${message}.`, enclave));
    }
    const beside = file.replace(/p7s$/, 'xml');
    if (hasXml && !hasText(beside, message.xml)) {
      const differs = `It differs from the signed ${file}, which is what was audited.`;
      this.add(fault('xml-differs', { file: beside }, differs, enclave));
    }
    return document;
  }

  private signatureFaults(message: SmimeMessage, file: string, enclave: string): AuditFault[] {
    if (!this.permissionsCa) return [];
    const plainText = message.signed?.plainText;
    const state = checkSignature(message, this.permissionsCa.key);
    if (state === 'valid' && plainText) return [];
    const problem = {
      valid: 'It was signed without a text/plain header, so DDS refuses it.',
      delegated: 'It was signed by a key that the permissions CA certified, not by the permissions CA itself.',
      foreign: 'It was not signed by the permissions CA itself.',
      broken: 'It is unsigned, changed since it was signed, or signed with a weak or unknown algorithm.',
    }[state];
    return [fault('bad-signature', { file }, problem, enclave)];
  }

  /** An older document counts unless it is certain that no enclave accepts its signer. */
  private older(file: string, named: boolean): void {
    try {
      const message = readMessage(readBounded(file), file);
      if (this.permissionsCa && checkSignature(message, this.permissionsCa.key) === 'foreign') {
        this.add(fault('retired-permissions', { file }, 'The current permissions CA did not sign it.'));
      } else if (named || /<permissions/i.test(message.xml)) {
        this.keystore.permissions.push(parsePermissions(message.xml, file, message.firstLine));
      }
    } catch (error) {
      this.unreadable(file, error);
    }
  }

  /** Reads a file once, however many enclaves link to it or hold a copy. */
  private shared<T>(folder: Folder, name: string, read: (bytes: Buffer, file: string) => T): T | undefined {
    const file = `${folder.path}/${name}`;
    return this.attempt(file, folder.name, () =>
      cached(this.bySource, `${name}:${sourceOf(folder, name)}`, () => {
        const bytes = readBounded(file);
        return cached(this.byContent, `${name}:${hash('sha256', bytes, 'base64')}`, () => read(bytes, file));
      }),
    );
  }

  private attempt<T>(file: string, enclave: string | undefined, read: () => T): T | undefined {
    try {
      return read();
    } catch (error) {
      this.unreadable(file, error, enclave);
      return undefined;
    }
  }

  private unreadable(file: string, error: unknown, enclave?: string): void {
    const { line, problem } = unreadable(file, error);
    this.add(fault('unreadable', { file, line }, `It cannot be judged: ${problem}.`, enclave));
  }

  private add(...faults: AuditFault[]): void {
    this.keystore.faults.push(...faults);
  }
}

function byFileAndCode(one: AuditFault, other: AuditFault): number {
  const first = `${one.file} ${one.code}`;
  const second = `${other.file} ${other.code}`;
  if (first === second) return 0;
  return first < second ? -1 : 1;
}

/** Remembers a result, or the error in its place. */
function cached<T>(cache: Map<string, unknown>, key: string, make: () => T): T {
  if (!cache.has(key)) {
    try {
      cache.set(key, make());
    } catch (error) {
      cache.set(key, error);
    }
  }
  const result = cache.get(key);
  if (result instanceof Error) throw result;
  return result as T;
}

function hasText(file: string, xml: string): boolean {
  const plain = (text: string) => text.replaceAll('\r', '').trim();
  try {
    return plain(readBounded(file).toString()) === plain(xml);
  } catch {
    return false;
  }
}
