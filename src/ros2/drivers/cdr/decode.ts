import { CdrReader } from '@foxglove/cdr';
import { leastJsonBytes } from '../../../core/policy/json-size.js';
import type { Struct } from '../../../core/policy/shape.js';
import type { Message, Sample, SubscribeOptions } from '../driver.js';
import { MALFORMED, MAX_MESSAGE_BYTES, OVERSIZED } from '../limits.js';
import { HEADER_BYTES, isNumeric, isPlainCdr, type List } from './format.js';
import { readerOf } from './read.js';
import { isFixed, skipperOf } from './skip.js';

/** Throws `OVERSIZED` or `MALFORMED`. What it returns does not refer to `cdr`. */
export type Decode = (cdr: Buffer) => Pick<Sample, 'message' | 'bytes'>;

/** How many items of varying size may be skipped on the way to a wanted field. */
const MAX_SKIPPED_ITEMS = 65_536;
/**
 * A message may be twice as long as its fields and this much more, since Fast DDS serializes into a buffer of a size
 * that it estimates. Any more only fills memory.
 */
const SPARE_BYTES = 4096;

/** Measures a message from its lengths, and only then builds the wanted fields. What follows those is never read. */
export function decoderOf(shape: Struct, { fields, maxBytes }: Pick<SubscribeOptions, 'fields' | 'maxBytes'>): Decode {
  const isWanted = (name: string): boolean => fields?.includes(name) ?? true;
  const last = shape.fields.findLastIndex(({ name }) => isWanted(name));
  const members = shape.fields.slice(0, last + 1).map(({ name, shape }) => ({
    name,
    read: isWanted(name) ? readerOf(shape) : undefined,
    skip: skipperOf(shape, isWanted(name) ? jsonBytesPerItem : skipsPerItem),
  }));

  /** Where each member starts, and how many bytes the wanted ones take. */
  function measure(reader: CdrReader): { starts: number[]; bytes: number } {
    const json = { left: jsonAllowance(maxBytes) };
    const skips = { left: MAX_SKIPPED_ITEMS };
    const starts = [];
    let bytes = HEADER_BYTES;
    for (const { read, skip } of members) {
      const start = reader.decodedBytes;
      starts.push(start);
      skip(reader, read ? json : skips);
      if (read) bytes += reader.decodedBytes - start;
      if (bytes > (maxBytes ?? Infinity)) throw OVERSIZED;
    }
    if (!fields && reader.byteLength > 2 * reader.decodedBytes + SPARE_BYTES) throw OVERSIZED;
    return { starts, bytes };
  }

  function build(reader: CdrReader, starts: number[]): Message {
    const message: Message = {};
    members.forEach(({ name, read }, index) => {
      reader.seekTo(starts[index] as number);
      if (read) message[name] = read(reader);
    });
    return message;
  }

  return (cdr) => {
    if (cdr.length > MAX_MESSAGE_BYTES) throw OVERSIZED;
    if (!isPlainCdr(cdr)) throw MALFORMED;
    try {
      const reader = new CdrReader(cdr);
      const { starts, bytes } = measure(reader);
      return { message: build(reader, starts), bytes };
    } catch (error) {
      // The libraries throw errors of their own on a message that ends early, and on text that is not UTF-8.
      throw error === OVERSIZED ? OVERSIZED : MALFORMED;
    }
  };
}

/** The items of the wanted lists may come to this much JSON. */
export function jsonAllowance(maxBytes = 0): number {
  return Math.max(2 ** 20, maxBytes);
}

/**
 * Numbers are free, because their typed array is no larger than they were on the wire. The items of a list of fixed
 * length are free too, because they are part of the cost of whatever holds that list.
 */
export function jsonBytesPerItem({ of, length }: List): number {
  return isNumeric(of.type) || length !== undefined ? 0 : leastJsonBytes(of) + ','.length;
}

/** Any number of items of one size are skipped in one step. */
function skipsPerItem({ of }: List): number {
  return isFixed(of) ? 0 : 1;
}
