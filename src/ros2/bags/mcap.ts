import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { createRequire } from 'node:module';
import {
  type Channel,
  type DecompressHandlers,
  type IReadable,
  MCAP_MAGIC,
  McapIndexedReader,
  McapStreamReader,
  type Message,
  type Schema,
} from '@mcap/core';
import { chunksOf } from '../../os/lines.js';
import { startsAs } from './formats.js';
import { requireWithinLimit, type StoredMessage, type StoredTopic, type TopicFilter } from './stored.js';
import { unzstdChunk } from './zstd.js';

const CUT_SHORT = 'it ends before its footer. `mcap recover` saves what is there';

/** Reads through the file's index if it has a whole one, so that chunks without a wanted topic are never opened. */
export async function* readMcapFile(file: string, wanted: TopicFilter): AsyncGenerator<StoredMessage> {
  const descriptor = openSync(file, 'r');
  try {
    const readable = readableOf(descriptor);
    const magicLength = BigInt(MCAP_MAGIC.length);
    const end = await readable.read((await readable.size()) - magicLength, magicLength);
    if (!startsAs('mcap', end)) throw new Error(CUT_SHORT);
    const decompressHandlers = await decompressors();
    const reader = await McapIndexedReader.Initialize({ readable, decompressHandlers }).catch(() => undefined);
    if (reader && hasWholeIndex(reader)) yield* readIndexed(file, reader, wanted);
    else yield* readMcapStream(file, chunksOf(file), wanted);
  } finally {
    closeSync(descriptor);
  }
}

/** Reads from start to end, in the order written. */
export async function* readMcapStream(
  file: string,
  pieces: Iterable<Uint8Array>,
  wanted: TopicFilter,
): AsyncGenerator<StoredMessage> {
  const reader = new McapStreamReader({ decompressHandlers: await decompressors() });
  const schemas = new Map<number, Schema>();
  const topics = new Map<number, StoredTopic>();
  for (const piece of pieces) {
    reader.append(piece);
    requireWithinLimit(reader.bytesRemaining(), 'a record');
    for (let record = reader.nextRecord(); record; record = reader.nextRecord()) {
      if (record.type === 'Schema') {
        schemas.set(record.id, record);
      } else if (record.type === 'Channel' && wanted(record.topic) && !topics.has(record.id)) {
        topics.set(record.id, topicOf(file, record, schemas));
      } else if (record.type === 'Message') {
        const topic = topics.get(record.channelId);
        if (topic) yield stored(topic, record);
      }
    }
  }
  if (!reader.done()) throw new Error(CUT_SHORT);
}

/** Each part of the summary is optional. It must describe every channel and chunk, and count the messages. */
function hasWholeIndex({ statistics, chunkIndexes, channelsById, schemasById }: McapIndexedReader): boolean {
  return (
    statistics !== undefined &&
    statistics.channelMessageCounts.size > 0 &&
    statistics.channelCount === channelsById.size &&
    statistics.schemaCount === schemasById.size &&
    statistics.chunkCount === chunkIndexes.length &&
    chunkIndexes.length > 0 &&
    chunkIndexes.every(({ messageIndexLength }) => messageIndexLength > 0n)
  );
}

async function* readIndexed(
  file: string,
  reader: McapIndexedReader,
  wanted: TopicFilter,
): AsyncGenerator<StoredMessage> {
  const channels = [...reader.channelsById.values()].filter(({ topic }) => wanted(topic));
  const topics = new Map(channels.map((channel) => [channel.id, topicOf(file, channel, reader.schemasById)]));
  let found = 0;
  for await (const message of reader.readMessages({ topics: channels.map(({ topic }) => topic) })) {
    const topic = topics.get(message.channelId);
    if (!topic) throw new Error('its index points to a message of another topic. Try `mcap recover`');
    found++;
    yield stored(topic, message);
  }
  const counts = channels.map(({ id }) => Number(reader.statistics?.channelMessageCounts.get(id) ?? 0));
  const counted = counts.reduce((sum, count) => sum + count, 0);
  if (found !== counted) throw new Error(`its index leads to ${found} of ${counted} messages. Try \`mcap recover\``);
}

function topicOf(file: string, channel: Channel, schemas: ReadonlyMap<number, Schema>): StoredTopic {
  const schema = schemas.get(channel.schemaId);
  return {
    file,
    name: channel.topic,
    type: schema?.name ?? '',
    serialization: channel.messageEncoding,
    definition: schema && { encoding: schema.encoding, text: new TextDecoder().decode(schema.data) },
  };
}

function stored(topic: StoredTopic, { logTime, publishTime, data }: Message): StoredMessage {
  return { topic, receivedNs: logTime, sentNs: publishTime, data };
}

function readableOf(descriptor: number): IReadable {
  return {
    size: async () => fstatSync(descriptor, { bigint: true }).size,
    async read(offset, size) {
      requireWithinLimit(size, 'a record');
      const bytes = Buffer.allocUnsafe(Number(size));
      if (readSync(descriptor, bytes, 0, bytes.length, offset) < bytes.length) throw new Error(CUT_SHORT);
      return bytes;
    },
  };
}

async function decompressors(): Promise<DecompressHandlers> {
  const lz4 = createRequire(import.meta.url)('@foxglove/wasm-lz4');
  await lz4.isLoaded;
  const checked =
    (decompress: typeof unzstdChunk) =>
    (bytes: Uint8Array, size: bigint): Uint8Array => {
      requireWithinLimit(size, 'a chunk');
      const records = decompress(bytes, Number(size));
      if (records.length < size) throw new Error(`a chunk holds ${records.length} of its ${size} bytes`);
      return records;
    };
  return { zstd: checked(unzstdChunk), lz4: checked(lz4) };
}
