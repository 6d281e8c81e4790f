import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { InterlockError } from '../../core/errors.js';
import { LOOPBACK_ENV } from '../../ros2/drivers/loopback.js';
import type { PartyMessage } from './party.js';

const TIMEOUT_MS = 30_000;
const POLL_MS = 10;
const KILL_AFTER_MS = 5000;

export interface DemoProcess {
  name: string;
  process: ChildProcess;
  output: string;
  messages: PartyMessage[];
  /** Once it has exited and all its output is read. */
  ended: boolean;
}

/** The demo's processes: on loopback, whatever ROS 2 settings the shell has, and never left behind. */
export class DemoProcesses {
  readonly #started: DemoProcess[] = [];
  #interrupted = false;

  constructor() {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
      process.on(signal, () => {
        this.#interrupted = true;
      });
    }
  }

  start(name: string, script: URL, args: string[]): DemoProcess {
    const inherited = Object.entries(process.env).filter(([key]) => !/^ROS_(SECURITY|DOMAIN)/.test(key));
    const env = { ...Object.fromEntries(inherited), ...LOOPBACK_ENV };
    const child = fork(script, args, { env, serialization: 'advanced', stdio: ['ignore', 'pipe', 'pipe', 'ipc'] });
    const started: DemoProcess = { name, process: child, output: '', messages: [], ended: false };
    for (const stream of [child.stdout, child.stderr]) {
      stream?.on('data', (text) => {
        started.output += text;
      });
    }
    child.on('message', (message: PartyMessage) => started.messages.push(message));
    child.on('close', () => {
      started.ended = true;
    });
    this.#started.push(started);
    return started;
  }

  /** Waits for `probe` to give something, as long as the processes that it `needs` keep running. */
  async until<T>(what: string, needs: DemoProcess[], probe: () => T | Promise<T>): Promise<NonNullable<T>> {
    const deadline = performance.now() + TIMEOUT_MS;
    while (performance.now() < deadline) {
      if (this.#interrupted) throw new InterlockError('refused', 'the demo was interrupted');
      const found = await probe();
      if (found) return found;
      const gone = needs.find(({ ended }) => ended);
      if (gone) throw new InterlockError('unreadable', `the ${gone.name} ended:\n${gone.output.trim()}`);
      await sleep(POLL_MS);
    }
    throw new InterlockError(
      'unreadable',
      `timed out waiting for ${what}\n${needs.map(({ output }) => output).join('')}`,
    );
  }

  async stop(which = this.#started): Promise<void> {
    const stops = which.map(async ({ process: child, ended }) => {
      if (ended) return;
      const overdue = setTimeout(() => child.kill('SIGKILL'), KILL_AFTER_MS);
      child.kill('SIGTERM');
      await once(child, 'close');
      clearTimeout(overdue);
    });
    await Promise.all(stops);
  }
}
