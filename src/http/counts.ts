import { resolve } from 'node:path';
import { BroadcastChannel } from 'node:worker_threads';
import type { LogRecord } from '../core/runtime/records.js';

const BROADCAST_MS = 100;

export type CounterName = 'decisions' | 'receipts' | 'deviations' | 'dropped' | 'boundary_changes' | 'http_refused';

/** What to add to one of the metrics' counters. Every label comes from the manifest or from a closed set. */
export interface CounterIncrement {
  counter: CounterName;
  labels: Record<string, string>;
  count: number;
}

/** Sums counts on one thread, until they are sent to the thread that serves the metrics. */
export class Counts {
  readonly #sums = new Map<string, CounterIncrement>();

  add(counter: CounterName, labels: CounterIncrement['labels'], count = 1): void {
    const key = `${counter} ${Object.values(labels)}`;
    const sum = this.#sums.get(key) ?? { counter, labels, count: 0 };
    sum.count += count;
    this.#sums.set(key, sum);
  }

  addRecord(record: LogRecord): void {
    if (record.type === 'decision') {
      const { proposer, action, verdict, reason, boundary } = record;
      this.add('decisions', { proposer, action: boundary ? action : '', verdict, reason });
    } else if (record.type === 'receipt') {
      this.add('receipts', { adapter: record.adapter, status: record.status });
    } else if (record.type === 'deviation') {
      this.add('deviations', { adapter: record.adapter, reason: record.reason });
    } else if (record.type === 'dropped') {
      this.add('dropped', { proposer: record.proposer, cause: record.cause }, record.count);
    } else if (record.type === 'boundary_health') {
      this.add('boundary_changes', { boundary: record.boundary, state: record.state, reason: record.reason });
    }
  }

  take(): CounterIncrement[] {
    const counts = [...this.#sums.values()];
    this.#sums.clear();
    return counts;
  }
}

/** Carries counts between the HTTP threads of the runtime that writes this log, past its command thread. */
export function countsChannel(log: string): BroadcastChannel {
  return new BroadcastChannel(`interlock counts ${resolve(log)}`);
}

/** Counts that reach the metrics by themselves. They do not keep the thread alive. */
export function broadcastCounts(log: string): Counts {
  const counts = new Counts();
  const channel = countsChannel(log);
  channel.unref();
  setInterval(() => {
    const taken = counts.take();
    if (taken.length > 0) channel.postMessage(taken);
  }, BROADCAST_MS).unref();
  return counts;
}
