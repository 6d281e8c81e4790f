// A node's side of the watch: it sends heartbeats, and an adapter watches its supervisor in turn.
import { fork } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { attempt, errorCodeOf, InterlockError, messageOf } from '../../core/errors.js';
import type { Report } from '../../os/reporter.js';
import { type RunningNode, runNode } from '../node.js';
import type { WatchedProgram } from './beside.js';
import {
  type AdapterFailure,
  HEARTBEAT_INTERVAL_MS,
  type IpcChannel,
  type NodeError,
  type NodeMessage,
  TRANSITION_TIMEOUT_MS,
} from './protocol.js';
import { SilenceTimer } from './silence-timer.js';

/** A shorter stall is a slow disk or a busy machine, and a new process would be no quicker. */
const MIN_TIMEOUT_MS = 1000;
const PAUSE_POLL_MS = 50;

export interface RestartableNode extends RunningNode {
  /** The node has ended itself, and should be started again. */
  readonly wantsRestart?: boolean;
}

export class SupervisorClient {
  /** Set once the supervisor has died or frozen. The node then ends, since nothing would answer its own death. */
  lostCause: AdapterFailure | undefined;
  #timeoutMs = TRANSITION_TIMEOUT_MS;
  #sentAt = -Infinity;
  #onLost: (() => void) | undefined;

  /** By default, the supervisor is the process that started this one. */
  constructor(
    private readonly channel = process as IpcChannel,
    private readonly pid = process.ppid,
  ) {}

  /** Only meaningful for an adapter. */
  get mayBeMoving(): boolean {
    return this.#timeoutMs < Infinity;
  }

  /** Says that the node is running, and that it has frozen if it is then silent for this long. */
  heartbeat(milliseconds: number): void {
    const timeoutMs = Math.max(milliseconds, MIN_TIMEOUT_MS);
    const now = performance.now();
    if (timeoutMs === this.#timeoutMs && now - this.#sentAt < HEARTBEAT_INTERVAL_MS) return;
    this.#timeoutMs = timeoutMs;
    this.#sentAt = now;
    this.#send({ type: 'heartbeat', timeoutMs });
  }

  /** For the runtime, which has no target to stop and so need not watch the supervisor. */
  answerHeartbeats(timeoutMs: number): void {
    this.channel.on('message', () => this.heartbeat(timeoutMs));
  }

  /** For the runtime, which alone knows whether a bundle was accepted. */
  announceAdapters(ids: string[]): void {
    this.#send({ type: 'adapters', ids });
  }

  /** For an adapter. Its supervisor is held to the adapter's own timeout. Gives the function that ends the watch. */
  watchSupervisor(): () => void {
    const silence = new SilenceTimer((silentMs) => {
      if (silentMs >= this.#timeoutMs) this.#lose('ADAPTER_FROZEN');
      else if (silentMs >= MIN_TIMEOUT_MS && !this.mayBeMoving) this.#blockWhileSupervisorIsPaused();
    });
    this.channel.on('message', () => silence.heard());
    return () => silence.close();
  }

  /** Runs a node as the process's whole work, and tells the supervisor when it is ready and how it has ended. */
  async run(name: string, json: boolean, start: (report: Report) => Promise<RestartableNode>): Promise<void> {
    let node: RestartableNode | undefined;
    let error: NodeError | undefined;
    this.channel.on('disconnect', () => this.#lose('ADAPTER_DIED'));
    if (!this.channel.connected) this.#lose('ADAPTER_DIED');
    try {
      await runNode(name, json, async (report) => {
        this.heartbeat(TRANSITION_TIMEOUT_MS);
        node = await start(report);
        if (!node.wantsRestart) this.#send({ type: 'ready' });
        // `runNode` reports a failure to close.
        this.#onLost = () => node?.close().catch(() => {});
        if (this.lostCause) this.#onLost();
        return node;
      });
    } catch (thrown) {
      error = { code: errorCodeOf(thrown), message: messageOf(thrown) };
      throw thrown;
    } finally {
      this.#send({ type: 'ended', wantsRestart: node?.wantsRestart ?? false, error });
      // This comes after the stop, because a container or a service ends with its supervisor.
      if (this.lostCause && this.channel.connected) attempt(() => process.kill(this.pid, 'SIGKILL'));
    }
    if (this.lostCause) {
      const fate = this.lostCause === 'ADAPTER_FROZEN' ? 'froze' : 'died';
      throw new InterlockError('unreadable', `${name} has stopped because its supervisor ${fate}. Start it again`);
    }
  }

  #lose(cause: AdapterFailure): void {
    this.lostCause ??= cause;
    this.#onLost?.();
  }

  /** Ctrl-Z pauses only the supervisor. An adapter at rest waits with it, so that nothing starts to move unwatched. */
  #blockWhileSupervisorIsPaused(): void {
    const neverNotified = new Int32Array(new SharedArrayBuffer(4));
    while (isPaused(this.pid)) Atomics.wait(neverNotified, 0, 0, PAUSE_POLL_MS);
  }

  #send(message: NodeMessage): void {
    // A send fails only if the supervisor has gone, which the disconnect reports.
    this.channel.send(message, () => {});
  }
}

/** Starts a supervisor beside this program, to stop the targets of the adapter that runs in it if the program fails. */
export function startSupervisorBeside(node: string): { client: SupervisorClient; close(): Promise<void> } {
  const { NODE_OPTIONS, ...env } = process.env;
  const args = [...process.execArgv, ...process.argv.slice(1)];
  const program: WatchedProgram = { node, pid: process.pid, args, nodeOptions: NODE_OPTIONS };
  const child = fork(new URL('beside.js', import.meta.url), [JSON.stringify(program)], {
    env,
    execArgv: [],
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
    serialization: 'advanced',
    // In a session of its own, it is not paused with the program by Ctrl-Z.
    detached: true,
  });
  child.on('error', () => {});
  if (child.pid === undefined) throw new InterlockError('unreadable', `no supervisor could be started for ${node}`);
  const exited = new Promise((resolve) => child.once('exit', resolve));
  return {
    client: new SupervisorClient(child, child.pid),
    async close() {
      child.kill('SIGKILL');
      await exited;
    },
  };
}

/** Whether a signal or a debugger has stopped a process. See proc_pid_status(5). */
function isPaused(pid: number): boolean {
  const status = attempt(() => readFileSync(`/proc/${pid}/status`, 'utf8'));
  return /^State:\s+t/im.test(status ?? '');
}
