import type { Shape, Struct } from '../../../core/policy/shape.js';
import type { Message, Sample, SubscribeOptions } from '../driver.js';
import { MAX_MESSAGE_BYTES, OVERSIZED } from '../limits.js';
import { HEADER_BYTES, isNumeric } from './format.js';
import { Input } from './input.js';
import { readerOf } from './read.js';
import { isFixed, type Price, skipperOf } from './skip.js';

/** Throws `Unfit`. What it returns does not refer to `cdr`. */
export type Decode = (cdr: Buffer) => Pick<Sample, 'message' | 'bytes'>;

/** How many items of varying size may be passed on the way to a wanted field. */
const MAX_PASSED_ITEMS = 65_536;
/**
 * A message may be twice as long as its fields and this much more, since Fast DDS serializes into a buffer of a size
 * that it estimates. Any more only fills memory.
 */
const SPARE_BYTES = 4096;

/** The items of the converted lists may come to this much JSON. */
export const jsonAllowance = (maxBytes = 0) => Math.max(2 ** 20, maxBytes);

/** Numbers go into one typed array, which is no larger than they were on the wire. Other items each become a value. */
export const priceToConvert: Price = (item) => (isNumeric(item.type) ? 0 : leastJson(item) + ','.length);
const priceToPass: Price = (item) => (isFixed(item) ? 0 : 1);

/** At most the length of the JSON for a value with all its fields written out, apart from the items of its lists. */
function leastJson(shape: Shape): number {
  if (shape.type === 'list' || shape.type === 'string') return 1;
  if (shape.type !== 'struct') return shape.type === 'bool' ? 'true'.length : 1;
  return shape.fields.reduce((sum, field) => sum + `"${field.name}":,`.length + leastJson(field.shape), 1);
}

/** Measures a message from its lengths, and only then builds the wanted fields. What follows those is never read. */
export function decoderOf(shape: Struct, { fields, maxBytes }: Pick<SubscribeOptions, 'fields' | 'maxBytes'>): Decode {
  const isWanted = (name: string) => fields?.includes(name) ?? true;
  const last = shape.fields.findLastIndex(({ name }) => isWanted(name));
  const members = shape.fields.slice(0, last + 1).map(({ name, shape }) => ({
    name,
    read: isWanted(name) ? readerOf(shape) : undefined,
    skip: skipperOf(shape, isWanted(name) ? priceToConvert : priceToPass),
  }));

  /** Where each member starts, and how many bytes the wanted ones take. */
  function measure(input: Input): { starts: number[]; bytes: number } {
    const converted = { left: jsonAllowance(maxBytes) };
    const passed = { left: MAX_PASSED_ITEMS };
    const starts = [];
    let bytes = HEADER_BYTES;
    for (const { read, skip } of members) {
      const start = input.offset;
      starts.push(start);
      skip(input, read ? converted : passed);
      if (read) bytes += input.offset - start;
      if (bytes > (maxBytes ?? Infinity)) throw OVERSIZED;
    }
    return { starts, bytes };
  }

  return (cdr) => {
    if (cdr.length > MAX_MESSAGE_BYTES) throw OVERSIZED;
    const input = new Input(cdr);
    const { starts, bytes } = measure(input);
    if (!fields && cdr.length > 2 * input.offset + SPARE_BYTES) throw OVERSIZED;
    const message: Message = {};
    members.forEach(({ name, read }, index) => {
      input.offset = starts[index] as number;
      if (read) message[name] = read(input);
    });
    return { message, bytes };
  };
}
