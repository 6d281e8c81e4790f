import { spawn, spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { attempt } from '../../dist/core/errors.js';
import { TEST_MS } from './time-limit.js';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const CLI = join(ROOT, 'dist/cli/main.js');
export const ROS_SOURCED = Boolean(process.env.AMENT_PREFIX_PATH);

const folders = [];
const children = new Set();
process.on('exit', () => {
  for (const child of children) killWithChildren(child);
  for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
});

/** The pids of a running process's children, such as a supervisor's nodes. */
export function childrenOf({ pid, exitCode = null, signalCode = null }) {
  if (pid === undefined || exitCode !== null || signalCode !== null) return [];
  return readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean).map(Number);
}

/** The process that does a node's work. That of `interlock adapter` is a child of the one that was started. */
export function nodeProcessOf(child) {
  const pid = child.spawnargs.includes('adapter') ? childrenOf(child)[0] : child.pid;
  return { pid, kill: (signal) => process.kill(pid, signal) };
}

/** The two processes of `interlock adapter`, either of which may be killed or frozen. */
export const ADAPTER_PROCESSES = { 'its supervisor': (child) => child, 'its own process': nodeProcessOf };

export function isRunning(pid) {
  return attempt(() => !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'))) ?? false;
}

/** Pauses a process and all its descendants, and gives their pids. Any of them may end meanwhile. */
function pauseTree(pid) {
  attempt(() => process.kill(pid, 'SIGSTOP'));
  return [pid, ...(attempt(() => childrenOf({ pid })) ?? []).flatMap(pauseTree)];
}

/** All are paused first, so that neither a supervisor nor its adapter answers the other's death. */
export function killWithChildren(child) {
  if (child.pid !== undefined && child.exitCode === null && child.signalCode === null) {
    for (const pid of pauseTree(child.pid).reverse()) attempt(() => process.kill(pid, 'SIGKILL'));
  }
  return child.exited;
}

/** A new folder that is removed when the tests end. */
export function scratch() {
  folders.push(mkdtempSync(join(tmpdir(), 'interlock-')));
  return folders.at(-1);
}

/** Runs the command line to its end. `json` is the parsed output. */
export function interlock(args, options = {}) {
  const run = spawnSync(process.execPath, [CLI, ...args], { encoding: 'utf8', maxBuffer: 1 << 28, ...options });
  if (run.error?.code === 'ETIMEDOUT') throw new Error(`interlock ${args.join(' ')} hung:\n${run.stdout}${run.stderr}`);
  return {
    ...run,
    get json() {
      return JSON.parse(run.stdout);
    },
  };
}

/**
 * Starts a process, and collects what it prints in `output`. `stop` ends it and gives its exit code. It is killed after
 * `timeout`, which by default is long enough for a node that serves a whole suite.
 */
export function start(command, args, { timeout = 20 * TEST_MS, ...options } = {}) {
  const child = spawn(command, args, options);
  children.add(child);
  child.output = '';
  const overdue = timeout && setTimeout(() => killWithChildren(child), timeout).unref();
  child.on('exit', () => clearTimeout(overdue));
  for (const stream of [child.stdout, child.stderr]) stream?.on('data', (text) => (child.output += text));
  child.exited = new Promise((resolve) => child.on('close', resolve)).finally(() => children.delete(child));
  child.stop = (signal = 'SIGTERM') => {
    child.kill(signal);
    return child.exited;
  };
  return child;
}

/** Waits until `probe` gives something truthy, and returns that. */
export async function until(probe, what = probe, timeout = 30_000) {
  for (const deadline = performance.now() + timeout; performance.now() < deadline; await sleep(10)) {
    const found = await probe();
    if (found) return found;
  }
  throw new Error(`timed out waiting for ${what}`);
}
