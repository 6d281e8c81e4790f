import type { Worker } from 'node:worker_threads';
import { attempt } from '../errors.js';
import { startThread } from '../thread.js';

/** Small checkpoints, often: a large one takes a core and the disk from the command path for milliseconds. */
const MIN_COMMITS = 50;
const MIN_INTERVAL_MS = 50;
/** How often the writer finishes a checkpoint itself, which stalls it for about a millisecond. */
const FINISH_INTERVAL_MS = 1000;

interface CheckpointedDatabase {
  path: string;
  /** Throws if the file is damaged. */
  checkIntact(): void;
  checkpointWal(): void;
}

/**
 * Copies a database's WAL into its main file on another thread, because that takes milliseconds of syncing.
 * SQLite reuses a WAL only once all of it is copied, so the writer then copies the last few pages itself.
 */
export class WalCheckpointer {
  #worker: Worker | undefined;
  #commits = 0;
  #finishAt = 0;
  /** Infinity while the thread is at work, and after it has failed: SQLite then checkpoints by itself. */
  #notBefore = performance.now() + MIN_INTERVAL_MS;

  constructor(private readonly database: CheckpointedDatabase) {}

  committed(): void {
    this.#commits++;
    if (this.#commits < MIN_COMMITS || performance.now() < this.#notBefore) return;
    // A checkpoint rewrites the header that shows the damage.
    this.database.checkIntact();
    this.#commits = 0;
    this.#notBefore = Infinity;
    this.#worker ??= this.#start();
    this.#worker.postMessage('checkpoint');
  }

  close(): void {
    this.#notBefore = Infinity;
    // Terminating the thread could cut a checkpoint short.
    this.#worker?.removeAllListeners('message').postMessage('close');
  }

  #start(): Worker {
    const worker = startThread(new URL('./wal-thread.js', import.meta.url), this.database.path);
    worker.on('error', () => {});
    worker.on('message', () => this.#finish());
    worker.unref();
    return worker;
  }

  #finish(): void {
    const now = performance.now();
    this.#notBefore = now + MIN_INTERVAL_MS;
    if (now < this.#finishAt) return;
    this.#finishAt = now + FINISH_INTERVAL_MS;
    // If this fails, the WAL still holds everything. If the disk is full, a commit will soon say so.
    attempt(() => this.database.checkpointWal());
  }
}
