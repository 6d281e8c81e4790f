// Reads just what the audit needs. OpenSSL's own parser costs more than the signature check, for each certificate.
import { createPublicKey, type KeyObject, verify } from 'node:crypto';
import { messageOf } from '../../core/errors.js';
import { Der, required } from './der.js';
import { DocumentError } from './xml.js';

/** What an issuer signed. Names and keys are the base64 of their encoding. */
interface Issued {
  file: string;
  issuer: string;
  notBefore: number;
  notAfter: number;
  envelope: Der;
}

export interface Certificate extends Issued {
  /** As in RFC 2253, the form that DDS compares with a grant. */
  subject: string;
  name: string;
  serial: string;
  publicKey: string;
  isAuthority: boolean;
}

export interface RevocationList extends Issued {
  serials: Set<string>;
}

const SIGNATURES = new Map([
  ['2a8648ce3d040302', 'sha256'],
  ['2a8648ce3d040303', 'sha384'],
  ['2a8648ce3d040304', 'sha512'],
  ['2a864886f70d01010b', 'sha256'],
  ['2a864886f70d01010c', 'sha384'],
  ['2a864886f70d01010d', 'sha512'],
]);
const ATTRIBUTES = new Map([
  ['550403', 'CN'],
  ['550405', 'serialNumber'],
  ['550406', 'C'],
  ['550407', 'L'],
  ['550408', 'ST'],
  ['550409', 'street'],
  ['55040a', 'O'],
  ['55040b', 'OU'],
  ['2a864886f70d010901', 'emailAddress'],
  ['0992268993f22c640101', 'UID'],
  ['0992268993f22c640119', 'DC'],
]);
/** UTF8String, PrintableString and IA5String. */
const STRINGS = [0x0c, 0x13, 0x16];
const TIMES = [0x17, 0x18];
const BASIC_CONSTRAINTS = '551d13';

export function parseCertificate(pem: Buffer, file: string): Certificate {
  return parsePem(pem, file, 'CERTIFICATE', (envelope) => {
    const fields = envelope.child(0).children();
    if (fields[0]?.tag === 0xa0) fields.shift();
    const [serial, , issuer, validity, subject, publicKey, ...rest] = fields;
    const [notBefore, notAfter] = required(validity).children();
    const extensions = rest
      .find(({ tag }) => tag === 0xa3)
      ?.child(0)
      .children();
    const constraints = extensions?.find((extension) => extension.child(0).text('hex') === BASIC_CONSTRAINTS);
    const flag = constraints && new Der(constraints.child(-1).value).children()[0];
    return {
      file,
      envelope,
      issuer: required(issuer).text('base64'),
      notBefore: timeOf(notBefore),
      notAfter: timeOf(notAfter),
      subject: subjectOf(required(subject)),
      name: required(subject).text('base64'),
      serial: required(serial).text('hex'),
      publicKey: required(publicKey).encoded.toString('base64'),
      isAuthority: flag?.tag === 1 && flag.text('hex') !== '00',
    };
  });
}

export function parseRevocationList(pem: Buffer, file: string): RevocationList {
  return parsePem(pem, file, 'X509 CRL', (envelope) => {
    const fields = envelope.child(0).children();
    const [, issuer, issued, ...rest] = fields.slice(fields[0]?.tag === 2 ? 1 : 0);
    const next = rest.find(({ tag }) => TIMES.includes(tag));
    const entries = rest.find(({ tag }) => tag === 0x30)?.children() ?? [];
    return {
      file,
      envelope,
      issuer: required(issuer).text('base64'),
      notBefore: timeOf(issued),
      notAfter: next ? timeOf(next) : Infinity,
      serials: new Set(entries.map((entry) => entry.child(0).text('hex'))),
    };
  });
}

export function keyOf({ publicKey }: Certificate): KeyObject {
  return createPublicKey({ key: Buffer.from(publicKey, 'base64'), format: 'der', type: 'spki' });
}

export function isSignedWith({ envelope }: Pick<Issued, 'envelope'>, key: KeyObject): boolean {
  try {
    const [body, algorithm, signature] = envelope.children();
    const digest = SIGNATURES.get(required(algorithm).child(0).text('hex'));
    return !!digest && verify(digest, required(body).encoded, key, required(signature).value.subarray(1));
  } catch {
    return false;
  }
}

/** Exactly one block, because Fast DDS trusts every certificate in a CA's file and Cyclone DDS only the first. */
function parsePem<T>(pem: Buffer, file: string, label: string, read: (envelope: Der) => T): T {
  try {
    const [, block, second] = pem.toString('latin1').split('-----BEGIN ', 3);
    const [found, body, end] = block?.split('-----', 3) ?? [];
    if (second !== undefined || found !== label || end !== `END ${label}`) {
      throw new Error(`it must hold exactly one PEM ${label}`);
    }
    return read(new Der(Buffer.from(body as string, 'base64')));
  } catch (error) {
    throw new DocumentError(file, null, messageOf(error));
  }
}

function timeOf(value: Der | undefined): number {
  const text = required(value).text('latin1');
  const full = text.length === 13 ? `${text < '50' ? '20' : '19'}${text}` : text;
  const time = Date.parse(full.replace(/^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)Z$/, '$1-$2-$3T$4:$5:$6Z'));
  if (Number.isNaN(time)) throw new Error('one of its dates is malformed');
  return time;
}

/** Spells a name as OpenSSL does for DDS, and refuses one whose spelling or matching is in doubt. */
function subjectOf(name: Der): string {
  const parts = name.children().map((set) => {
    const [pair, another] = set.children();
    const [type, value] = required(pair).children();
    const label = ATTRIBUTES.get(required(type).text('hex'));
    if (another || !label || !value || !STRINGS.includes(value.tag)) return '';
    const escaped = value
      .text('latin1')
      .replace(/[,+"\\<>;]|^[# ]| $/g, '\\$&')
      .replace(/[^ -~]/g, (byte) => `\\${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`);
    return `${label}=${escaped}`;
  });
  const subject = parts.reverse().join(',');
  if (subject.split(',').includes('')) {
    throw new Error(`its subject must be made of single text values of ${[...ATTRIBUTES.values()].join(', ')}`);
  }
  return subject;
}
