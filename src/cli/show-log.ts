import { setTimeout as sleep } from 'node:timers/promises';
import { InterlockError } from '../core/errors.js';
import { printable, printableJson } from '../core/printable.js';
import type { Json } from '../core/protocol/canonical.js';
import type { LogRecord } from '../core/runtime/records.js';
import { recordNumberOf } from '../core/runtime/records.js';
import type { LogReader } from '../core/store/log.js';
import { describeRecord, explain } from './describe-record.js';
import { readable } from './readable.js';
import { answer } from './verb.js';

const FILTERS = ['verdict', 'proposer', 'action', 'type'] as const;

export type ShowOptions = Partial<Record<(typeof FILTERS)[number] | 'reason', string>> & {
  since?: number;
  limit?: number;
  follow?: boolean;
  json?: boolean;
};

export async function showRecords(log: LogReader, options: ShowOptions): Promise<void> {
  const { reason, since = 0, limit = since ? Infinity : 50 } = options;
  const given = FILTERS.filter((key) => options[key] !== undefined);
  // SQLite passes over most lines that cannot match, so that they are never parsed.
  const containing = reason ?? (given[0] && `"${given[0]}":${JSON.stringify(options[given[0]])}`);
  const matches = (record: LogRecord): boolean => {
    const fields = record as unknown as Record<string, string | undefined>;
    const bookkeeping = options.type === undefined && ['state', 'claim', 'checkpoint'].includes(record.type);
    const reasoned = reason === undefined || fields.reason?.includes(reason);
    return (
      !bookkeeping && record.at >= since && Boolean(reasoned) && given.every((key) => fields[key] === options[key])
    );
  };
  const print = (line: string, record: LogRecord) =>
    console.log(
      options.json ? printableJson(JSON.stringify(readable(JSON.parse(line)))) : printable(describeRecord(record)),
    );

  const { first, last } = log.range();
  let [from, found] = [last + 1, 0];
  for (const line of log.linesBack(first, last, containing)) {
    const record: LogRecord & { seq: number } = JSON.parse(line);
    if (found >= limit || record.at < since) break;
    if (matches(record)) [from, found] = [record.seq, found + 1];
  }
  for (let to = last; ; [from, to] = [to + 1, log.range().last]) {
    for (const line of log.lines(from, to, containing)) {
      const record = JSON.parse(line);
      if (matches(record)) print(line, record);
    }
    if (!options.follow) return;
    await sleep(100);
  }
}

export function showDecision(log: LogReader, id: string, options: { json?: boolean }): void {
  const seq = recordNumberOf(id);
  const decision: LogRecord | null = JSON.parse(log.line(seq) ?? 'null');
  if (decision?.type !== 'decision' || decision.decision_id !== id) {
    throw new InterlockError(
      'refused',
      `the log has no decision ${id}; \`interlock log show --type decision\` lists them`,
    );
  }
  const sequel: LogRecord[] = [];
  for (let [about, from] = [id, seq], open = decision.verdict !== 'deny'; open; ) {
    open = false;
    for (const line of log.lines(from + 1, log.range().last, `_id":${JSON.stringify(about)}`)) {
      const record: LogRecord & { seq: number } = JSON.parse(line);
      const { decision_id, request_id } = record as { decision_id?: string; request_id?: string };
      if (decision_id !== about && request_id !== about) continue;
      sequel.push(record);
      // An approved request goes on under the id of the decision that followed it.
      if (record.type === 'decision') [about, from, open] = [record.decision_id, record.seq, record.verdict !== 'deny'];
      if (record.type === 'decision' || (record.type === 'receipt' && !record.deviation)) break;
    }
  }
  answer(options, readable({ decision, sequel } as unknown as Json), () => explain(decision, sequel));
}
