// What passes between the command thread (api.ts) and the thread that serves proposers (thread.ts).
import type { ErrorCode } from '../../core/errors.js';
import type { Decision, Outcome } from '../../core/runtime/ports.js';

export interface ProposalThreadData {
  via: 'http' | 'unix';
  /** The log's file. It names the runtime whose metrics count this thread's refusals. */
  log: string;
}

/** Where one proposer is served. It has two endpoints while a bundle that changes its options is being proven. */
export interface HttpEndpoint {
  id: number;
  proposer: string;
  /** HOST:PORT, or the path of a Unix socket. */
  address: string;
  /** What shows that a request is the proposer's: the SHA-256 of its token, or on a Unix socket its user id. */
  credential: string;
}

/** One call of the runtime's intake. `json` is valid, and within the limits on a body. */
export type IntakeCall =
  | { type: 'propose'; proposalId: number; action: string; json: string; sentAt: number }
  | { type: 'cancel'; decisionId: string }
  | { type: 'dropped'; cause: string; count: number; action?: string };

export type IntakeResult =
  | { type: 'decision'; proposalId: number; decision: Decision }
  | { type: 'outcome'; proposalId: number; outcome: Outcome }
  /** The last calls were made, so the next may be sent. */
  | { type: 'batch_done' };

export type FromProposalThread =
  | { type: 'calls'; proposer: string; calls: IntakeCall[] }
  /** Answers `open` or `close`. */
  | { type: 'done'; id: number; error?: { code: ErrorCode; message: string } };

export type ToProposalThread =
  | { type: 'open' | 'close'; endpoint: HttpEndpoint }
  | { type: 'result'; proposer: string; result: IntakeResult }
  | { type: 'end' };
