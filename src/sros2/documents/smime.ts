import { DocumentError } from './xml.js';

/** An XML document, and the detached signature that it came with, if any. */
export interface SmimeMessage {
  xml: string;
  /** The line of the file on which the XML starts. */
  firstLine: number;
  /** `content` is the exact signed bytes, from which `xml` is cut. DDS refuses them unless they are `plainText`. */
  signed?: { content: Buffer; signature: Buffer; plainText: boolean };
}

const BLANK_LINE = '\r\n\r\n';
const decoder = new TextDecoder();

/** Reads XML, or an S/MIME `multipart/signed` message around it. It checks no signature. */
export function readMessage(bytes: Buffer, file: string): SmimeMessage {
  const raw = bytes.toString('latin1');
  if (/^(\xef\xbb\xbf)?\s*</.test(raw)) return { xml: decoder.decode(bytes), firstLine: 1 };
  // The signature is over CRLF line ends, whichever the file has.
  const text = raw.replace(/(?<!\r)\r*\n/g, '\r\n');
  const [preamble = '', first = '', second = '', ...rest] = text.split(`\r\n--${boundaryOf(text, file)}`, 5);
  const endsAfterTwoParts = rest.length === 1 && rest[0]?.startsWith('--');
  if (!endsAfterTwoParts || !first.startsWith('\r\n') || !second.includes(BLANK_LINE)) {
    throw new DocumentError(file, null, 'its S/MIME message is cut short, or has not exactly two parts; sign it again');
  }
  const content = Buffer.from(first.slice(2), 'latin1');
  const signature = Buffer.from(second.slice(second.indexOf(BLANK_LINE)), 'base64');
  const hasHeaders = /^\r\n[\w-]+:/.test(first) && first.includes(BLANK_LINE);
  const headers = hasHeaders ? first.slice(2, first.indexOf(BLANK_LINE) + BLANK_LINE.length) : '';
  return {
    xml: decoder.decode(content.subarray(headers.length)),
    firstLine: `${preamble}${headers}`.split('\n').length + 2,
    signed: { content, signature, plainText: /^content-type: *text\/plain/im.test(headers) },
  };
}

/** The text that separates the message's parts. */
function boundaryOf(text: string, file: string): string {
  const header = text.slice(0, Math.max(0, text.indexOf(BLANK_LINE)));
  const [, quoted, bare] = /\bboundary=(?:"([^"\r]{1,200})"|([^\s;"]{1,200}))/i.exec(header) ?? [];
  const boundary = quoted ?? bare;
  if (boundary && /multipart\/signed/i.test(header)) return boundary;
  throw new DocumentError(file, 1, 'it is neither UTF-8 XML nor an S/MIME message with a detached signature');
}
