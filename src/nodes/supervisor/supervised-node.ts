import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../core/errors.js';
import type { Report } from '../../os/reporter.js';
import {
  type AdapterFailure,
  type NodeMessage,
  type StartOrder,
  TRANSITION_TIMEOUT_MS,
  withStartOrder,
} from './protocol.js';
import { type ProcessHistory, runStopOnly, stopCauseOf, watchProcess } from './watch.js';

/**
 * By default V8 sizes its heap for throughput on a server. These keep a node small, and each collection short.
 * interlock.sh.in and compose.yaml give the same to a runtime that runs by itself.
 */
export const HEAP_OPTIONS = ['--max-semi-space-size=1', '--max-old-space-size=768'];

const FIRST_DELAY_MS = 100;
const MAX_DELAY_MS = 10_000;

export interface NodeSpec {
  name: string;
  kind: 'runtime' | 'adapter';
  /** The arguments to Node. */
  args: string[];
  /** Whether to start it again after this exit. A node that asks for a restart always gets one. */
  shouldRestart(exit: NodeExit): boolean;
  onMessage?(message: NodeMessage): void;
}

export interface NodeExit extends ProcessHistory {
  /** As a shell gives it: the exit code, or 128 and the number of the signal. */
  status: number;
  /** It gave up soon after its start, or crashed before it was ready. */
  failedToStart: boolean;
}

/** Runs one node, in one process after another. */
export class SupervisedNode {
  ready = false;
  /** Resolves with the exit of its last process, once its targets have been stopped. */
  readonly ended: Promise<NodeExit>;
  readonly #stopping = new AbortController();
  #child: ChildProcess | undefined;

  constructor(
    readonly spec: NodeSpec,
    private readonly report: Report,
    private readonly onChange: () => void,
  ) {
    this.ended = this.#run();
  }

  /** Asks the node to end, and kills it if it does not. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    this.#child?.kill('SIGTERM');
    // A paused process handles the signal only once it runs again.
    this.#child?.kill('SIGCONT');
    const overdue = setTimeout(() => this.#child?.kill('SIGKILL'), TRANSITION_TIMEOUT_MS);
    await this.ended.finally(() => clearTimeout(overdue));
  }

  async #run(): Promise<NodeExit> {
    const { name, kind, args } = this.spec;
    const { signal } = this.#stopping;
    let stopCause: AdapterFailure | undefined;
    let delayMs = 0;
    let exit: NodeExit;
    let restarted = false;
    do {
      exit = await this.#runProcess({ node: name, restarted, stopCause });
      restarted = true;
      // A stop stays owed until a process has got far enough to enact it.
      if (exit.ready) stopCause = undefined;
      if (kind === 'adapter') stopCause = stopCauseOf(exit) ?? stopCause;
      if (signal.aborted || !(exit.ended?.wantsRestart || this.spec.shouldRestart(exit))) break;
      delayMs = restartDelayMs(exit, delayMs);
      this.report('restarting', `${name} ${describeExit(exit)}, and starts again in ${delayMs / 1000} s`);
      await sleep(delayMs, undefined, { signal }).catch(() => {});
    } while (!signal.aborted);
    this.report('ended', `${name} ${describeExit(exit)}`);
    if (stopCause) await runStopOnly(name, stopCause, args, process.env);
    return exit;
  }

  async #runProcess(order: StartOrder): Promise<NodeExit> {
    const startedAt = performance.now();
    try {
      const child = spawn(process.execPath, [...HEAP_OPTIONS, ...this.spec.args], {
        env: withStartOrder(process.env, order),
        stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
        serialization: 'advanced',
        // In a session of its own, it gets neither Ctrl-Z, which would prevent a stop, nor Ctrl-C out of turn.
        detached: true,
      });
      this.#child = child;
      await once(child, 'spawn');
      this.report('started', `${order.node} has pid ${child.pid}`);
      child.on('message', (message: NodeMessage) => this.spec.onMessage?.(message));
      const watching = watchProcess(child, child.pid as number, () => this.#setReady(true));
      const [code, signal] = await once(child, 'exit');
      const status = code ?? 128 + constants.signals[signal as NodeJS.Signals];
      const history = await watching;
      const isSoon = performance.now() - startedAt < MAX_DELAY_MS;
      const crashedAtStart = signal !== null && !history.ready;
      return { ...history, status, failedToStart: isSoon && (code > 0 || crashedAtStart) };
    } catch (error) {
      console.error(`interlock: no process could be started for ${order.node}: ${messageOf(error)}`);
      return { ready: false, frozen: false, status: 2, failedToStart: true };
    } finally {
      this.#setReady(false);
    }
  }

  #setReady(ready: boolean): void {
    this.ready = ready;
    this.onChange();
  }
}

/** No wait after a crash, and an ever longer one while a node keeps failing to start. */
export function restartDelayMs({ failedToStart }: NodeExit, lastDelayMs: number): number {
  if (!failedToStart) return 0;
  return Math.min(Math.max(4 * lastDelayMs, FIRST_DELAY_MS), MAX_DELAY_MS);
}

export function describeExit({ frozen, ended, status }: NodeExit): string {
  if (frozen) return 'froze and was killed';
  if (ended?.wantsRestart) return 'asked for a restart';
  return `${ended ? 'exited' : 'died'} with status ${status}`;
}
