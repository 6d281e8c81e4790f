import type { Json, JsonObject } from '../protocol/canonical.js';

export interface Enactment {
  /** The action kind. */
  action: string;
  /** The envelope's `resource_scope`. Empty for a safe action. */
  scope: readonly string[];
  /** The envelope's `constraints`: the action's `limits` in the manifest. */
  limits: Readonly<Record<string, number>>;
  /** Aborted when the proposer cancels, policy or boundary health calls for a stop, or the adapter shuts down. */
  readonly signal: AbortSignal;
}

/** Thrown by an enactor to give the receipt a reason, such as `SANDBOX_UNAVAILABLE`, and perhaps a result. */
export class EnactmentFailure extends Error {
  constructor(
    /** A fixed upper-case token that holds no values. */
    readonly reason: string,
    readonly result?: Json,
    /** `unknown` where the action may have happened all the same, as when a service does not answer. */
    readonly status: 'failed' | 'unknown' = 'failed',
  ) {
    super(reason);
  }
}

/** The only code that touches a target. */
export interface Enactor {
  /**
   * Does exactly `value`. What it returns or resolves to is the receipt's result. Throwing gives a `failed` receipt,
   * or a `cancelled` one once the signal is aborted.
   */
  enact(value: JsonObject, enactment: Enactment): unknown;
  /** How many are listening to the target. While stopped, the safe action is enacted again for each newcomer. */
  listeners?(): number;
  /** Whether a listener can miss what is enacted, as a best-effort one can. Each stop is then repeated a few times. */
  lossy?(): boolean;
  /** How many unexpected parties are acting on the target right now. Any makes the boundary `bypass_detected`. */
  rivals?(): number;
  /** Cancels all that the target is doing, whoever asked for it. An adapter that starts may find an earlier one's goal. */
  cancelAll?(): Promise<void>;
  close?(): void | Promise<void>;
}
