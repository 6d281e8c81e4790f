// What passes between the command thread and a thread that serves proposers.
import type { ErrorCode } from '../core/errors.js';
import type { Decision, Outcome } from '../core/runtime/ports.js';

/** One way in for a proposer. It has two while a bundle that changes its options is being proven. */
export interface Endpoint {
  id: number;
  proposer: string;
  address: string;
  /** What shows, at that address, that a request is the proposer's. */
  credential: string;
}

/** One call of the runtime's intake. `json` is valid, and within the limits on a body. */
export type IntakeCall =
  | { type: 'propose'; ticket: number; action: string; json: string; sentAt: number }
  | { type: 'cancel'; decisionId: string }
  | { type: 'dropped'; cause: string; count: number; action?: string };

export type FromServer =
  | { type: 'calls'; proposer: string; calls: IntakeCall[] }
  /** Answers `open` or `close`. */
  | { type: 'done'; id: number; error?: { code: ErrorCode; message: string } };

export type DeskNews =
  | { type: 'decision'; ticket: number; decision: Decision }
  | { type: 'outcome'; ticket: number; outcome: Outcome }
  /** The last calls were made, so the next may be sent. */
  | { type: 'taken' };

export type ToServer =
  | { type: 'open'; endpoint: Endpoint }
  | { type: 'close'; endpoint: Endpoint }
  | { type: 'end' }
  | { type: 'news'; proposer: string; news: DeskNews };
