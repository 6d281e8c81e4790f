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
  /** Set as soon as the node is closed or fails. */
  ending = false;
  /** It was a failure that began the end. */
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
    if (!this.ending) this.failed = true;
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
      try {
        await step();
      } catch (stepError) {
        this.report('shutdown_error', messageOf(stepError));
      }
    }
    if (error !== undefined) throw error;
  }
}

/** Resolves when the process is told to stop. */
export function whenInterrupted(): Promise<void> {
  return new Promise((resolve) => {
    // These stay attached: `ros2 launch` and the terminal both send SIGINT, and the second must not cut the stop short.
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve());
    // A process that was forked, as in the demo, does not outlive its parent.
    process.on('disconnect', () => resolve());
    process.channel?.unref();
  });
}

/** Runs a node as a process's whole work: it prints events, and stops in good order on a signal or an uncaught error. */
export async function runNode(
  name: string,
  json: boolean,
  start: (report: Report) => Promise<RunningNode>,
): Promise<void> {
  const { report, flush } = consoleReporter(name, json);
  const interrupted = whenInterrupted();
  let onUncaught!: (error: Error) => void;
  const uncaught = new Promise<Error>((resolve) => {
    onUncaught = resolve;
  });
  process.on('uncaughtException', onUncaught);
  try {
    const node = await start(report);
    const error = await Promise.race([interrupted, node.stopped, uncaught]).finally(() => node.close());
    if (error) throw error;
  } finally {
    await flush();
    // Left attached, it would swallow this function's own rejection, and a user's program would exit with 0.
    process.off('uncaughtException', onUncaught);
  }
}
