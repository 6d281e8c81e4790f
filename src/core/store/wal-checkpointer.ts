import { createRequire } from 'node:module';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import type Sqlite from 'better-sqlite3';

/** Small copies, often: a large one takes a core and the disk from the command path for milliseconds. */
const LEAST_COMMITS = 50;
const LEAST_MS = 50;
/** How often the writer finishes the fold, which stalls it for about a millisecond. */
const FINISH_MS = 1000;

/**
 * Copies a database's WAL into its main file on another thread, because that takes milliseconds of syncing.
 * SQLite reuses a WAL only once all of it is copied, so the writer then copies the last few pages itself.
 */
export class WalFolder {
  #worker: Worker | undefined;
  #commits = 0;
  #finishAt = 0;
  /** Infinity while the thread is at work, and after it has failed: SQLite then folds the WAL by itself. */
  #notBefore = performance.now() + LEAST_MS;

  constructor(
    private readonly path: string,
    private readonly foldRest: () => void,
    /** Throws if the file is damaged. It comes first, because a fold rewrites the header that shows it. */
    private readonly check: () => void,
  ) {}

  committed(): void {
    if (++this.#commits < LEAST_COMMITS || performance.now() < this.#notBefore) return;
    this.check();
    [this.#commits, this.#notBefore] = [0, Infinity];
    this.#worker ??= this.#start();
    this.#worker.postMessage(null);
  }

  close(): void {
    this.#notBefore = Infinity;
    // Not terminated, which could cut a copy short; it has nothing more to do and keeps nothing alive.
    this.#worker?.removeAllListeners('message').postMessage('end');
  }

  #start(): Worker {
    const options = { workerData: { walOf: this.path }, execArgv: [], resourceLimits: { maxYoungGenerationSizeMb: 1 } };
    const worker = new Worker(new URL(import.meta.url), options).on('error', () => {});
    worker.on('message', () => {
      this.#notBefore = performance.now() + LEAST_MS;
      if (performance.now() < this.#finishAt) return;
      this.#finishAt = performance.now() + FINISH_MS;
      try {
        this.foldRest();
      } catch {
        // The WAL still holds everything. If the disk is full, a commit will soon say so.
      }
    });
    worker.unref();
    return worker;
  }
}

if (!isMainThread && workerData?.walOf) {
  const Connection: typeof Sqlite = createRequire(import.meta.url)('better-sqlite3');
  const database = new Connection(workerData.walOf, { fileMustExist: true });
  const fold = database.prepare('PRAGMA wal_checkpoint(PASSIVE)');
  parentPort?.on('message', (order) => {
    if (order === 'end') {
      database.close();
      parentPort?.close();
    } else {
      fold.get();
      parentPort?.postMessage(null);
    }
  });
}
