import type { JsonObject } from '../../core/protocol/canonical.js';
import type { Signed } from '../../core/protocol/packet.js';
import type { DecisionRecord, DeviationRecord, LogRecord, ReceiptRecord } from '../../core/runtime/records.js';
import { recordNumberOf } from '../../core/runtime/records.js';
import type { LogReader } from '../../core/store/log.js';
import { type Numbers, numbersOf, WINDOW_MS } from './browser/numbers.js';

const MAX_SCANNED_BYTES = 32 << 20;
const MAX_READ_BYTES = 4 << 20;
const MAX_SAMPLES = 600;
const SAMPLES_A_SECOND = 100;
const FINEST_MS = 100;

/** Records that agree in these fields are one stream, and each stream is thinned by itself. */
const STREAM = ['action', 'proposer', 'adapter', 'verdict', 'status', 'reason', 'rule', 'deviation'];
const HEADS = `SELECT seq, octet_length(line) AS bytes, line ->> 'type' AS type, line ->> 'at' AS at,
  line ->> 'action' AS action, line -> 'envelope' IS NOT NULL AS granted, line ->> 'decision_id' AS id,
  json_extract(line, ${STREAM.map((field) => `'$.${field}'`)}) AS stream FROM log WHERE seq > ? ORDER BY seq DESC`;

/** The few fields of a record by which it is chosen. */
interface Head {
  seq: number;
  bytes: number;
  type: LogRecord['type'];
  at: number;
  action: string | null;
  granted: number;
  id: string | null;
  stream: string;
  /** How many records it stands for. */
  count: number;
}

export type DecisionSummary = Pick<
  DecisionRecord,
  'at' | 'proposer' | 'action' | 'verdict' | 'reason' | 'rule' | 'detail'
> & {
  numbers: Numbers;
  count: number;
};

/** A receipt, with all that the browser needs in order to check it. */
export interface ReceiptEvidence {
  record: ReceiptRecord;
  envelope?: Signed;
  parameters?: JsonObject;
}

/** Each list is oldest first. */
export interface Activity {
  now: number;
  /** The `after` of the next request. */
  last: number;
  /** Records before this time were too many to look at. */
  skipped_before?: number;
  /** How many receipts were looked at, sampled or not. */
  receipts_seen: number;
  decisions: DecisionSummary[];
  receipts: ReceiptEvidence[];
  deviations: (DeviationRecord & { count: number })[];
}

/** A bounded sample of the records after number `after`. */
export function activityOf(log: LogReader, after: number, now = Date.now()): Activity {
  const { heads, last, skipped_before } = scan(log, after > log.range().last ? 0 : after);
  const answered = heads.filter(({ type, id }) => type === 'receipt' && id);
  const enacting = new Set(answered.map(({ action }) => action));
  // A granted decision comes with its receipt, so that the two values of one command are compared.
  const shown = heads.filter(({ granted, action }) => !granted || !enacting.has(action));
  const receipts_seen = heads.filter(({ type }) => type === 'receipt').length;
  const activity: Activity = { now, last, skipped_before, receipts_seen, decisions: [], receipts: [], deviations: [] };

  let bytes = 0;
  const read = (seq: number): LogRecord | undefined => {
    const line = log.line(seq);
    bytes += line?.length ?? 0;
    return line && JSON.parse(line);
  };
  for (const { seq, count } of thin(shown, now)) {
    if (bytes > MAX_READ_BYTES) break;
    const record = read(seq);
    if (record?.type === 'decision') activity.decisions.push(summaryOf(record, count));
    if (record?.type === 'deviation') activity.deviations.push({ ...record, count });
    if (record?.type !== 'receipt') continue;
    const found = record.decision_id ? read(recordNumberOf(record.decision_id)) : undefined;
    const decision = found?.type === 'decision' ? found : undefined;
    const parameters = decision?.authorized ?? (decision?.proposed as JsonObject | undefined);
    activity.receipts.push({ record, envelope: decision?.envelope, parameters });
    if (decision) activity.decisions.push(summaryOf(decision, count));
  }
  activity.receipts.sort(({ record: one }, { record: other }) => seqOf(one) - seqOf(other));
  for (const list of [activity.decisions, activity.deviations]) list.sort((one, other) => one.at - other.at);
  return activity;
}

/** Newest first. SQLite picks out the few fields, so that no large record is parsed here. */
function scan(log: LogReader, after: number): { heads: Head[]; last: number; skipped_before?: number } {
  const heads: Head[] = [];
  let last = after;
  let bytes = 0;
  for (const head of log.database.prepare<Head>(HEADS).iterate(after)) {
    last = Math.max(last, head.seq);
    if (['decision', 'receipt', 'deviation'].includes(head.type)) heads.push(head);
    bytes += head.bytes;
    if (bytes > MAX_SCANNED_BYTES) return { heads, last, skipped_before: head.at };
  }
  return { heads, last };
}

/** Keeps each stream's newest record in each slice of time. Streams take turns, so that none crowds out another. */
function thin(heads: Head[], now: number): Head[] {
  const span = Math.min(WINDOW_MS, now - (heads.at(-1)?.at ?? now));
  const budget = Math.min(MAX_SAMPLES, SAMPLES_A_SECOND * Math.max(1, span / 1000));
  for (let width = FINEST_MS; ; width *= 2) {
    const streams = new Map<string, Map<number, Head>>();
    for (const head of heads) {
      const slices = streams.get(head.stream) ?? new Map<number, Head>();
      const slice = Math.floor(Math.min(now - head.at, WINDOW_MS) / width);
      const kept = slices.get(slice) ?? { ...head, count: 0 };
      kept.count++;
      slices.set(slice, kept);
      streams.set(head.stream, slices);
    }
    const turns = [...streams.values()].flatMap((slices) => [...slices.values()].map((head, turn) => ({ head, turn })));
    if (turns.length > budget && width < span) continue;
    turns.sort((one, other) => one.turn - other.turn);
    return turns.slice(0, MAX_SAMPLES).map(({ head }) => head);
  }
}

const seqOf = (record: object): number => (record as { seq: number }).seq;

function summaryOf(decision: DecisionRecord, count: number): DecisionSummary {
  const { at, proposer, action, verdict, reason, rule, detail, proposed } = decision;
  return { at, proposer, action, verdict, reason, rule, detail, numbers: numbersOf(proposed), count };
}
