import { hash, randomUUID, sign } from 'node:crypto';
import { type Authority, ECDSA_SHA256 } from './certificates.js';
import * as der from './der.js';

const ONE = der.integer(1);
const DATA = der.oid('1.2.840.113549.1.7.1');
const SIGNED_DATA = der.oid('1.2.840.113549.1.7.2');
const SHA256 = der.sequence(der.oid('2.16.840.1.101.3.4.2.1'));
const CONTENT_TYPE = der.sequence(der.oid('1.2.840.113549.1.9.3'), der.set(DATA));
const MESSAGE_DIGEST = der.oid('1.2.840.113549.1.9.4');

/** A detached CMS signature (RFC 5652). */
function signature(signer: Authority, content: string): der.Der {
  const digest = der.sequence(MESSAGE_DIGEST, der.set(der.octets(hash('sha256', content, 'buffer'))));
  const value = der.octets(sign('sha256', der.set(CONTENT_TYPE, digest), signer.signingKey));
  const attributes = der.tagged(0, CONTENT_TYPE, digest);
  const signerInfo = der.sequence(ONE, signer.issuerAndSerial, SHA256, attributes, ECDSA_SHA256, value);
  const data = der.sequence(ONE, der.set(SHA256), der.sequence(DATA), der.tagged(0, signer.raw), der.set(signerInfo));
  return der.sequence(SIGNED_DATA, der.tagged(0, data));
}

/** Signs any text as clear-signed S/MIME: the text of a `.p7s` file. */
export function signSmime(signer: Authority, text: string): string {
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
    der.base64Lines(signature(signer, content)),
    `--${boundary}--`,
    '',
  ].join('\n');
}
