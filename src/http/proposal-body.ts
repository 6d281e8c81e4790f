import type { IncomingMessage } from 'node:http';
import { Allowance, systemClock } from '../core/clock.js';
import { messageOf } from '../core/errors.js';
import { MAX_ACTION_BYTES } from '../core/protocol/packet.js';
import { Refusal } from './refusal.js';

const BYTES_PER_SECOND = 2 << 20;
const MAX_DEPTH = 32;
/** Objects and lists, in one body and in one second. `{}` is two bytes, but stands for a message with every field. */
const MAX_CONTAINERS = 50_000;

const OVERSIZED = new Refusal(413, 'oversized', `The body is over ${MAX_ACTION_BYTES} bytes.`);
const TOO_MANY = new Refusal(413, 'oversized', `The body has over ${MAX_CONTAINERS} objects and lists.`);
const TOO_DEEP = new Refusal(400, 'too_deep', `The body nests over ${MAX_DEPTH} levels.`);
const TOO_FAST = new Refusal(429, 'too_many_bytes', 'Send fewer large bodies a second.');
const INCOMPLETE = new Refusal(400, 'incomplete', 'The body was cut short.');

/** Reads one proposer's bodies. Each limit is checked before the work that it bounds. */
export class BodyReader {
  readonly #bytes = new Allowance(systemClock, BYTES_PER_SECOND);
  readonly #containers = new Allowance(systemClock, MAX_CONTAINERS);

  /** Gives valid JSON text, or throws a Refusal. */
  async read(request: IncomingMessage): Promise<string> {
    const body = await this.#collect(request);
    const { depth, containers } = measureJson(body);
    if (depth > MAX_DEPTH) throw TOO_DEEP;
    if (containers > MAX_CONTAINERS) throw TOO_MANY;
    if (!spend(this.#containers, containers)) throw TOO_FAST;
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

function spend(allowance: Allowance, amount: number): boolean {
  if (!allowance.available()) return false;
  allowance.charge(amount);
  return true;
}

const [QUOTE, BACKSLASH, OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST, CLOSE_LIST] = Buffer.from('"\\{}[]');

/** How deep JSON nests, and how many objects and lists it has, found without building any of them. */
export function measureJson(json: Uint8Array): { depth: number; containers: number } {
  let depth = 0;
  let containers = 0;
  let level = 0;
  let inString = false;
  for (let index = 0; index < json.length; index++) {
    const byte = json[index];
    if (byte === QUOTE) {
      inString = !inString;
    } else if (inString) {
      if (byte === BACKSLASH) index++;
    } else if (byte === OPEN_OBJECT || byte === OPEN_LIST) {
      containers++;
      level++;
      depth = Math.max(depth, level);
    } else if (byte === CLOSE_OBJECT || byte === CLOSE_LIST) {
      level--;
    }
  }
  return { depth, containers };
}
