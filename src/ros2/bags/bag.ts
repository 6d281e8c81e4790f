import { InterlockError, messageOf } from '../../core/errors.js';
import { chunksOf } from '../../os/lines.js';
import { type DecodeRecorded, recordedDecoderOf } from './decode.js';
import { fullTypeName } from './definitions.js';
import { filesOf } from './files.js';
import { formatOf } from './formats.js';
import { readMcapFile, readMcapStream } from './mcap.js';
import { TimeOrder } from './order.js';
import { readSqliteFile, readSqliteStream } from './sqlite.js';
import type { StoredMessage, StoredTopic, TopicFilter } from './stored.js';
import { unzstdFile } from './zstd.js';

export interface BagMessage {
  /** The file of the bag that holds it. */
  file: string;
  topic: string;
  type: string;
  /** When it was recorded, in milliseconds. */
  at: number;
  /** When its publisher sent it, in milliseconds. Where the bag does not say, it is the same as `at`. */
  sentAt: number;
  /** Decodes it, once, and throws if its type is unknown or it does not fit that type. */
  read(): Record<string, unknown>;
}

/**
 * Gives `take` the messages of a rosbag2 folder, or of one of its files, in the order received. With `topics`, all
 * other topics are passed over, and need not be readable.
 */
export async function readBag(
  path: string,
  take: (message: BagMessage) => void,
  topics?: ReadonlySet<string>,
): Promise<void> {
  const wanted: TopicFilter = (name) => topics?.has(absoluteName(name)) ?? true;
  const order = new TimeOrder((stored) => take(toBagMessage(stored)));
  for (const file of filesOf(path)) {
    for await (const stored of messagesIn(file, wanted)) order.add(stored);
  }
  order.end();
}

/** Throws unless the message was recorded under one of the types that the manifest has for its topic. */
export function requireType({ file, topic, type }: BagMessage, ...types: string[]): void {
  if (types.includes(type)) return;
  throw new InterlockError(
    'unreadable',
    `${file}: ${topic} was recorded ${type ? `as ${type}` : 'without a type'}, but the manifest has ${types.join(' or ')}`,
  );
}

async function* messagesIn(file: string, wanted: TopicFilter): AsyncGenerator<StoredMessage> {
  try {
    yield* openFile(file, wanted);
  } catch (cause) {
    if (cause instanceof InterlockError) throw cause;
    throw new InterlockError('unreadable', `${file}: ${messageOf(cause)}`, { cause });
  }
}

function openFile(file: string, wanted: TopicFilter): AsyncGenerator<StoredMessage> {
  const format = formatOf(chunksOf(file));
  if (format === 'mcap') return readMcapFile(file, wanted);
  if (format === 'sqlite3') return readSqliteFile(file, wanted);
  const decompressed = () => unzstdFile(chunksOf(file));
  const inner = format === 'zstd' ? formatOf(decompressed()) : undefined;
  if (inner === 'mcap') return readMcapStream(file, decompressed(), wanted);
  if (inner === 'sqlite3') return readSqliteStream(file, decompressed(), wanted);
  throw new Error('it is empty, cut short, or neither an MCAP nor a sqlite3 file');
}

const decoders = new WeakMap<StoredTopic, DecodeRecorded>();

function toBagMessage({ topic: stored, receivedNs, sentNs, data }: StoredMessage): BagMessage {
  const { file } = stored;
  const topic = absoluteName(stored.name);
  const type = fullTypeName(stored.type);
  const at = millisecondsOf(receivedNs);
  let message: Record<string, unknown> | undefined;
  const read = (): Record<string, unknown> => {
    try {
      const decode = decoders.get(stored) ?? recordedDecoderOf(type, stored);
      decoders.set(stored, decode);
      message ??= decode(data);
      return message;
    } catch (cause) {
      const place = `${file}: the message on ${topic} at ${new Date(at).toISOString()}`;
      throw new InterlockError('unreadable', `${place}: ${messageOf(cause)}`, { cause });
    }
  };
  return { file, topic, type, at, sentAt: sentNs > 0n ? millisecondsOf(sentNs) : at, read };
}

/** A program that writes a bag may leave out the slash, and `ros2 bag play` then adds it. */
const absoluteName = (name: string): string => (name.startsWith('/') ? name : `/${name}`);
const millisecondsOf = (nanoseconds: bigint): number => Number(nanoseconds / 1_000_000n);
