// pkijs reads certificates and revocation lists, and node:crypto checks their signatures. Node's X509Certificate
// cannot serve instead: it reads no lists, and before Node 24 it does not tell a weak signature from a strong one.
import { type KeyObject, verify } from 'node:crypto';
import * as asn1 from 'asn1js';
import * as pki from 'pkijs';
import { messageOf } from '../../core/errors.js';
import { decodeAsn1, signatureOf } from './asn1.js';
import { DocumentError } from './xml.js';

/** The bytes that an issuer signed, and how. */
export interface Signature {
  body: Buffer;
  algorithm: string;
  value: Buffer;
}

/** What certificates and revocation lists have in common. Names and keys are the base64 of their encoding. */
interface Issued {
  file: string;
  issuer: string;
  notBefore: number;
  notAfter: number;
  signature: Signature;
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

/** The digests of ECDSA and RSA signatures. SHA-1 is left out, as it has collisions. */
const SIGNATURE_DIGESTS = new Map([
  ['1.2.840.10045.4.3.2', 'sha256'],
  ['1.2.840.10045.4.3.3', 'sha384'],
  ['1.2.840.10045.4.3.4', 'sha512'],
  ['1.2.840.113549.1.1.11', 'sha256'],
  ['1.2.840.113549.1.1.12', 'sha384'],
  ['1.2.840.113549.1.1.13', 'sha512'],
]);

/** The attributes that a subject may have, by OpenSSL's names for them. */
export const SUBJECT_ATTRIBUTES = {
  CN: '2.5.4.3',
  serialNumber: '2.5.4.5',
  C: '2.5.4.6',
  L: '2.5.4.7',
  ST: '2.5.4.8',
  street: '2.5.4.9',
  O: '2.5.4.10',
  OU: '2.5.4.11',
  emailAddress: '1.2.840.113549.1.9.1',
  UID: '0.9.2342.19200300.100.1.1',
  DC: '0.9.2342.19200300.100.1.25',
};
const LABELS = new Map(Object.entries(SUBJECT_ATTRIBUTES).map(([label, id]) => [id, label]));
const TEXT_TYPES = new Set<unknown>([asn1.Utf8String, asn1.PrintableString, asn1.IA5String]);

export function parseCertificate(pem: Buffer, file: string): Certificate {
  return parsePem(pem, file, 'CERTIFICATE', (schema) => {
    const certificate = new pki.Certificate({ schema });
    return {
      file,
      signature: signatureOf(certificate),
      issuer: base64(certificate.issuer.valueBeforeDecode),
      notBefore: certificate.notBefore.value.getTime(),
      notAfter: certificate.notAfter.value.getTime(),
      subject: subjectOf(certificate.subject),
      name: base64(certificate.subject.valueBeforeDecode),
      serial: serialOf(certificate.serialNumber),
      publicKey: base64(certificate.subjectPublicKeyInfo.toSchema().toBER()),
      isAuthority: isAuthority(certificate),
    };
  });
}

export function parseRevocationList(pem: Buffer, file: string): RevocationList {
  return parsePem(pem, file, 'X509 CRL', (schema) => {
    const list = new pki.CertificateRevocationList({ schema });
    return {
      file,
      signature: signatureOf(list),
      issuer: base64(list.issuer.valueBeforeDecode),
      notBefore: list.thisUpdate.value.getTime(),
      notAfter: list.nextUpdate ? list.nextUpdate.value.getTime() : Infinity,
      serials: new Set(list.revokedCertificates?.map(({ userCertificate }) => serialOf(userCertificate))),
    };
  });
}

/** False too for a signature with a weak or unknown algorithm. */
export function isSignedWith({ signature }: { signature: Signature }, key: KeyObject): boolean {
  const digest = SIGNATURE_DIGESTS.get(signature.algorithm);
  try {
    return digest !== undefined && verify(digest, signature.body, key, signature.value);
  } catch {
    return false;
  }
}

/** Exactly one block, because Fast DDS trusts every certificate in a CA's file and Cyclone DDS only the first. */
function parsePem<T>(pem: Buffer, file: string, label: string, read: (schema: asn1.AsnType) => T): T {
  try {
    const [, block = '', second] = pem.toString('latin1').split('-----BEGIN ', 3);
    const [found, body = '', end] = block.split('-----', 3);
    if (second !== undefined || found !== label || end !== `END ${label}`) {
      throw new Error(`it must hold exactly one PEM ${label}`);
    }
    return read(decodeAsn1(Buffer.from(body, 'base64')));
  } catch (error) {
    throw new DocumentError(file, null, messageOf(error));
  }
}

function base64(bytes: ArrayBuffer): string {
  return Buffer.from(bytes).toString('base64');
}

function serialOf({ valueBlock }: asn1.Integer): string {
  return Buffer.from(valueBlock.valueHexView).toString('hex');
}

function isAuthority({ extensions }: pki.Certificate): boolean {
  const constraints = extensions?.find(({ extnID }) => extnID === pki.id_BasicConstraints);
  if (!constraints) return false;
  const schema = decodeAsn1(Buffer.from(constraints.extnValue.valueBlock.valueHexView));
  return new pki.BasicConstraints({ schema }).cA;
}

/** Spells a name as OpenSSL does for DDS, and refuses one whose spelling or matching is in doubt. */
function subjectOf(name: pki.RelativeDistinguishedNames): string {
  const attributes = name.typesAndValues;
  const subject = attributes
    .map(({ type, value }) => `${LABELS.get(type)}=${escapeValue(value.valueBlock.valueHexView ?? [])}`)
    .reverse()
    .join(',');
  const areKnownText = attributes.every(({ type, value }) => LABELS.has(type) && TEXT_TYPES.has(value.constructor));
  // pkijs lists the attributes without the sets that hold them.
  const areSingle = name.toSchema().valueBlock.value.length === attributes.length;
  if (!areKnownText || !areSingle || subject.split(',').includes('')) {
    throw new Error(`its subject must be made of single text values of ${[...LABELS.values()].join(', ')}`);
  }
  return subject;
}

function escapeValue(bytes: Uint8Array): string {
  return Buffer.from(bytes)
    .toString('latin1')
    .replace(/[,+"\\<>;]|^[# ]| $/g, '\\$&')
    .replace(/[^ -~]/g, (byte) => `\\${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`);
}
