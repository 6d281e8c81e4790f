import { closeSync, fdatasync, fdatasyncSync, fstatSync, openSync, readSync } from 'node:fs';
import { createRequire } from 'node:module';
import { promisify } from 'node:util';
import type Sqlite from 'better-sqlite3';
import { InterlockError, messageOf } from '../errors.js';
import { WalCheckpointer } from './wal-checkpointer.js';

// Required, not imported: importing a CommonJS module first scans its source for names, which slows every start.
const Connection: typeof Sqlite = createRequire(import.meta.url)('better-sqlite3');

const FORMAT_VERSION = 1;
/** Where SQLite checkpoints the WAL by itself, stalling a commit. `WalCheckpointer` normally gets there first. */
const MAX_WAL_PAGES = 16_000;
/** Nothing else should write the file. While a node waits for whatever does, it can send no stop. */
const OPEN_WAIT_MS = 200;
const WRITE_WAIT_MS = 20;
const MAGIC = 'SQLite format 3';
export const IN_MEMORY = ':memory:';

/** A SQLite file with one writing process. A commit survives a crash of that process; `sync` adds power loss. */
export class Database {
  readonly #sql: Sqlite.Database;
  readonly #lock?: { close(): void };
  /** Held until close, because closing any descriptor of a file drops SQLite's locks on it. */
  readonly #files?: { main: number; wal: number };
  readonly #checkpointer?: WalCheckpointer;
  readonly #transaction: (work: () => void) => void;

  /** Without `tables`, it opens read-only, beside the writer. */
  constructor(
    readonly path: string,
    tables?: string,
  ) {
    const writing = tables !== undefined && path !== IN_MEMORY;
    try {
      if (writing) this.#lock = takeLock(path);
      this.#sql = new Connection(path, tables === undefined ? { readonly: true } : { timeout: OPEN_WAIT_MS });
      const version = this.#sql.pragma('user_version', { simple: true }) as number;
      if (version > FORMAT_VERSION) throw new Error(`its format is version ${version}; use a newer Interlock`);
      if (tables !== undefined) {
        this.#sql.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -2000;
          PRAGMA wal_autocheckpoint = ${MAX_WAL_PAGES}; BEGIN;
          CREATE TABLE IF NOT EXISTS meta (key TEXT PRIMARY KEY, value TEXT NOT NULL); ${tables};
          PRAGMA user_version = ${FORMAT_VERSION}; COMMIT; PRAGMA busy_timeout = ${WRITE_WAIT_MS}`);
      }
      if (writing) {
        this.#files = { main: openSync(path, 'r'), wal: openSync(`${path}-wal`, 'r') };
        this.#checkpointer = new WalCheckpointer(this);
      }
      this.#transaction = this.#sql.transaction((work: () => void) => work());
    } catch (error) {
      this.#lock?.close();
      throw this.failure(error);
    }
  }

  prepare<Row = unknown>(sql: string): Sqlite.Statement<unknown[], Row> {
    return this.guard(() => this.#sql.prepare<unknown[], Row>(sql));
  }

  /** Runs `work` as one transaction. */
  write(work: () => void): void {
    this.guard(() => this.#transaction(work));
    this.#checkpointer?.committed();
  }

  /** Runs `work`, naming this file in its failure. */
  guard<T>(work: () => T): T {
    try {
      return work();
    } catch (error) {
      throw this.failure(error);
    }
  }

  get<T>(key: string): T | undefined {
    return this.list<T>(key)[0];
  }

  /** The values whose keys match a glob. */
  list<T>(keys: string): T[] {
    const rows = this.guard(() => this.prepare<string>('SELECT value FROM meta WHERE key GLOB ?').pluck().all(keys));
    return rows.map((row) => JSON.parse(row));
  }

  /** `undefined` removes the key. */
  set(key: string, value: unknown): void {
    this.write(() => {
      if (value === undefined) this.prepare('DELETE FROM meta WHERE key = ?').run(key);
      else this.prepare('REPLACE INTO meta VALUES (?, ?)').run(key, JSON.stringify(value));
    });
  }

  sync(): void {
    this.guard(() => this.#files && fdatasyncSync(this.#files.wal));
  }

  async syncInBackground(): Promise<void> {
    if (this.#files) await promisify(fdatasync)(this.#files.wal).catch((error) => Promise.reject(this.failure(error)));
  }

  /** SQLite works on from its cache after its file is deleted or overwritten, and would lose what it then writes. */
  checkIntact(): void {
    if (!this.#files) return;
    const { main, wal } = this.#files;
    const header = Buffer.alloc(MAGIC.length);
    readSync(main, header, 0, header.length, 0);
    if (`${header}` !== MAGIC || fstatSync(main).nlink === 0 || fstatSync(wal).nlink === 0) {
      throw this.failure(Object.assign(new Error('it was overwritten or deleted'), { code: 'SQLITE_CORRUPT' }));
    }
  }

  checkpointWal(): void {
    this.#sql.pragma('wal_checkpoint(PASSIVE)');
  }

  bytes(): number {
    const sql =
      'SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size';
    return this.prepare<number>(sql).pluck().get() as number;
  }

  close(): void {
    this.#checkpointer?.close();
    this.#sql.close();
    for (const file of Object.values(this.#files ?? {})) closeSync(file);
    this.#lock?.close();
  }

  failure(error: unknown): InterlockError {
    if (error instanceof InterlockError) return error;
    const fix = fixFor(`${(error as { code?: string }).code}`);
    return new InterlockError('unreadable', `${this.path}: ${messageOf(error)}. ${fix}`, { cause: error });
  }
}

function fixFor(errorCode: string): string {
  if (/CORRUPT|NOTADB/.test(errorCode)) {
    return 'The database is corrupt: move it aside with its -wal file, keep both as evidence, and start again';
  }
  if (/FULL|ENOSPC|SHMSIZE/.test(errorCode)) return 'The disk is full: free some space and start again';
  if (/BUSY/.test(errorCode)) return 'Another program is writing to it: close that, and start again';
  return 'Check the file, its folder and the disk';
}

/** The kernel releases this lock however the process ends. */
export function takeLock(path: string, timeout = 500): { close(): void } {
  const lock = new Connection(`${path}.lock`, { timeout });
  try {
    return lock.exec('PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE');
  } catch (error) {
    lock.close();
    if ((error as { code?: string }).code !== 'SQLITE_BUSY') throw error;
    throw new InterlockError('refused', `${path} is in use: this node is already running. Stop that one first`);
  }
}
