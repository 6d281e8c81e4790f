// pkijs encodes certificates and revocation lists, and node:crypto makes the keys and the signatures.
import { createPrivateKey, generateKeyPairSync, type KeyObject, randomBytes, sign, X509Certificate } from 'node:crypto';
import * as asn1 from 'asn1js';
import * as pki from 'pkijs';
import { SUBJECT_ATTRIBUTES } from '../documents/certificate.js';

/** A certificate and its private key, both as PEM. */
export interface Identity {
  certificate: string;
  key: string;
}

/** An identity that is ready to sign. */
export interface SigningIdentity extends Identity {
  signingKey: KeyObject;
  parsed: pki.Certificate;
}

export interface Validity {
  notBefore: Date;
  notAfter: Date;
}

/** A common name, or attributes in the certificate's order, which RFC 2253 prints last to first. */
export type SubjectName = string | [keyof typeof SUBJECT_ATTRIBUTES, string][];

const DAY_MS = 86_400_000;
/** X.509 counts its versions from zero. */
const CERTIFICATE_V3 = 2;
const CRL_V2 = 1;
export const ECDSA_SHA256 = new pki.AlgorithmIdentifier({ algorithmId: '1.2.840.10045.4.3.2' });

/** Ten years, from yesterday: Fast DDS reads a grant's dates as local time. */
export function defaultValidity(): Validity {
  return { notBefore: new Date(Date.now() - DAY_MS), notAfter: new Date(Date.now() + 3650 * DAY_MS) };
}

/** Readies an elliptic-curve identity to sign. It need not be a CA, so tests can forge with an enclave's key. */
export function loadAuthority({ certificate, key }: Identity): SigningIdentity {
  const x509 = new X509Certificate(certificate);
  const signingKey = createPrivateKey(key);
  if (signingKey.asymmetricKeyType !== 'ec') throw new Error('it is not an elliptic-curve key');
  if (!x509.checkPrivateKey(signingKey)) throw new Error('the key does not belong to the certificate');
  return { certificate, key, signingKey, parsed: parse(certificate) };
}

/** A new CA, self-signed unless it is given an issuer. */
export function createAuthority(
  subject: SubjectName,
  validity = defaultValidity(),
  issuer?: SigningIdentity,
): SigningIdentity {
  return loadAuthority(certify(subject, validity, new pki.BasicConstraints({ cA: true }), issuer));
}

/** A new key with its certificate. */
export function issueCertificate(
  issuer: SigningIdentity,
  subject: SubjectName,
  validity = defaultValidity(),
): Identity {
  return certify(subject, validity, new pki.BasicConstraints({ cA: false }), issuer);
}

/** The text of a `crl.pem` that revokes these PEM certificates. */
export function createCrl(issuer: SigningIdentity, certificates: string[], validity = defaultValidity()): string {
  const revocationDate = timeOf(validity.notBefore);
  const revokedCertificates = certificates.map(
    (certificate) => new pki.RevokedCertificate({ userCertificate: parse(certificate).serialNumber, revocationDate }),
  );
  const list = new pki.CertificateRevocationList({
    version: CRL_V2,
    issuer: issuer.parsed.subject,
    thisUpdate: revocationDate,
    nextUpdate: timeOf(validity.notAfter),
    ...(certificates.length > 0 && { revokedCertificates }),
  });
  return signedPem('X509 CRL', list, issuer.signingKey);
}

export function base64Lines(bytes: ArrayBuffer): string {
  return Buffer.from(bytes)
    .toString('base64')
    .replace(/.{1,64}/g, '$&\n');
}

function certify(
  subject: SubjectName,
  validity: Validity,
  constraints: pki.BasicConstraints,
  issuer?: SigningIdentity,
): Identity {
  const { publicKey, privateKey } = generateKeyPairSync('ec', {
    namedCurve: 'P-256',
    publicKeyEncoding: { type: 'spki', format: 'der' },
    privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
  });
  const name = nameOf(subject);
  const certificate = new pki.Certificate({
    version: CERTIFICATE_V3,
    // The first byte keeps the number positive and of one length.
    serialNumber: new asn1.Integer({ valueHex: Uint8Array.of(1, ...randomBytes(16)) }),
    issuer: issuer?.parsed.subject ?? name,
    notBefore: timeOf(validity.notBefore),
    notAfter: timeOf(validity.notAfter),
    subject: name,
    subjectPublicKeyInfo: pki.PublicKeyInfo.fromBER(new Uint8Array(publicKey)),
    extensions: [
      new pki.Extension({ extnID: pki.id_BasicConstraints, critical: true, extnValue: constraints.toSchema().toBER() }),
    ],
  });
  const signingKey = issuer?.signingKey ?? createPrivateKey(privateKey);
  return { key: privateKey, certificate: signedPem('CERTIFICATE', certificate, signingKey) };
}

function signedPem(label: string, document: pki.Certificate | pki.CertificateRevocationList, key: KeyObject): string {
  document.signature = ECDSA_SHA256;
  document.signatureAlgorithm = ECDSA_SHA256;
  const [body] = document.toSchema(true).valueBlock.value;
  document.signatureValue = new asn1.BitString({ valueHex: sign('sha256', Buffer.from(body.toBER()), key) });
  return `-----BEGIN ${label}-----\n${base64Lines(document.toSchema(true).toBER())}-----END ${label}-----\n`;
}

function parse(certificate: string): pki.Certificate {
  return pki.Certificate.fromBER(new Uint8Array(new X509Certificate(certificate).raw));
}

/** Each attribute gets a set of its own, as in OpenSSL. Left to itself, pkijs would put them all in one. */
function nameOf(subject: SubjectName): pki.RelativeDistinguishedNames {
  const attributes = typeof subject === 'string' ? [['CN', subject] as const] : subject;
  const sets = attributes.map(([label, text]) => {
    const value = new asn1.Utf8String({ value: text });
    return new asn1.Set({
      value: [new pki.AttributeTypeAndValue({ type: SUBJECT_ATTRIBUTES[label], value }).toSchema()],
    });
  });
  return new pki.RelativeDistinguishedNames({ valueBeforeDecode: new asn1.Sequence({ value: sets }).toBER() });
}

/** RFC 5280 spells years before 2050 with two digits, and has no fractions of a second. */
function timeOf(date: Date): pki.Time {
  const type = date.getUTCFullYear() < 2050 ? pki.TimeType.UTCTime : pki.TimeType.GeneralizedTime;
  return new pki.Time({ type, value: new Date(Math.floor(date.getTime() / 1000) * 1000) });
}
