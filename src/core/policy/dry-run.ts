import type { Json } from '../protocol/canonical.js';
import type { Policy } from './compile.js';
import { Decider, staleness } from './decider.js';
import { deny, type Ruling } from './evaluate.js';
import type { Readings } from './readings.js';

/** What was, or would be, decided. */
export interface Answer {
  verdict: string;
  reason: string;
  rule: string;
  authorized?: Json;
}

export const answerOf = ({ verdict, reason, rule, grant }: Ruling): Answer => ({
  verdict,
  reason,
  rule,
  authorized: grant?.value,
});

interface More {
  sentAt?: number;
  /** The time on the clock that times who is in control, where that is not `at`. */
  now?: number;
  /** The digest of the action that a person approved. */
  approved?: string;
}

/** A policy that is asked about proposals one after another, as the runtime asks it, with no clock of its own. */
export class DryRun {
  readonly decider = new Decider();

  constructor(readonly policy: Policy) {}

  decide(proposer: string, kind: string, value: unknown, at: number, readings: Readings, more: More = {}): Ruling {
    const { policy, decider } = this;
    const action = policy.actions.get(kind);
    if (!action) return deny('execution-boundary: missing');
    const { now = at } = more;
    const stale = staleness(policy, action, at, more.sentAt);
    const question = { action, proposer, value, at, readings, previous: decider.previous(action, at) };
    const ruling = stale ? deny(stale.reason, stale.detail) : decider.decide(policy, question, now, more.approved);
    const authorized = ruling.verdict === 'allow' || ruling.verdict === 'replace';
    if (!authorized && more.approved === undefined) decider.refused(policy, action, proposer, now);
    return ruling;
  }
}
