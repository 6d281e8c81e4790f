import { MessageReader } from '@foxglove/rosmsg2-serialization';
import { attempt, messageOf } from '../../core/errors.js';
import type { Shape } from '../../core/policy/shape.js';
import { isPlainCdr } from '../drivers/cdr/format.js';
import type { Message } from '../drivers/driver.js';
import { messageShape } from '../interfaces.js';
import { type Definition, definitionsOf, shortfallsOf } from './definitions.js';
import { startsAs } from './formats.js';
import type { StoredTopic } from './stored.js';
import { unzstdMessage } from './zstd.js';

export type DecodeRecorded = (data: Uint8Array) => Message;

/** DDS may pad a message to a multiple of this many bytes. */
const ALIGNMENT = 4;

/**
 * Makes a function that decodes the topic's messages as `type`, and throws on any that does not fit exactly.
 * Unlike a driver, it reads by the definition in the bag, which may differ from this machine's.
 */
export function recordedDecoderOf(type: string, { serialization, definition }: StoredTopic): DecodeRecorded {
  if (serialization !== 'cdr') throw new Error(`it is serialized as "${serialization}", not as cdr`);
  const read = cdrDecoder(type, definitionsOf(type, definition));
  const shape = attempt(() => messageShape(type));
  return (data) => {
    const message = read(startsAs('zstd', data) ? unzstdMessage(data) : data);
    return shape ? (knownPart(shape, message) as Message) : message;
  };
}

function cdrDecoder(type: string, definitions: Definition[]): DecodeRecorded {
  const reader = new MessageReader<Message>(definitions);
  const read: DecodeRecorded = (cdr) => readExactly(reader, type, cdr);
  const shortfalls = shortfallsOf(definitions);
  const [first] = shortfalls;
  if (!first) return read;
  if (!shortfalls.every(({ partial }) => partial)) throw new Error(first.problem);
  const readWhole = cdrDecoder(type, definitionsOf(type, undefined));
  return (cdr) => {
    // A message that fits a partial definition really lacks the fields, which rules must not read as zero or false.
    if (attempt(() => read(cdr))) throw new Error(first.problem);
    return readWhole(cdr);
  };
}

function readExactly(reader: MessageReader<Message>, type: string, cdr: Uint8Array): Message {
  try {
    if (!isPlainCdr(cdr)) throw new Error('it does not start as plain CDR');
    // A copy, because the reader's lists are views that could run on into whatever shares their buffer.
    const message = reader.readMessage(new Uint8Array(cdr));
    const left = cdr.length - reader.lastReadByteLength();
    if (left < 0) throw new RangeError();
    const padded = left < ALIGNMENT && cdr.length % ALIGNMENT === 0;
    if (left > 0 && !padded) throw new Error(`${left} of its ${cdr.length} bytes are left over`);
    return message;
  } catch (error) {
    const problem = error instanceof RangeError ? `its ${cdr.length} bytes are too few` : messageOf(error);
    throw new Error(`it does not fit the definition of ${type}: ${problem}`);
  }
}

/** Leaves out the fields that a later version of the type added, which no rule can read. */
function knownPart(shape: Shape, value: unknown): unknown {
  if (shape.type === 'list' && shape.of.type === 'struct') {
    return (value as unknown[]).map((item) => knownPart(shape.of, item));
  }
  if (shape.type !== 'struct') return value;
  const known: Message = {};
  for (const field of shape.fields) known[field.name] = knownPart(field.shape, (value as Message)[field.name]);
  return known;
}
