import { createWriteStream } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { printable, printableJson } from '../core/printable.js';

export type Report = (event: string, detail: string) => void;

const QUIET_MS = 5000;
const MAX_BUFFERED_BYTES = 1 << 20;
const MAX_REMEMBERED = 1000;
const FLUSH_MS = 500;

/**
 * Prints a node's events. A repeat within five seconds is counted, not printed. It writes off the main thread,
 * because a pipe that nobody reads must not hold up a stop.
 */
export function consoleReporter(node: string, json = false): { report: Report; flush(): Promise<unknown> } {
  const out = createWriteStream('', { fd: 1, autoClose: false }).on('error', () => {});
  const recent = new Map<string, { at: number; repeats: number }>();
  return {
    report(event, detail) {
      const key = `${event} ${detail}`;
      const now = performance.now();
      const last = recent.get(key);
      if (last && now - last.at < QUIET_MS && event !== 'boundary_health') {
        last.repeats++;
        return;
      }
      if (recent.size > MAX_REMEMBERED) recent.clear();
      recent.set(key, { at: now, repeats: 0 });
      if (out.writableLength >= MAX_BUFFERED_BYTES) return;
      const time = new Date().toISOString();
      const repeats = last?.repeats || undefined;
      const text = `${time} ${node} ${event}: ${printable(detail)}${repeats ? ` (and ${repeats} times before)` : ''}`;
      out.write(`${json ? printableJson(JSON.stringify({ time, node, event, detail, repeats })) : text}\n`);
    },
    flush: () => Promise.race([new Promise((resolve) => out.end(resolve)), sleep(FLUSH_MS, undefined, { ref: false })]),
  };
}
