// The functions that take or give the libraries' own types. Those need the DOM's, so no public type may lead here.
import * as asn1 from 'asn1js';
import type * as pki from 'pkijs';

/** Enough for a revocation list of 100,000 certificates. */
const MAX_ASN1_VALUES = 500_000;

/** Strictly, because as BER asn1js also takes lengths that do not add up, which DDS refuses. */
export function decodeAsn1(bytes: Buffer): asn1.AsnType {
  const { offset, result } = asn1.fromDER(bytes, { copyInput: false, maxNodes: MAX_ASN1_VALUES });
  if (offset < 0) throw new Error('its binary part is not valid DER');
  return result;
}

export function signatureOf(signed: pki.Certificate | pki.CertificateRevocationList): {
  body: Buffer;
  algorithm: string;
  value: Buffer;
} {
  return {
    body: Buffer.from(signed.tbsView),
    algorithm: signed.signatureAlgorithm.algorithmId,
    value: Buffer.from(signed.signatureValue.valueBlock.valueHexView),
  };
}
