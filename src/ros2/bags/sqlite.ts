import { createReadStream, existsSync, mkdtempSync, realpathSync, rmSync, statSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import Sqlite from 'better-sqlite3';
import { chunksOf } from '../../os/lines.js';
import type { StoredMessage, StoredTopic, TopicFilter } from './stored.js';

/** The byte of SQLite's header that says how the file is read, and its value for a write-ahead log. */
const READ_VERSION_OFFSET = 19;
const WAL_MODE = 2;
const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

type TopicRow = { id: number; name: string; type: string; serialization_format: string };
type DefinitionRow = { topic_type: string; encoding: string; text: string };
type MessageRow = { topic_id: bigint; timestamp: bigint; data: Buffer };

/**
 * Reads the file where it lies, unless it is in WAL mode, as those of Foxy and of the `resilient` preset are. SQLite
 * cannot read such a file without writing beside it, so it reads a copy.
 */
export async function* readSqliteFile(file: string, wanted: TopicFilter): AsyncGenerator<StoredMessage> {
  const [header] = chunksOf(file);
  if (header?.[READ_VERSION_OFFSET] !== WAL_MODE) return yield* messagesOf(file, open(resolve(file)), wanted);
  const log = `${realpathSync(file)}-wal`;
  const database = await openCopy(async (copy) => {
    await writeFile(copy, chunksOf(file));
    if (existsSync(log)) await writeFile(`${copy}-wal`, createReadStream(log));
  });
  yield* messagesOf(file, database, wanted);
}

/** Reads a file that is being decompressed. SQLite needs all of it on disk. */
export async function* readSqliteStream(
  file: string,
  pieces: Iterable<Uint8Array>,
  wanted: TopicFilter,
): AsyncGenerator<StoredMessage> {
  yield* messagesOf(file, await openCopy((copy) => writeFile(copy, pieces)), wanted);
}

/** Opens a temporary file and removes its name at once, so that gigabytes are not left behind by a Ctrl-C. */
async function openCopy(write: (copy: string) => Promise<void>): Promise<Sqlite.Database> {
  const folder = mkdtempSync(join(tmpdir(), 'interlock-bag-'));
  const remove = (): void => rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  const removeAndStop = (signal: NodeJS.Signals): void => {
    remove();
    process.kill(process.pid, signal);
  };
  for (const signal of STOP_SIGNALS) process.once(signal, removeAndStop);
  try {
    const copy = join(folder, 'bag.db3');
    await write(copy);
    return open(copy);
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== 'ENOSPC') throw cause;
    throw new Error(`${tmpdir()} has no room for a copy of it. Set TMPDIR to a folder that has`, { cause });
  } finally {
    remove();
    for (const signal of STOP_SIGNALS) process.off(signal, removeAndStop);
  }
}

function open(path: string): Sqlite.Database {
  const database = new Sqlite(path, { readonly: true, fileMustExist: true });
  try {
    // The first read starts the transaction, which keeps the files open from then on.
    database.exec('BEGIN; SELECT count(*) FROM sqlite_schema');
    // SQLite notices a missing page, but reads the missing end of a page as zeros.
    const pageSize = database.pragma('page_size', { simple: true }) as number;
    if (statSync(path).size % pageSize !== 0) throw new Error('it is cut short: it ends within a page');
    return database;
  } catch (error) {
    database.close();
    const corrupt = error instanceof Sqlite.SqliteError && error.code === 'SQLITE_CORRUPT';
    throw corrupt ? new Error(`it is cut short or damaged: ${error.message}`) : error;
  }
}

/** Uses only the columns that every version of rosbag2's schema has. It closes the database. */
function* messagesOf(file: string, database: Sqlite.Database, wanted: TopicFilter): Generator<StoredMessage> {
  try {
    const topics = topicsOf(file, database);
    const unwanted = [...topics].filter(([, { name }]) => !wanted(name)).map(([id]) => id);
    const query = database.prepare<[string], MessageRow>(
      `SELECT topic_id, timestamp, data FROM messages
       WHERE topic_id NOT IN (SELECT value FROM json_each(?)) ORDER BY timestamp, id`,
    );
    for (const { topic_id, timestamp, data } of query.safeIntegers().iterate(JSON.stringify(unwanted))) {
      const topic = topics.get(Number(topic_id));
      if (!topic) throw new Error(`a message belongs to topic ${topic_id}, which its topics table lacks`);
      yield { topic, receivedNs: BigInt(timestamp), sentNs: 0n, data };
    }
  } finally {
    database.close();
  }
}

function topicsOf(file: string, database: Sqlite.Database): Map<number, StoredTopic> {
  const tables = database.prepare('SELECT name FROM sqlite_schema').pluck().all();
  if (!tables.includes('topics') || !tables.includes('messages')) {
    throw new Error('it is a SQLite file but no bag: it lacks the topics or messages table');
  }
  // Definitions are stored from version 4 of the schema, which came with Iron.
  const select =
    'SELECT topic_type, encoding, CAST(encoded_message_definition AS TEXT) AS text FROM message_definitions';
  const stored = tables.includes('message_definitions') ? database.prepare<[], DefinitionRow>(select).all() : [];
  const definitions = new Map(stored.map((row) => [row.topic_type, row]));
  const rows = database.prepare<[], TopicRow>('SELECT id, name, type, serialization_format FROM topics').all();
  return new Map(
    rows.map(({ id, name, type, serialization_format: serialization }) => [
      id,
      { file, name, type, serialization, definition: definitions.get(type) },
    ]),
  );
}
