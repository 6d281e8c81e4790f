// Writes bags in the layouts that rosbag2 writes.
import { readFileSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import rosmsg from '@foxglove/rosmsg';
import { MessageWriter } from '@foxglove/rosmsg2-serialization';
import { McapWriter } from '@mcap/core';
import Sqlite from 'better-sqlite3';
import zstd from 'zstd-napi/binding.js';

export const START_MS = 1_700_000_000_000;
export const TWIST = 'geometry_msgs/msg/Twist';
export const BOOL = 'std_msgs/msg/Bool';

export const dependency = (name, fields) => `\n${'='.repeat(80)}\nMSG: ${name}\n${fields}`;
export const ros2msg = (text) => ({ encoding: 'ros2msg', text });
export const TWIST_TEXT = `Vector3 linear\nVector3 angular${dependency('geometry_msgs/Vector3', 'float64 x\nfloat64 y\nfloat64 z')}`;

/** A function that gives the CDR of a value, by a definition's text. */
export function encoder(text) {
  const writer = new MessageWriter(rosmsg.parse(text, { ros2: true }));
  return (value) => Buffer.from(writer.writeMessage(value));
}

export function compress(bytes) {
  const output = Buffer.alloc(zstd.compressBound(bytes.length));
  return output.subarray(0, zstd.compress(output, bytes, 1));
}

const nanoseconds = (ms) => BigInt(START_MS + ms) * 1_000_000n;

/** Each message is `{ topic, type, ms, data }`, and may have a `definition`, a `serialization` and `sentMs`. */
export async function writeMcap(file, messages, options = {}) {
  const handle = await open(file, 'w');
  let position = 0n;
  const writable = {
    position: () => position,
    async write(bytes) {
      position += BigInt(bytes.length);
      await handle.writeFile(bytes);
    },
  };
  const writer = new McapWriter({ writable, ...options });
  await writer.start({ library: 'test', profile: 'ros2' });
  const channels = new Map();
  for (const { topic, type, definition, serialization = 'cdr', ms, sentMs, data } of messages) {
    if (!channels.has(topic + type)) {
      const { encoding = '', text = '' } = definition ?? {};
      const schemaId = type ? await writer.registerSchema({ name: type, encoding, data: Buffer.from(text) }) : 0;
      const channel = { topic, schemaId, messageEncoding: serialization, metadata: new Map() };
      channels.set(topic + type, await writer.registerChannel(channel));
    }
    const times = { logTime: nanoseconds(ms), publishTime: sentMs === undefined ? 0n : nanoseconds(sentMs) };
    await writer.addMessage({ channelId: channels.get(topic + type), sequence: 0, ...times, data });
  }
  await writer.end();
  await handle.close();
  return file;
}

export const ZSTD_CHUNKS = { compressChunk: (data) => ({ compression: 'zstd', compressedData: compress(data) }) };

/** Version 1 of the schema is Dashing's, 2 is Foxy's, 3 is Humble's, and 4 is that of Iron and later. */
export function writeSqlite(file, messages, { version = 3, journal = 'MEMORY', close = true } = {}) {
  const database = new Sqlite(file);
  database.pragma(`journal_mode = ${journal}`);
  const qos = version >= 2 ? ", offered_qos_profiles TEXT NOT NULL DEFAULT ''" : '';
  const hash = version >= 4 ? ", type_description_hash TEXT NOT NULL DEFAULT ''" : '';
  database.exec(`BEGIN;
    CREATE TABLE topics(id INTEGER PRIMARY KEY, name TEXT NOT NULL, type TEXT NOT NULL,
      serialization_format TEXT NOT NULL ${qos} ${hash});
    CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id INTEGER NOT NULL, timestamp INTEGER NOT NULL,
      data BLOB NOT NULL);
    CREATE INDEX timestamp_idx ON messages (timestamp ASC)`);
  if (version >= 3) {
    database.exec(`CREATE TABLE schema(schema_version INTEGER PRIMARY KEY, ros_distro TEXT NOT NULL);
      INSERT INTO schema VALUES (${version}, '');
      CREATE TABLE metadata(id INTEGER PRIMARY KEY, metadata_version INTEGER NOT NULL, metadata TEXT NOT NULL)`);
  }
  if (version >= 4) {
    database.exec(`CREATE TABLE message_definitions(id INTEGER PRIMARY KEY, topic_type TEXT NOT NULL,
      encoding TEXT NOT NULL, encoded_message_definition TEXT NOT NULL ${hash})`);
  }
  const insert = (into, ...values) =>
    database.prepare(`INSERT INTO ${into} VALUES (?, ?, ?)`).run(values).lastInsertRowid;
  const topics = new Map();
  for (const { topic, type, definition, serialization = 'cdr', ms, data } of messages) {
    if (!topics.has(topic + type)) {
      topics.set(topic + type, insert('topics (name, type, serialization_format)', topic, type, serialization));
      const into = 'message_definitions (topic_type, encoding, encoded_message_definition)';
      if (version >= 4 && definition) insert(into, type, definition.encoding, definition.text);
    }
    insert('messages (topic_id, timestamp, data)', topics.get(topic + type), nanoseconds(ms), data);
  }
  database.exec('COMMIT');
  if (!close) return database;
  database.close();
  return file;
}

/** Writes `FILE.zstd` as a stream of unstated size. Without `end`, its frame stays open. */
export function compressFile(file, { end = true } = {}) {
  const bytes = readFileSync(file);
  const output = Buffer.alloc(zstd.compressBound(bytes.length) + 1024);
  const stream = new zstd.CCtx();
  let [, length] = stream.compressStream2(output, bytes, zstd.EndDirective.continue);
  if (end) length += stream.compressStream2(output.subarray(length), Buffer.alloc(0), zstd.EndDirective.end)[1];
  writeFileSync(`${file}.zstd`, output.subarray(0, length));
  return `${file}.zstd`;
}

/** Writes the metadata.yaml of the files' folder, and returns that folder. */
export function writeMetadata(files, pathOf = basename) {
  const folder = dirname(files[0]);
  const list = files.map((file) => `    - ${pathOf(file)}\n`).join('');
  writeFileSync(join(folder, 'metadata.yaml'), `rosbag2_bagfile_information:\n  relative_file_paths:\n${list}`);
  return folder;
}
