import type { Isolation } from '../manifest/schema.js';
import type { Resolved } from '../policy/compile.js';
import type { ApprovalRequest } from '../protocol/approval.js';
import type { Json, JsonObject } from '../protocol/canonical.js';
import type { Signed } from '../protocol/packet.js';
import type { Verdict } from './ports.js';

// `type` comes first in each record: the log's readers find it without parsing the line.

/** A boundary as a decision found it (invariant "Full record"). */
export interface BoundaryStamp {
  id: string;
  provider: string;
  provider_version: number;
  adapter: string;
  adapter_identity: string;
  target: string;
  /** `unproven`: its validation is disabled, or advisory and failing. */
  state: 'healthy' | 'unhealthy' | 'unproven';
  attested_at: number;
  waivers: { code: string; subject?: string; reason: string }[];
}

export interface CitedState {
  seq: number;
  age_ms: number;
  /** The records of other publishers' values. */
  others?: number[];
  /** Why it was stale whatever its age. */
  problem?: string;
}

export interface DecisionRecord {
  type: 'decision';
  at: number;
  /** The runtime's steady clock, which times who is in control. It begins anew at `started`. Absent in 0.1.0. */
  elapsed_ms?: number;
  decision_id: string;
  /** The decision that asked for approval, or that was revised, where this one follows it. */
  request_id?: string;
  /** Nobody proposed it: the state changed, and the rules limited the command that was in effect. */
  revision?: true;
  proposer: string;
  action: string;
  verdict: Verdict;
  reason: string;
  rule: string;
  detail?: string;
  /** In the lossless form. */
  proposed?: Json;
  /** Present only where it differs from `proposed`. */
  authorized?: JsonObject;
  /** The state records that policy could read, and their ages. Absent if policy was never asked. */
  state?: Record<string, CitedState>;
  policy_version: number;
  policy_digest: string;
  boundary?: BoundaryStamp;
  isolation: { proposer?: Isolation & { name: string }; adapter?: Isolation & { name: string } };
  binding: { schema?: string; replacements: Resolved[]; validators: string[] };
  approval_request?: ApprovalRequest;
  approval?: Signed;
  envelope?: Signed;
}

export interface ReceiptRecord extends Signed {
  type: 'receipt';
  at: number;
  adapter: string;
  /** These four repeat parts of the signed body. */
  decision_id: string | null;
  action: string | null;
  status: string;
  reason: string;
  /** Why it does not match its decision; absent when it does. */
  deviation?: string;
}

/** A receipt that is missing, cannot be verified, or does not match. */
export interface DeviationRecord {
  type: 'deviation';
  at: number;
  adapter: string;
  decision_id: string | null;
  reason: string;
  detail: string;
}

export interface HealthRecord {
  type: 'boundary_health';
  at: number;
  boundary: string;
  state: BoundaryStamp['state'];
  severity: 'high' | 'info';
  reason: string;
  detail: string;
}

/** The runtime sent a stop, other than by denying a proposal. */
export interface StopRecord {
  type: 'stop';
  at: number;
  action: string;
  decision_id: string | null;
  reason: string;
  detail: string;
}

/**
 * A proposal that was not decided, but claimed control as any proposal does. Only a proposer's latest is recorded,
 * and only once a decision or an event follows it.
 */
export interface ClaimRecord {
  type: 'claim';
  at: number;
  /** When it was made, on the clock of a decision's `elapsed_ms`. */
  elapsed_ms: number;
  proposer: string;
  /** The kinds that it may have been of. */
  actions: string[];
}

export interface Takeover {
  target: string;
  proposer: string;
}

export interface EventRecord {
  type: 'event';
  at: number;
  event:
    | 'started'
    | 'stopped'
    | 'clock_stepped'
    | 'process_stalled'
    | 'bundle_activated'
    | 'bundle_refused'
    | 'revocation'
    | 'approval_refused'
    | 'paused'
    | 'takeover'
    | 'resumed'
    | 'cleared';
  detail: string;
  /** The bundle or the revocation. */
  signed?: Signed;
  /** For `takeover`, the new one. For `started`, those that stand. */
  takeovers?: Takeover[];
}

export type LogRecord =
  | DecisionRecord
  | ReceiptRecord
  | DeviationRecord
  | HealthRecord
  | StopRecord
  | ClaimRecord
  | EventRecord
  | { type: 'state'; at: number; name: string; value: Json }
  /** For the messages of a state, `proposer` is `state.NAME`. */
  | { type: 'dropped'; at: number; proposer: string; cause: string; count: number }
  | ({ type: 'checkpoint' | 'seal'; at: number } & Signed);

/** A decision's id ends in the number of its record. Gives 0, which no record has, for any other text. */
export function recordNumberOf(decisionId: string): number {
  return Number(/-(\d{1,15})$/.exec(decisionId)?.[1] ?? 0);
}
