import type { Activity, DecisionSummary } from '../activity.js';
import { WINDOW_MS } from './numbers.js';
import type { CheckedReceipt } from './verify.js';

const MAX_ROWS = 5;
const MAX_DENIALS = 8;

/** What the page has seen. Each list is oldest first, and bounded. */
export class History {
  now = 0;
  last = 0;
  decisions: DecisionSummary[] = [];
  receipts: CheckedReceipt[] = [];
  /** The times for which the log was not read. */
  gaps: { from: number; at: number }[] = [];
  /** This list and those below are kept for longer than the charts' window. */
  denials: DecisionSummary[] = [];
  deviations: Activity['deviations'] = [];
  failures: CheckedReceipt[] = [];
  latest: CheckedReceipt[] = [];
  readonly totals = { seen: 0, checked: 0, failed: 0 };

  add(activity: Activity, checked: CheckedReceipt[]): void {
    const recent = ({ at }: { at: number }): boolean => at > activity.now - WINDOW_MS;
    const gap = activity.skipped_before ? [{ from: this.now, at: activity.skipped_before }] : [];
    this.now = activity.now;
    this.last = activity.last;
    this.gaps = [...this.gaps, ...gap].filter(recent);
    this.decisions = [...this.decisions, ...activity.decisions].filter(recent);
    // The last older receipt of each action says where its line begins.
    const receipts = [...this.receipts, ...checked];
    const before = new Map(receipts.filter((each) => !recent(each)).map((each) => [each.action, each]));
    this.receipts = [...before.values(), ...receipts.filter(recent)];

    const failures = checked.filter(({ failure }) => failure);
    const denials = activity.decisions.filter(({ verdict }) => verdict === 'deny');
    this.failures = [...this.failures, ...failures].slice(-MAX_ROWS);
    this.latest = [...this.latest, ...checked.filter(({ failure }) => !failure)].slice(-MAX_ROWS);
    this.denials = latestOfEachKind(
      [...this.denials, ...denials],
      (each) => [each.proposer, each.action, each.reason, each.rule],
      MAX_DENIALS,
    );
    this.deviations = latestOfEachKind([...this.deviations, ...activity.deviations], (each) => [
      each.adapter,
      each.reason,
    ]);
    this.totals.seen += activity.receipts_seen;
    this.totals.checked += checked.length;
    this.totals.failed += failures.length;
  }
}

/** The latest of each kind, counting the others, so that one repeated denial does not hide the rest. */
function latestOfEachKind<T extends { count: number }>(items: T[], kindOf: (item: T) => string[], max = MAX_ROWS): T[] {
  const kinds = new Map<string, T>();
  for (const item of items) {
    const kind = JSON.stringify(kindOf(item));
    const count = item.count + (kinds.get(kind)?.count ?? 0);
    kinds.delete(kind);
    kinds.set(kind, { ...item, count });
  }
  return [...kinds.values()].slice(-max);
}
