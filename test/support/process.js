import { spawn, spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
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

/** The pids of a running process's children, such as an adapter's guard. */
export function childrenOf({ pid, exitCode, signalCode }) {
  if (pid === undefined || exitCode !== null || signalCode !== null) return [];
  return readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean).map(Number);
}

/** Children first, so that a guard does not answer its adapter's death. */
export function killWithChildren(child) {
  for (const pid of childrenOf(child)) {
    try {
      process.kill(pid, 'SIGKILL');
    } catch {
      // It has just ended.
    }
  }
  child.kill('SIGKILL');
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
