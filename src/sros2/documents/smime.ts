import { hash, type KeyObject, verify } from 'node:crypto';
import { isSignedWith } from './certificate.js';
import { Der, required } from './der.js';
import { DocumentError } from './xml.js';

/** An XML document, and the detached signature that it came with, if any. */
export interface Message {
  xml: string;
  /** The line of the file on which the XML starts. */
  firstLine: number;
  /** `content` is the exact signed bytes, from which `xml` is cut. DDS refuses them unless they are `plainText`. */
  signed?: { content: Buffer; signature: Buffer; plainText: boolean };
}

/** Digest algorithms by the hex of their identifiers. SHA-1 is left out, as it has collisions. */
const DIGESTS = new Map([
  ['608648016503040201', 'sha256'],
  ['608648016503040202', 'sha384'],
  ['608648016503040203', 'sha512'],
]);
const ECDSA_OR_RSA = /^(2a8648ce3d|2a864886f70d01010[1bcd]$)/;
const SIGNED_DATA = '2a864886f70d010702';
const MESSAGE_DIGEST = '2a864886f70d010904';
const decoder = new TextDecoder();

/** Reads XML, or an S/MIME `multipart/signed` message around it. It checks no signature. */
export function readMessage(bytes: Buffer, file: string): Message {
  const raw = bytes.toString('latin1');
  if (/^(\xef\xbb\xbf)?\s*</.test(raw)) return { xml: decoder.decode(bytes), firstLine: 1 };
  // What is signed has CRLF line ends, whatever the file has now.
  const text = raw.replace(/(?<!\r)\r*\n/g, '\r\n');
  const header = text.slice(0, Math.max(0, text.indexOf('\r\n\r\n')));
  const boundary = /\bboundary=(?:"([^"\r]{1,200})"|([^\s;"]{1,200}))/i.exec(header);
  if (!boundary || !/multipart\/signed/i.test(header)) {
    throw new DocumentError(file, 1, 'it is neither UTF-8 XML nor an S/MIME message with a detached signature');
  }
  const [preamble = '', first = '', second = '', ...rest] = text.split(`\r\n--${boundary[1] ?? boundary[2]}`, 5);
  if (rest.length !== 1 || !rest[0]?.startsWith('--') || !first.startsWith('\r\n') || !second.includes('\r\n\r\n')) {
    throw new DocumentError(file, null, 'its S/MIME message is cut short, or has not exactly two parts; sign it again');
  }
  const content = Buffer.from(first.slice(2), 'latin1');
  const signature = Buffer.from(second.slice(second.indexOf('\r\n\r\n')), 'base64');
  const headed = /^\r\n[\w-]+:/.test(first) && first.includes('\r\n\r\n');
  const headers = headed ? first.slice(2, first.indexOf('\r\n\r\n') + 4) : '';
  return {
    xml: decoder.decode(content.subarray(headers.length)),
    firstLine: `${preamble}${headers}`.split('\n').length + 2,
    signed: { content, signature, plainText: /^content-type: *text\/plain/im.test(headers) },
  };
}

/**
 * `foreign` is an intact message that `key` did not sign, and `broken` one of which not even that can be said.
 * `delegated` is a foreign one that carries a certificate issued by `key`, through which some DDS versions accept it.
 */
export function checkSignature({ signed }: Message, key: KeyObject): 'valid' | 'delegated' | 'foreign' | 'broken' {
  if (!signed) return 'broken';
  try {
    const [type, body] = new Der(signed.signature).children();
    const signers = required(body).child(0).child(-1).children();
    if (type?.text('hex') !== SIGNED_DATA || signers.length !== 1) return 'broken';
    const [, , algorithm, ...fields] = required(signers[0]).children();
    const digest = DIGESTS.get(required(algorithm).child(0).text('hex'));
    const attributes = fields[0]?.tag === 0xa0 ? fields.shift() : undefined;
    if (!digest || !ECDSA_OR_RSA.test(required(fields[0]).child(0).text('hex'))) return 'broken';
    const claimed = attributes?.children().find((attribute) => attribute.child(0).text('hex') === MESSAGE_DIGEST);
    if (attributes && claimed?.child(1).child(0).text('hex') !== hash(digest, signed.content)) return 'broken';
    // The attributes are signed as a SET, not under the tag that they are sent with.
    const data = attributes ? Buffer.from(attributes.encoded).fill(0x31, 0, 1) : signed.content;
    if (verify(digest, data, key, required(fields[1]).value)) return 'valid';
    const carried = required(body)
      .child(0)
      .children()
      .find(({ tag }) => tag === 0xa0);
    return carried?.children().some((envelope) => isSignedWith({ envelope }, key)) ? 'delegated' : 'foreign';
  } catch {
    return 'broken';
  }
}
