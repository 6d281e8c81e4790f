// Cyclone explains failures, and reports the samples that it discards, only in its log.
import { once } from 'node:events';
import { InterlockError } from '../../../core/errors.js';
import { startThread } from '../../../core/thread.js';
import { dds } from './library.js';
import { openPipe } from './pipe.js';

export type DiscardWatcher = (cause: 'oversized' | 'malformed') => void;

const LINES_A_MINUTE = 20;
const NOT_ALLOWED_BY_SECURITY = -13;
const DISCARD = /(?:deserialization|dropping (?<oversize>oversize) .* remote writer \S+) (?<topic>\S+)\/\w+::/;

/** By DDS topic. */
const watchers = new Map<string, Set<DiscardWatcher>>();
let lastDiscard = '';
let minute = 0;
let linesThisMinute = 0;

const pipe = openPipe((bytes) => linesOf(bytes).forEach(handleLine));
const thread = startThread(new URL('./log-thread.js', import.meta.url), pipe.writeEnd);
const [sink] = await once(thread, 'message');
thread.unref();
dds.set_log_sink(sink, null);

/** Gives the log back to standard error. Call it before the process ends, because the thread ends then too. */
export function releaseLog(): void {
  dds.set_log_sink(null, null);
}

function linesOf(bytes: Buffer): string[] {
  return bytes.toString().split('\n').filter(Boolean);
}

/** A peer can cause a line with every sample, so discards are counted and the rest is rationed. */
function handleLine(line: string): void {
  const { oversize, topic } = DISCARD.exec(line)?.groups ?? {};
  if (topic === undefined) {
    printRationed(line);
    return;
  }
  // Cyclone reports a sample again each time that it is sent again.
  if (line === lastDiscard) return;
  lastDiscard = line;
  for (const watcher of watchers.get(topic) ?? []) watcher(oversize ? 'oversized' : 'malformed');
}

function printRationed(line: string): void {
  const now = Math.floor(performance.now() / 60_000);
  if (now !== minute) linesThisMinute = 0;
  minute = now;
  linesThisMinute++;
  if (linesThisMinute <= LINES_A_MINUTE) process.stderr.write(`cyclonedds: ${line}\n`);
}

/** Returns the function that ends the watch. */
export function watchDiscards(ddsTopic: string, watcher: DiscardWatcher): () => void {
  const set = watchers.get(ddsTopic) ?? new Set();
  set.add(watcher);
  watchers.set(ddsTopic, set);
  return () => set.delete(watcher);
}

/** Until a domain has its participant, and again afterwards, Cyclone calls every peer that it hears "not allowed". */
export function dropNotAllowedWarnings(): void {
  for (const line of linesOf(pipe.drain())) {
    if (!/Remote secure participant \S+ not allowed$/.test(line)) handleLine(line);
  }
}

/** Passes a result on, or throws with Cyclone's own explanation. `doing` reads as "publish on rt/cmd_vel". */
export function check(result: number, doing: string): number {
  if (result >= 0) return result;
  const explanation = linesOf(pipe.drain()).filter((line) => !DISCARD.test(line));
  const detail = explanation.slice(-3).join('; ') || dds.strretcode(result);
  if (result !== NOT_ALLOWED_BY_SECURITY) throw new InterlockError('usage', `Cannot ${doing}: ${detail}`);
  throw new InterlockError('refused', `DDS Security refuses to let this enclave ${doing}: ${detail}`);
}
