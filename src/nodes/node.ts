import { setFlagsFromString } from 'node:v8';
import type { Domain } from '../core/domain.js';
import { messageOf } from '../core/errors.js';
import { consoleReporter, type Report } from '../os/reporter.js';
import type { DriverName } from '../ros2/drivers/driver.js';

export interface NodeSettings {
  /** A deployment folder. */
  dir: string;
  driver?: DriverName;
  /** What followed `--ros-args`. */
  rosArgs?: string[];
  /** Your own schemas, transforms, validators, providers and enactors. */
  extensions?: Domain[];
  report?: Report;
}

export interface RunningNode {
  /** Settles once the node has stopped: after `close`, or with the error that it could not go on from. */
  stopped: Promise<void>;
  close(): Promise<void>;
}

/** Undoes a node's start in reverse order, once, whether it is closed or fails. */
export class Lifetime implements RunningNode {
  readonly stopped: Promise<void>;
  ending = false;
  failed = false;
  readonly #steps: (() => unknown)[] = [];
  #end!: (error?: unknown) => void;

  constructor(private readonly report: Report) {
    this.stopped = new Promise<unknown>((resolve) => {
      this.#end = resolve;
    }).then((error) => this.#unwind(error));
    this.stopped.catch(() => {});
  }

  atEnd(step: () => unknown): void {
    this.#steps.push(step);
  }

  every(milliseconds: number, work: () => void): void {
    const timer = setInterval(() => {
      try {
        if (!this.ending) work();
      } catch (error) {
        this.fail(error);
      }
    }, milliseconds);
    this.atEnd(() => clearInterval(timer));
  }

  readonly fail = (error: unknown): void => {
    this.failed ||= !this.ending;
    this.ending = true;
    this.#end(error);
  };

  close(): Promise<void> {
    this.ending = true;
    this.#end();
    return this.stopped;
  }

  /** Runs a node's start, and undoes it if it throws. */
  async start(work: () => Promise<void>): Promise<void> {
    await work().catch(this.fail);
    if (this.ending) await this.stopped;
  }

  async #unwind(error: unknown): Promise<void> {
    for (const step of this.#steps.reverse()) {
      await (async () => step())().catch((trouble) => this.report('shutdown_error', messageOf(trouble)));
    }
    if (error !== undefined) throw error;
  }
}

/** V8 sizes its heap for throughput on a server. This keeps a node small, and each collection short. */
function keepHeapSmall(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=50');
}

/** Runs a node as a process's whole work: it prints events, and stops in good order on a signal or an uncaught error. */
export async function runNode(
  name: string,
  json: boolean,
  start: (report: Report) => Promise<RunningNode>,
): Promise<void> {
  keepHeapSmall();
  // Starting a thread puts V8's growth factor back.
  process.on('worker', (worker) => worker.once('online', keepHeapSmall));
  const { report, flush } = consoleReporter(name, json);
  const interrupted = new Promise<void>((resolve, reject) => {
    // These stay attached: `ros2 launch` and the terminal both send SIGINT, and the second must not cut the stop short.
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve());
    // A node that was forked, as in the demo, does not outlive its parent.
    process.on('disconnect', () => resolve()).channel?.unref();
    process.on('uncaughtException', reject);
  });
  interrupted.catch(() => {});
  try {
    const node = await start(report);
    await Promise.race([interrupted, node.stopped]).finally(() => node.close());
  } finally {
    await flush();
  }
}
