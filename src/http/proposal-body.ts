import type { IncomingMessage } from 'node:http';
import { systemClock, TokenBucket } from '../core/clock.js';
import { messageOf } from '../core/errors.js';
import { MAX_ACTION_BYTES } from '../core/protocol/packet.js';
import { measureJson } from './json-measure.js';
import { Refusal } from './refusal.js';

const BYTES_PER_SECOND = 2 << 20;
const MAX_DEPTH = 32;
/** In one body, and in one second. `{}` is two bytes, but stands for a message with every field. */
const MAX_PARTS = 50_000;

const OVERSIZED = new Refusal(413, 'oversized', `The body is over ${MAX_ACTION_BYTES} bytes.`);
const TOO_MANY = new Refusal(413, 'oversized', `The body has over ${MAX_PARTS} objects, lists and different keys.`);
const TOO_DEEP = new Refusal(400, 'too_deep', `The body nests over ${MAX_DEPTH} levels.`);
const TOO_FAST = new Refusal(429, 'too_many_bytes', 'Send fewer large bodies a second.');
const INCOMPLETE = new Refusal(400, 'incomplete', 'The body was cut short.');

/** Reads one proposer's bodies. Each limit is checked before the work that it bounds. */
export class BodyReader {
  readonly #bytes = new TokenBucket(systemClock, BYTES_PER_SECOND);
  readonly #parts = new TokenBucket(systemClock, MAX_PARTS);

  /** Gives valid JSON text, or throws a Refusal. */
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
      throw new Refusal(400, 'malformed', `The body is not JSON in UTF-8: ${messageOf(error)}`);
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
      const refuse = (refusal: Refusal) => {
        request.off('data', take);
        reject(refusal);
      };
      const take = (chunk: Buffer) => {
        const needed = size + chunk.length;
        if (needed > MAX_ACTION_BYTES) return refuse(OVERSIZED);
        if (declared === 0 && !spend(this.#bytes, chunk.length)) return refuse(TOO_FAST);
        // One buffer, because a list of one-byte chunks takes a hundred times their size.
        if (needed > body.length) body = Buffer.concat([body], 2 * needed);
        size += chunk.copy(body, size);
      };
      request.on('data', take);
      request.on('end', () => resolve(body.subarray(0, size)));
      request.on('error', () => reject(INCOMPLETE));
    });
  }
}

function spend(allowance: TokenBucket, amount: number): boolean {
  if (!allowance.available()) return false;
  allowance.charge(amount);
  return true;
}
