import type { Origin } from '../policy/publishers.js';
import type { Json, JsonObject } from '../protocol/canonical.js';

export type Verdict = 'allow' | 'replace' | 'require_approval' | 'deny';

export interface Proposal {
  /** Proven by the transport; never taken from the message. */
  proposer: string;
  action: string;
  /** Untrusted. */
  value: unknown;
  /** When the transport says it was sent, in milliseconds. An old proposal is denied. */
  sentAt?: number;
  /** Aborted when the proposer withdraws it. One that has not been decided yet is then denied. */
  signal?: AbortSignal;
  /** Told of each decision on it: one, or a second after `require_approval`. */
  onDecision?(decision: Decision): void;
  /** Told once how it ended. */
  onOutcome?(outcome: Outcome): void;
}

/** What a proposer is told. */
export interface Decision {
  decision_id: string;
  proposer: string;
  action: string;
  verdict: Verdict;
  /** `<layer>: <cause>`. */
  reason: string;
  /** The id of the deciding rule, or empty. */
  rule: string;
  /** What is wrong with the value, for a `schema:` reason. Other details are for operators, and stay in the log. */
  detail?: string;
  /** The authorized action; absent unless an authorization was issued. */
  authorized?: JsonObject;
}

export interface Outcome {
  decision_id: string;
  /** The receipt's status; or `denied`, or `missing` when no receipt came in time. */
  status: 'enacted' | 'refused' | 'failed' | 'cancelled' | 'unknown' | 'denied' | 'missing';
  reason: string;
  result?: Json;
}

/** The runtime as a transport sees it. */
export interface Intake {
  /** Decides proposals that arrived together. Those over their proposer's rate are dropped, counted and denied. */
  propose(proposals: Proposal[]): void;
  /** Whether the proposer is within its rate, so that a transport can shed a flood before decoding it. */
  hasRoom(proposer: string): boolean;
  /** Withdraws a proposal that awaits approval, or cancels its enactment. Works whatever the boundary's health. */
  cancel(proposer: string, decisionId: string): void;
  /** The newest value of a state. Without an origin, the state has one publisher. */
  observe(state: string, value: unknown, sentAt?: number, origin?: Origin): void;
  /**
   * Counts proposals that the transport shed itself, and stops what they might have changed: `action`, or else every
   * action of the proposer. `cause` is a fixed token such as `oversized`.
   */
  dropped(proposer: string, cause: string, count: number, action?: string): void;
}
