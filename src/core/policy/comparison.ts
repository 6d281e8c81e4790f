import { canonical, type Json } from '../protocol/canonical.js';

const MAX_EXAMPLES = 20;

/** What was, or would be, decided. */
export interface ReplayedDecision {
  verdict: string;
  reason: string;
  rule: string;
  /** For `require_approval`, it is what a person is asked to approve. */
  authorized?: Json;
}

/** One proposal, as it was decided and as another policy decides it. */
export interface DecisionPair {
  at: number;
  decision_id?: string;
  proposer: string;
  action: string;
  before: ReplayedDecision;
  after: ReplayedDecision;
}

/** Counts how two sets of decisions differ, and keeps the first few examples. */
export class Comparison {
  decisions = 0;
  changed = 0;
  /** Decisions that policy did not make, such as denials by an unhealthy boundary. */
  skipped = 0;
  readonly transitions: Record<string, number> = {};
  readonly examples: DecisionPair[] = [];

  add(pair: DecisionPair): void {
    const { before, after } = pair;
    this.decisions++;
    const sameOutcome = before.verdict === after.verdict && before.reason === after.reason;
    if (sameOutcome && sameValue(before.authorized, after.authorized)) return;
    this.changed++;
    const transition = `${before.verdict} -> ${describeVerdict(after)}`;
    this.transitions[transition] = (this.transitions[transition] ?? 0) + 1;
    if (this.examples.length < MAX_EXAMPLES) this.examples.push(pair);
  }
}

/** For example `deny (policy: denied, rule estop)`. */
export function describeVerdict({ verdict, reason, rule }: ReplayedDecision): string {
  return rule ? `${verdict} (${reason}, rule ${rule})` : `${verdict} (${reason})`;
}

/** Keys are nearly always in the same order, and `JSON.stringify` is the quicker test. */
function sameValue(one: Json = null, other: Json = null): boolean {
  return JSON.stringify(one) === JSON.stringify(other) || canonical(one) === canonical(other);
}
