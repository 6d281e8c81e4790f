// Checks the detached CMS signature (RFC 5652) of an S/MIME message against one key.
import { hash, type KeyObject, verify } from 'node:crypto';
import type * as asn1 from 'asn1js';
import * as pki from 'pkijs';
import { decodeAsn1, signatureOf } from './asn1.js';
import { isSignedWith } from './certificate.js';
import type { SmimeMessage } from './smime.js';

/**
 * `foreign` is an intact message that the key did not sign, and `broken` one of which not even that can be said.
 * `delegated` is a foreign one that carries a certificate issued by the key, through which some DDS versions accept it.
 */
export type SignatureState = 'valid' | 'delegated' | 'foreign' | 'broken';

export const SHA256 = '2.16.840.1.101.3.4.2.1';
export const MESSAGE_DIGEST = '1.2.840.113549.1.9.4';
/** SHA-1 is left out, as it has collisions. */
const DIGESTS = new Map([
  [SHA256, 'sha256'],
  ['2.16.840.1.101.3.4.2.2', 'sha384'],
  ['2.16.840.1.101.3.4.2.3', 'sha512'],
]);
const ECDSA = /^1\.2\.840\.10045\./;
const RSA = /^1\.2\.840\.113549\.1\.1\.(1|11|12|13)$/;

export function checkSignature({ signed }: SmimeMessage, key: KeyObject): SignatureState {
  if (!signed) return 'broken';
  try {
    const { contentType, content: signedData } = new pki.ContentInfo({ schema: decodeAsn1(signed.signature) });
    if (contentType !== pki.ContentInfo.SIGNED_DATA) return 'broken';
    const { digestAlgorithm, signatureAlgorithm, signedAttrs, signature } = onlySigner(signedData);

    const digest = DIGESTS.get(digestAlgorithm.algorithmId);
    if (!digest) return 'broken';
    if (!ECDSA.test(signatureAlgorithm.algorithmId) && !RSA.test(signatureAlgorithm.algorithmId)) return 'broken';
    if (signedAttrs && claimedDigest(signedAttrs) !== hash(digest, signed.content)) return 'broken';

    const signedBytes = signedAttrs ? Buffer.from(signedAttrs.encodedValue) : signed.content;
    if (verify(digest, signedBytes, key, signature.valueBlock.valueHexView)) return 'valid';
    return carriesCertificateFrom(signedData, key) ? 'delegated' : 'foreign';
  } catch {
    return 'broken';
  }
}

/** The signers are the last field. Reading all the fields with pkijs takes four times as long. */
function onlySigner(signedData: asn1.Sequence): pki.SignerInfo {
  const signers = (signedData.valueBlock.value.at(-1) as asn1.Set).valueBlock.value;
  if (signers.length !== 1) throw new Error('it has not exactly one signer');
  return new pki.SignerInfo({ schema: signers[0] });
}

function claimedDigest({ attributes }: pki.SignedAndUnsignedAttributes): string {
  const digest: asn1.OctetString = attributes.find(({ type }) => type === MESSAGE_DIGEST)?.values[0];
  return Buffer.from(digest.valueBlock.valueHexView).toString('hex');
}

function carriesCertificateFrom(signedData: asn1.Sequence, key: KeyObject): boolean {
  const { certificates = [] } = new pki.SignedData({ schema: signedData });
  return certificates.some(
    (each) => each instanceof pki.Certificate && isSignedWith({ signature: signatureOf(each) }, key),
  );
}
