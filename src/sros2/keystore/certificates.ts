import { createECDH, createPrivateKey, type KeyObject, randomBytes, sign, X509Certificate } from 'node:crypto';
import { Certificate } from 'pkijs';
import * as der from './der.js';

/** A certificate and its private key, both as PEM. */
export interface Identity {
  certificate: string;
  key: string;
}

/** An identity that is ready to sign. */
export interface Authority extends Identity {
  signingKey: KeyObject;
  subject: der.Der;
  issuerAndSerial: der.Der;
  raw: der.Der;
}

export interface Validity {
  notBefore: Date;
  notAfter: Date;
}

const ATTRIBUTES = { CN: '2.5.4.3', C: '2.5.4.6', L: '2.5.4.7', ST: '2.5.4.8', O: '2.5.4.10', OU: '2.5.4.11' };

/** A common name, or attributes in the certificate's order, which RFC 2253 prints last to first. */
export type Subject = string | [keyof typeof ATTRIBUTES, string][];

const DAY = 86_400_000;
export const ECDSA_SHA256 = der.sequence(der.oid('1.2.840.10045.4.3.2'));
const P256 = der.sequence(der.oid('1.2.840.10045.2.1'), der.oid('1.2.840.10045.3.1.7'));
const COMMON_NAME = der.oid(ATTRIBUTES.CN);
const [ZERO, ONE, TWO] = [der.integer(0), der.integer(1), der.integer(2)];
const basicConstraints = (...fields: der.Der[]) =>
  der.tagged(3, der.sequence(der.sequence(der.oid('2.5.29.19'), der.TRUE, der.octets(der.sequence(...fields)))));
const IS_CA = basicConstraints(der.TRUE);
const IS_LEAF = basicConstraints();

/** Ten years, from yesterday: Fast DDS reads a grant's dates as local time. */
export function defaultValidity(): Validity {
  return { notBefore: new Date(Date.now() - DAY), notAfter: new Date(Date.now() + 3650 * DAY) };
}

function encodeName(subject: Subject): der.Der {
  const part = (type: der.Der, value: string) => der.set(der.sequence(type, der.text(value)));
  if (typeof subject === 'string') return der.sequence(part(COMMON_NAME, subject));
  return der.sequence(...subject.map(([type, value]) => part(der.oid(ATTRIBUTES[type]), value)));
}

/** A P-256 key, encoded here because OpenSSL's encoders cost several times as much as the key itself. */
function createKey(): { key: string; publicKeyInfo: der.Der } {
  const pair = createECDH('prime256v1');
  const point = der.bits(pair.generateKeys());
  const scalar = Buffer.from(pair.getPrivateKey('hex').padStart(64, '0'), 'hex');
  const privateKey = der.sequence(ONE, der.octets(scalar), der.tagged(1, point));
  const key = der.pem('PRIVATE KEY', der.sequence(ZERO, P256, der.octets(privateKey)));
  return { key, publicKeyInfo: der.sequence(P256, point) };
}

function signed(label: string, body: der.Der, key: KeyObject): string {
  return der.pem(label, der.sequence(body, ECDSA_SHA256, der.bits(sign('sha256', body, key))));
}

function certify(subject: Subject, validity: Validity, extensions: der.Der, issuer?: Authority): Identity {
  const { key, publicKeyInfo } = createKey();
  const name = encodeName(subject);
  const body = der.sequence(
    der.tagged(0, TWO),
    der.longInteger(randomBytes(17).fill(1, 0, 1)),
    ECDSA_SHA256,
    issuer?.subject ?? name,
    der.sequence(der.time(validity.notBefore), der.time(validity.notAfter)),
    name,
    publicKeyInfo,
    extensions,
  );
  return { key, certificate: signed('CERTIFICATE', body, issuer?.signingKey ?? createPrivateKey(key)) };
}

const parse = (certificate: string) => Certificate.fromBER(new Uint8Array(new X509Certificate(certificate).raw));

/** Readies an elliptic-curve identity to sign. It need not be a CA, so tests can forge with an enclave's key. */
export function loadAuthority({ certificate, key }: Identity): Authority {
  const x509 = new X509Certificate(certificate);
  const signingKey = createPrivateKey(key);
  if (signingKey.asymmetricKeyType !== 'ec') throw new Error('it is not an elliptic-curve key');
  if (!x509.checkPrivateKey(signingKey)) throw new Error('the key does not belong to the certificate');
  const { subject, issuer, serialNumber } = parse(certificate);
  const issuerAndSerial = der.sequence(der.encode(issuer.toSchema()), der.encode(serialNumber));
  return { certificate, key, signingKey, subject: der.encode(subject.toSchema()), issuerAndSerial, raw: x509.raw };
}

/** A new CA, self-signed unless it is given an issuer. */
export function createAuthority(subject: Subject, validity = defaultValidity(), issuer?: Authority): Authority {
  return loadAuthority(certify(subject, validity, IS_CA, issuer));
}

/** A new key with its certificate. */
export function issueCertificate(issuer: Authority, subject: Subject, validity = defaultValidity()): Identity {
  return certify(subject, validity, IS_LEAF, issuer);
}

/** The text of a `crl.pem` that revokes these PEM certificates. */
export function createCrl(issuer: Authority, certificates: string[], validity = defaultValidity()): string {
  const [from, until] = [der.time(validity.notBefore), der.time(validity.notAfter)];
  const revoked = certificates.map((certificate) => der.sequence(der.encode(parse(certificate).serialNumber), from));
  const list = revoked.length > 0 ? [der.sequence(...revoked)] : [];
  return signed('X509 CRL', der.sequence(ONE, ECDSA_SHA256, issuer.subject, from, until, ...list), issuer.signingKey);
}
