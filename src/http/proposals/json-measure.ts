import { randomInt } from 'node:crypto';

const QUOTE = '"'.charCodeAt(0);
const BACKSLASH = '\\'.charCodeAt(0);
const COLON = ':'.charCodeAt(0);
const OPEN_OBJECT = '{'.charCodeAt(0);
const CLOSE_OBJECT = '}'.charCodeAt(0);
const OPEN_LIST = '['.charCodeAt(0);
const CLOSE_LIST = ']'.charCodeAt(0);
/** A client that knew the hash could choose many keys that count as one. */
const SEED = randomInt(2 ** 31);

export interface JsonMeasure {
  depth: number;
  /**
   * Objects, lists and different keys. A key counts again when other keys come before it in its object, because a
   * parser keeps a layout for each order. So the thousandth point of a trajectory adds no key.
   */
  parts: number;
}

/** What it would take to parse JSON, found without building anything. It stops once `most` is passed. */
export function measureJson(json: Uint8Array, most: JsonMeasure): JsonMeasure {
  const layouts = new Set<number>();
  /** For each open object or list, a hash of its keys so far. */
  const open: number[] = [];
  let depth = 0;
  let containers = 0;
  let inString = false;
  let lastString = SEED;
  for (let index = 0; index < json.length; index++) {
    const byte = json[index] as number;
    if (byte === QUOTE) {
      inString = !inString;
      if (inString) lastString = SEED;
    } else if (inString) {
      lastString = mix(lastString, byte);
      if (byte === BACKSLASH) {
        index++;
        lastString = mix(lastString, json[index] as number);
      }
    } else if (byte === COLON) {
      const layout = mix(mix(open.pop() ?? 0, COLON), lastString);
      open.push(layout);
      layouts.add(layout);
      if (layouts.size > most.parts) break;
    } else if (byte === OPEN_OBJECT || byte === OPEN_LIST) {
      containers++;
      open.push(0);
      depth = Math.max(depth, open.length);
      if (depth > most.depth || containers > most.parts) break;
    } else if (byte === CLOSE_OBJECT || byte === CLOSE_LIST) {
      open.pop();
    }
  }
  return { depth, parts: containers + layouts.size };
}

/** One step of the FNV-1a hash. */
function mix(hash: number, value: number): number {
  return Math.imul(hash ^ value, 16_777_619);
}
