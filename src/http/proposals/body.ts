import type { IncomingMessage } from 'node:http';
import { systemClock, TokenBucket } from '../../core/clock.js';
import { messageOf } from '../../core/errors.js';
import { MAX_ACTION_BYTES } from '../../core/protocol/packet.js';
import { HttpError } from './http-error.js';
import { measureJson } from './json-measure.js';

const BYTES_PER_SECOND = 2 << 20;
const MAX_DEPTH = 32;
/** The limit for one body, and for one second. `{}` is two bytes, but stands for a message with every field. */
const MAX_PARTS = 50_000;

const OVERSIZED = new HttpError(413, 'oversized', `The body is over ${MAX_ACTION_BYTES} bytes.`);
const TOO_MANY = new HttpError(413, 'oversized', `The body has over ${MAX_PARTS} objects, lists and different keys.`);
const TOO_DEEP = new HttpError(400, 'too_deep', `The body nests over ${MAX_DEPTH} levels.`);
const TOO_FAST = new HttpError(429, 'too_many_bytes', 'Send fewer large bodies a second.');
const INCOMPLETE = new HttpError(400, 'incomplete', 'The body was cut short.');

/** Reads one proposer's bodies. Each limit is checked before the work that it bounds. */
export class BodyReader {
  readonly #bytes = new TokenBucket(systemClock, BYTES_PER_SECOND);
  readonly #parts = new TokenBucket(systemClock, MAX_PARTS);

  /** Gives valid JSON text, or throws an HttpError. */
  async read(request: IncomingMessage): Promise<string> {
    const body = await this.#collect(request);
    const { depth, parts } = measureJson(body, { depth: MAX_DEPTH, parts: MAX_PARTS });
    if (depth > MAX_DEPTH) throw TOO_DEEP;
    if (parts > MAX_PARTS) throw TOO_MANY;
    if (!spend(this.#parts, parts)) throw TOO_FAST;
    try {
      const text = new TextDecoder('utf-8', { fatal: true }).decode(body);
      JSON.parse(text);
      return text;
    } catch (error) {
      throw new HttpError(400, 'malformed', `The body is not JSON in UTF-8: ${messageOf(error)}`);
    }
  }

  /** A declared length is paid for before it is read, and a chunked body as it comes. */
  async #collect(request: IncomingMessage): Promise<Buffer> {
    const declared = Number(request.headers['content-length'] ?? 0);
    if (declared > MAX_ACTION_BYTES) throw OVERSIZED;
    if (!spend(this.#bytes, declared)) throw TOO_FAST;
    return new Promise((resolve, reject) => {
      let body = Buffer.allocUnsafe(declared);
      let size = 0;
      const refuse = (httpError: HttpError): void => {
        request.off('data', take);
        reject(httpError);
      };
      const take = (chunk: Buffer): void => {
        const needed = size + chunk.length;
        if (needed > MAX_ACTION_BYTES) refuse(OVERSIZED);
        else if (declared === 0 && !spend(this.#bytes, chunk.length)) refuse(TOO_FAST);
        else {
          // The body is kept in one buffer, because a list of one-byte chunks takes a hundred times their size.
          if (needed > body.length) body = Buffer.concat([body], 2 * needed);
          size += chunk.copy(body, size);
        }
      };
      request.on('data', take);
      request.on('end', () => resolve(body.subarray(0, size)));
      request.on('error', () => reject(INCOMPLETE));
    });
  }
}

function spend(bucket: TokenBucket, amount: number): boolean {
  if (!bucket.available()) return false;
  bucket.charge(amount);
  return true;
}
