import { hash, randomUUID, sign } from 'node:crypto';
import * as asn1 from 'asn1js';
import * as pki from 'pkijs';
import { MESSAGE_DIGEST, SHA256 } from '../documents/signature.js';
import { base64Lines, ECDSA_SHA256, type SigningIdentity } from './certificates.js';

const CONTENT_TYPE = '1.2.840.113549.1.9.3';

/** A detached CMS signature (RFC 5652). */
function signature({ parsed, signingKey }: SigningIdentity, content: string): ArrayBuffer {
  const digestAlgorithm = new pki.AlgorithmIdentifier({ algorithmId: SHA256 });
  const digest = new asn1.OctetString({ valueHex: hash('sha256', content, 'buffer') });
  const attributes = [
    new pki.Attribute({ type: CONTENT_TYPE, values: [new asn1.ObjectIdentifier({ value: pki.ContentInfo.DATA })] }),
    new pki.Attribute({ type: MESSAGE_DIGEST, values: [digest] }),
  ];
  const signedBytes = new asn1.Set({ value: attributes.map((attribute) => attribute.toSchema()) }).toBER();
  const signer = new pki.SignerInfo({
    version: 1,
    sid: new pki.IssuerAndSerialNumber({ issuer: parsed.issuer, serialNumber: parsed.serialNumber }),
    digestAlgorithm,
    signedAttrs: new pki.SignedAndUnsignedAttributes({ type: 0, attributes }),
    signatureAlgorithm: ECDSA_SHA256,
    signature: new asn1.OctetString({ valueHex: sign('sha256', Buffer.from(signedBytes), signingKey) }),
  });
  const signedData = new pki.SignedData({
    digestAlgorithms: [digestAlgorithm],
    encapContentInfo: new pki.EncapsulatedContentInfo({ eContentType: pki.ContentInfo.DATA }),
    certificates: [parsed],
    signerInfos: [signer],
  });
  const message = new pki.ContentInfo({ contentType: pki.ContentInfo.SIGNED_DATA, content: signedData.toSchema() });
  return message.toSchema().toBER();
}

/** Signs any text as clear-signed S/MIME: the text of a `.p7s` file. */
export function signSmime(signer: SigningIdentity, text: string): string {
  const content = `Content-Type: text/plain\n\n${text}`.replace(/\r*\n/g, '\r\n');
  const boundary = randomUUID();
  return [
    'MIME-Version: 1.0',
    `Content-Type: multipart/signed; protocol="application/x-pkcs7-signature"; micalg="sha-256"; boundary="${boundary}"`,
    '',
    `--${boundary}`,
    content,
    `--${boundary}`,
    'Content-Type: application/x-pkcs7-signature; name="smime.p7s"',
    'Content-Transfer-Encoding: base64',
    '',
    base64Lines(signature(signer, content)),
    `--${boundary}--`,
    '',
  ].join('\n');
}
