import { Counter, Gauge, Registry } from 'prom-client';
import type { CounterIncrement, CounterName } from '../counts.js';
import type { RuntimeStatus } from './snapshot.js';

const REUSE_MS = 100;

export interface Metrics {
  contentType: string;
  add(counts: CounterIncrement[]): void;
  /** Renders them. A text is reused for a tenth of a second, unless `statusChanged` is called. */
  text(): Promise<string>;
  statusChanged(): void;
}

/** Prometheus metrics: counters that are given their counts, and gauges that are read from the status. */
export function metricsOf(status: () => RuntimeStatus): Metrics {
  const registry = new Registry();
  const registers = [registry];
  const counter = (name: CounterName, help: string, ...labelNames: string[]): Counter =>
    new Counter({ name: `interlock_${name}_total`, help, labelNames, registers });
  const counters: Record<CounterName, Counter> = {
    decisions: counter('decisions', 'Decisions.', 'proposer', 'action', 'verdict', 'reason'),
    receipts: counter('receipts', 'Receipts with a valid signature.', 'adapter', 'status'),
    deviations: counter('deviations', 'Receipts that were missing, unverifiable or mismatched.', 'adapter', 'reason'),
    dropped: counter('dropped', 'Proposals dropped without a decision.', 'proposer', 'cause'),
    boundary_changes: counter('boundary_changes', 'Changes of boundary health.', 'boundary', 'state', 'reason'),
    http_refused: counter('http_refused', 'HTTP requests and connections that were refused.', 'server', 'cause'),
  };

  const gauge = (name: string, help: string, labelNames: string[], fill: (gauge: Gauge) => void): Gauge =>
    new Gauge({
      name: `interlock_${name}`,
      help,
      labelNames,
      registers,
      collect() {
        this.reset();
        fill(this);
      },
    });
  gauge('boundary_healthy', '1 while the boundary is proven.', ['boundary'], (gauge) => {
    for (const { id, healthy } of status().boundaries) gauge.set({ boundary: id }, Number(healthy));
  });
  gauge('boundary_attested_timestamp_seconds', 'When its provider last answered.', ['boundary'], (gauge) => {
    for (const { id, attested_at } of status().boundaries) gauge.set({ boundary: id }, attested_at / 1000);
  });
  gauge('policy_version', 'The version of the live bundle.', [], (gauge) => gauge.set(status().policy_version ?? 0));
  gauge('resident_memory_bytes', "The runtime's resident memory.", [], (gauge) => gauge.set(process.memoryUsage.rss()));

  let rendered: { at: number; text: Promise<string> } | undefined;
  return {
    contentType: registry.contentType,
    text() {
      const now = performance.now();
      if (!rendered || now - rendered.at > REUSE_MS) rendered = { at: now, text: registry.metrics() };
      return rendered.text;
    },
    statusChanged() {
      rendered = undefined;
    },
    add(counts) {
      for (const { counter, labels, count } of counts) counters[counter].inc(labels, count);
    },
  };
}
