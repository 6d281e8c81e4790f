import { digest } from '../protocol/canonical.js';
import { maySign } from '../protocol/key-window.js';
import type { Signer } from '../protocol/signing.js';
import { checkpointLine, GENESIS, lineOf, type Position } from './chain.js';
import { Database } from './database.js';

const TABLES = `CREATE TABLE IF NOT EXISTS log (seq INTEGER PRIMARY KEY, line TEXT NOT NULL);
  CREATE TABLE IF NOT EXISTS checkpoints (seq INTEGER PRIMARY KEY)`;
const PAGE = 2000;
/** At each checkpoint, so that lowering the limit on a large log does not stall commands. */
const MAX_SPANS_REMOVED = 8;

/** The runtime's hash-chained log, for reading. It can be open while the runtime writes. */
export class LogReader {
  readonly database: Database;
  readonly #page;

  constructor(path: string, tables?: string) {
    this.database = new Database(path, tables);
    this.#page = this.database.prepare<{ seq: number; line: string }>(
      'SELECT seq, line FROM log WHERE seq >= ? AND seq < ? AND instr(line, ?) ORDER BY seq',
    );
  }

  /** The lowest and highest record numbers; 1 and 0 when there are none. */
  range(): { first: number; last: number } {
    const sql = 'SELECT ifnull((SELECT min(seq) FROM log), 1) AS first, ifnull((SELECT max(seq) FROM log), 0) AS last';
    return this.database.guard(() => this.database.prepare<{ first: number; last: number }>(sql).get() as never);
  }

  /** Reads in short pages, so that a slow reader never holds up the writer's WAL. */
  *lines(from: number, to: number, containing = '{'): Generator<string> {
    for (let seq = from; seq <= to; seq += PAGE) {
      const rows = this.database.guard(() => this.#page.all(seq, Math.min(seq + PAGE, to + 1), containing));
      for (const { line } of rows) yield line;
    }
  }

  /** As `lines`, newest first. */
  *linesBack(from: number, to: number, containing?: string): Generator<string> {
    for (let seq = to; seq >= from; seq -= PAGE) {
      const page = [...this.lines(Math.max(from, seq - PAGE + 1), seq, containing)];
      yield* page.reverse();
    }
  }

  line(seq: number): string | undefined {
    return this.lines(seq, seq).next().value;
  }

  lastCheckpoint(): number {
    return this.database.prepare<number | null>('SELECT max(seq) FROM checkpoints').pluck().get() ?? 0;
  }
}

export class Log extends LogReader {
  /** Where the next record goes. */
  head: Position;
  /** The size of the last record. */
  lastLength = 0;
  #pending: string[] = [];
  #checkpointed: number;
  readonly #insert = this.database.prepare('INSERT INTO log VALUES (?, ?)');

  constructor(path: string) {
    super(path, TABLES);
    const { last } = this.range();
    this.head = last === 0 ? GENESIS : { seq: last + 1, prev: digest(this.line(last) as string) };
    this.#checkpointed = this.lastCheckpoint();
  }

  /** Gives the record's number. It is stored by the next `commit`. */
  append(record: { type: string }): number {
    return this.#add(lineOf(this.head, record));
  }

  commit(): void {
    if (this.#pending.length === 0) return;
    const from = this.head.seq - this.#pending.length;
    this.database.write(() => {
      for (const [index, line] of this.#pending.entries()) this.#insert.run(from + index, line);
    });
    this.#pending = [];
  }

  get unsigned(): boolean {
    return this.head.seq > this.#checkpointed + 1;
  }

  /**
   * Signs the chain so far. Over `maxBytes`, the oldest records go first, always up to a checkpoint, and the new
   * checkpoint says where the log now starts. `also` runs in the same transaction.
   * Outside the key's window nothing is signed or removed: a later checkpoint, or an export's seal, covers the gap.
   */
  checkpoint(signer: Signer, at: number, maxBytes: number, also: () => void): void {
    const { database } = this;
    database.write(() => {
      this.commit();
      also();
      if (!maySign(signer, at)) return;
      this.#removeOldest(maxBytes);
      const { seq, prev }: Position = JSON.parse(this.line(this.range().first) ?? JSON.stringify(this.head));
      const line = checkpointLine({ type: 'checkpoint', first: { seq, prev }, head: this.head, iat: at }, signer);
      this.#checkpointed = this.#add(line);
      database.prepare('INSERT INTO checkpoints VALUES (?)').run(this.#checkpointed);
      this.commit();
    });
  }

  #removeOldest(maxBytes: number): void {
    const { database } = this;
    const oldestCheckpoint = database.prepare<number | null>('SELECT min(seq) FROM checkpoints').pluck();
    for (let spans = 0; spans < MAX_SPANS_REMOVED; spans++) {
      const through = oldestCheckpoint.get();
      if (!through || database.bytes() <= maxBytes) return;
      database.prepare('DELETE FROM log WHERE seq <= ?').run(through);
      database.prepare('DELETE FROM checkpoints WHERE seq <= ?').run(through);
    }
  }

  #add(line: string): number {
    const { seq } = this.head;
    this.#pending.push(line);
    this.lastLength = line.length;
    this.head = { seq: seq + 1, prev: digest(line) };
    return seq;
  }
}
