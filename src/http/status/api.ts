// The command thread's side of the status server. It sends snapshots and answers no requests, so no client costs it time.
import { once } from 'node:events';
import { InterlockError, messageOf } from '../../core/errors.js';
import type { TrustedKey } from '../../core/protocol/keyring.js';
import type { LogRecord } from '../../core/runtime/records.js';
import type { Runtime } from '../../core/runtime/runtime.js';
import { startThread, threadEnd } from '../../core/thread.js';
import { Counts } from '../counts.js';
import type { Snapshot } from './snapshot.js';
import type { StatusThreadData } from './thread.js';

const SNAPSHOT_MS = 100;

export interface StatusOptions {
  host?: string;
  port?: number;
  /** The log's file. */
  log: string;
  /** What a request must present in order to read the log. */
  token: string;
  operators(): TrustedKey[];
}

export interface StatusServer {
  url: string;
  observe(record: LogRecord): void;
  close(): Promise<void>;
}

/** The runtime's read-only HTTP server. Without a port it takes the default, or any if another runtime has that. */
export async function serveStatus(runtime: Runtime, options: StatusOptions): Promise<StatusServer> {
  const { host = '127.0.0.1', port, log, token } = options;
  const snapshots = new Snapshots(runtime, options.operators);
  const data: StatusThreadData = { host, port, log, token, first: snapshots.take() };
  const worker = startThread(new URL('./thread.js', import.meta.url), data);
  const exited = new Promise<void>((resolve) => worker.once('exit', () => resolve()));
  const [url] = await once(worker, 'message').catch((error: unknown) => {
    throw new InterlockError('usage', `cannot serve HTTP: ${messageOf(error)}. Choose another --http-port`);
  });
  // Commands do not depend on this server, so its failure does not end the runtime.
  worker.on('error', (error) => process.emitWarning(`the status server has stopped: ${messageOf(error)}`));

  const send = (): void => worker.postMessage(snapshots.take());
  let soon: NodeJS.Immediate | undefined;
  const timer = setInterval(send, SNAPSHOT_MS);
  send();

  return {
    url,
    observe(record) {
      snapshots.observe(record);
      if (record.type !== 'boundary_health' && record.type !== 'event') return;
      // Many boundaries may change in one turn.
      clearImmediate(soon);
      soon = setImmediate(send);
    },
    close() {
      clearInterval(timer);
      // The thread is asked to end, because terminating it inside SQLite could take the process with it.
      worker.postMessage(null);
      return threadEnd(exited);
    },
  };
}

class Snapshots {
  readonly #counts = new Counts();
  readonly #sentValidations: Snapshot['validations'] = new Map();
  #refused: string | null = null;

  constructor(
    private readonly runtime: Runtime,
    private readonly operators: () => TrustedKey[],
  ) {}

  observe(record: LogRecord): void {
    this.#counts.addRecord(record);
    if (record.type !== 'event') return;
    if (record.event === 'bundle_activated') this.#refused = null;
    if (record.event === 'bundle_refused') this.#refused = `${new Date(record.at).toISOString()} ${record.detail}`;
  }

  take(): Snapshot {
    const { bundle } = this.runtime;
    const validations: Snapshot['validations'] = new Map();
    const boundaries = this.runtime.boundaries().map(({ validation, ...report }) => {
      if (this.#sentValidations.get(report.id) !== validation) validations.set(report.id, validation);
      this.#sentValidations.set(report.id, validation);
      return report;
    });
    return {
      takenAt: process.hrtime.bigint(),
      status: {
        policy_version: bundle?.manifest.version,
        policy_digest: bundle?.digest,
        bundle_refused: this.#refused,
        boundaries,
      },
      validations,
      operators: this.operators(),
      counts: this.#counts.take(),
    };
  }
}
