import { setTimeout as sleep } from 'node:timers/promises';
import { InterlockError } from '../core/errors.js';
import { printable, printableJson } from '../core/printable.js';
import type { Json } from '../core/protocol/canonical.js';
import type { LogRecord } from '../core/runtime/records.js';
import { recordNumberOf } from '../core/runtime/records.js';
import type { LogReader } from '../core/store/log.js';
import { describeDecision, describeRecord } from './describe-record.js';
import { print } from './output.js';
import { readable } from './readable.js';
import { answer } from './verb.js';

const FILTERS = ['verdict', 'proposer', 'action', 'type'] as const;
/** These are shown only when --type asks for them. */
const BOOKKEEPING = ['state', 'claim', 'checkpoint'];
const DEFAULT_LIMIT = 50;
const FOLLOW_POLL_MS = 100;

type NumberedRecord = LogRecord & { seq: number };

export type ShowOptions = Partial<Record<(typeof FILTERS)[number] | 'reason', string>> & {
  since?: number;
  limit?: number;
  follow?: boolean;
  json?: boolean;
};

export async function showRecords(log: LogReader, options: ShowOptions): Promise<void> {
  const containing = textOfEveryMatch(options);
  let to = log.range().last;
  let from = firstToShow(log, to, options);
  for (;;) {
    for (const line of log.lines(from, to, containing)) {
      const record = JSON.parse(line);
      if (!matches(record, options)) continue;
      print(options.json ? printableJson(JSON.stringify(readable(record))) : printable(describeRecord(record)));
    }
    if (!options.follow) return;
    await sleep(FOLLOW_POLL_MS);
    from = to + 1;
    to = log.range().last;
  }
}

export function showDecision(log: LogReader, id: string, options: { json?: boolean }): void {
  const seq = recordNumberOf(id);
  const decision: LogRecord | null = JSON.parse(log.line(seq) ?? 'null');
  if (decision?.type !== 'decision' || decision.decision_id !== id) {
    const hint = '`interlock log show --type decision` lists them';
    throw new InterlockError('refused', `the log has no decision ${id}; ${hint}`);
  }
  const sequel = decision.verdict === 'deny' ? [] : sequelOf(log, id, seq);
  answer(options, readable({ decision, sequel } as unknown as Json), () => describeDecision(decision, sequel));
}

/** SQLite passes over the lines without this text, so that most of those that cannot match are never parsed. */
function textOfEveryMatch(options: ShowOptions): string | undefined {
  if (options.reason !== undefined) return options.reason;
  const key = FILTERS.find((each) => options[each] !== undefined);
  return key && `"${key}":${JSON.stringify(options[key])}`;
}

function matches(record: LogRecord, options: ShowOptions): boolean {
  const fields = record as unknown as Record<string, string | undefined>;
  if (options.type === undefined && BOOKKEEPING.includes(record.type)) return false;
  if (record.at < (options.since ?? 0)) return false;
  if (options.reason !== undefined && !fields.reason?.includes(options.reason)) return false;
  return FILTERS.every((key) => options[key] === undefined || fields[key] === options[key]);
}

/** Reads back from record `last` until the limit or --since is reached. Gives the number of the earliest match. */
function firstToShow(log: LogReader, last: number, options: ShowOptions): number {
  const since = options.since ?? 0;
  const limit = options.limit ?? (since ? Infinity : DEFAULT_LIMIT);
  let first = last + 1;
  let found = 0;
  for (const line of log.linesBack(log.range().first, last, textOfEveryMatch(options))) {
    const record: NumberedRecord = JSON.parse(line);
    if (found >= limit || record.at < since) break;
    if (!matches(record, options)) continue;
    first = record.seq;
    found++;
  }
  return first;
}

/** The records about a decision that follow it, up to a receipt that shows no deviation. */
function sequelOf(log: LogReader, id: string, seq: number): LogRecord[] {
  const sequel: NumberedRecord[] = [];
  for (const line of log.lines(seq + 1, log.range().last, `_id":${JSON.stringify(id)}`)) {
    const record: NumberedRecord = JSON.parse(line);
    const { decision_id, request_id } = record as { decision_id?: string; request_id?: string };
    if (decision_id !== id && request_id !== id) continue;
    sequel.push(record);
    if (record.type === 'decision' || (record.type === 'receipt' && !record.deviation)) break;
  }
  const last = sequel.at(-1);
  if (last?.type !== 'decision' || last.verdict === 'deny') return sequel;
  // An approved request goes on under the id of the decision that followed it.
  return [...sequel, ...sequelOf(log, last.decision_id, last.seq)];
}
