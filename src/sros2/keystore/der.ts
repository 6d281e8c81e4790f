import * as asn1 from 'asn1js';

/** An encoded ASN.1 value. Working on bytes lets the parts that never change be encoded once. */
export type Der = Uint8Array;

const UNIVERSAL = 1;
const CONTEXT = 3;

export const encode = (value: { toBER(): ArrayBuffer }): Der => new Uint8Array(value.toBER());

function container(tagClass: number, tagNumber: number, parts: Der[]): Der {
  const idBlock = { tagClass, tagNumber, isConstructed: true };
  const header = new asn1.BaseBlock({
    idBlock,
    lenBlock: { length: parts.reduce((sum, part) => sum + part.length, 0) },
  });
  return Buffer.concat([encode(header.idBlock), encode(header.lenBlock), ...parts]);
}

export const sequence = (...parts: Der[]): Der => container(UNIVERSAL, 16, parts);
export const set = (...parts: Der[]): Der => container(UNIVERSAL, 17, parts);
export const tagged = (tag: number, ...parts: Der[]): Der => container(CONTEXT, tag, parts);
export const oid = (value: string): Der => encode(new asn1.ObjectIdentifier({ value }));
export const integer = (value: number): Der => encode(new asn1.Integer({ value }));
export const longInteger = (valueHex: Uint8Array): Der => encode(new asn1.Integer({ valueHex }));
export const octets = (valueHex: Uint8Array): Der => encode(new asn1.OctetString({ valueHex }));
export const bits = (valueHex: Uint8Array): Der => encode(new asn1.BitString({ valueHex }));
export const text = (value: string): Der => encode(new asn1.Utf8String({ value }));
export const TRUE = encode(new asn1.Boolean({ value: true }));

/** RFC 5280 spells years before 2050 with two digits, and has no fractions of a second. */
export function time(date: Date): Der {
  const valueDate = new Date(Math.floor(date.getTime() / 1000) * 1000);
  return encode(new (date.getUTCFullYear() < 2050 ? asn1.UTCTime : asn1.GeneralizedTime)({ valueDate }));
}

export function base64Lines(bytes: Uint8Array): string {
  return Buffer.from(bytes)
    .toString('base64')
    .replace(/.{1,64}/g, '$&\n');
}

export function pem(label: string, bytes: Der): string {
  return `-----BEGIN ${label}-----\n${base64Lines(bytes)}-----END ${label}-----\n`;
}
