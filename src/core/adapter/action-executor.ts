import { messageOf } from '../errors.js';
import { withRealNaN } from '../protocol/allow-nan.js';
import { canonical, digest, type JsonObject } from '../protocol/canonical.js';
import type { Envelope } from '../protocol/envelope.js';
import type { Binding } from '../protocol/receipt.js';
import { RecentSet } from '../recent-set.js';
import type { ActionConfig } from './config.js';
import { EnactmentFailure, type Enactor } from './enactor.js';
import type { Outbox, ReceiptDraft } from './outbox.js';
import type { AdapterParts } from './parts.js';
import { RunningEnactment } from './running-enactment.js';

/** How long a start may take to stop a target that an earlier run left moving. */
export const START_TIMEOUT_MS = 30_000;

/** However long a command may last, an adapter that is silent for this long while it does is taken for frozen. */
const MAX_WATCHDOG_TIMEOUT_MS = 1000;
const MAX_STOP_RETRY_MS = 1000;
/** A stop that a best-effort subscription could miss is repeated. */
const STOP_REPEATS = 3;
const STOP_REPEAT_MS = 200;
const CANCELS_REMEMBERED = 256;
const REASON_TOKEN = /^[A-Z][A-Z0-9_]{0,63}$/;

/** Gives the reason to stop what an envelope authorized, if there is one. */
export type CauseOf = (envelope: Envelope) => string | undefined;

/** Runs one action kind's enactor: its commands, its stops and its watchdog. It verifies nothing. */
export class ActionExecutor {
  /** The envelope whose value the target may still be following. */
  inEffect: Envelope | undefined;
  /** The enactments that have not ended, each with the promise of its end. */
  readonly running = new Map<RunningEnactment, Promise<void>>();
  /** The highest sequence number seen in an accepted envelope or a stop. */
  sequence = 0;
  /** A command that was accepted at or below this sequence number has been overtaken by a stop. */
  stoppedAt = 0;
  /** Decision ids. They are kept because a cancel can overtake its authorization. */
  readonly cancelled = new RecentSet<string>(CANCELS_REMEMBERED);
  /** When the watchdog next enacts the safe action. */
  deadline = Infinity;
  /** Another party is acting on the target. */
  bypassed = false;
  /** A new bundle has replaced this executor. */
  retired = false;
  /** The last run of the adapter died during an enactment, which the target may still be carrying out. */
  interrupted = false;
  /** That or an earlier run did, and no run has reached the target since. */
  mayHaveOldGoal = false;
  /** Whether this run of the adapter has sent the target anything. */
  #reachedTarget = false;
  #subscriptionCount = 0;
  #stopRepeatsLeft = 0;

  constructor(
    public config: ActionConfig,
    readonly enactor: Enactor,
    private readonly parts: Pick<AdapterParts, 'clock' | 'report'>,
    private readonly outbox: Outbox,
  ) {}

  /** How many are listening to the target. An enactor that cannot tell is taken to be heard. */
  get subscriptionCount(): number {
    return this.enactor.listeners?.() ?? 1;
  }

  /** Whether a goal of an earlier run is still to be cancelled. */
  get owesCancel(): boolean {
    const hasGoals = this.enactor.cancelAll !== undefined && !this.config.action.safe_action;
    return hasGoals && this.mayHaveOldGoal && !this.#reachedTarget;
  }

  /** How long the adapter may fail to run before the target needs a stop from another process. */
  get watchdogTimeoutMs(): number {
    const safeAction = this.config.action.safe_action;
    const stoppable = safeAction !== undefined || this.enactor.cancelAll !== undefined;
    const mayBeMoving = this.deadline < Infinity || this.running.size > 0;
    if (stoppable && mayBeMoving) return Math.min(safeAction?.after_ms ?? Infinity, MAX_WATCHDOG_TIMEOUT_MS);
    const owesFirstStop = safeAction !== undefined && !this.#reachedTarget;
    return owesFirstStop || this.owesCancel ? START_TIMEOUT_MS : Infinity;
  }

  /** The target is about to follow this envelope, until another command comes or `afterMs` has passed. */
  armWatchdog(envelope: Envelope, afterMs: number): void {
    this.inEffect = envelope;
    this.deadline = this.parts.clock.elapsed() + afterMs;
  }

  enact(envelope: Envelope, value: JsonObject, binding: Binding, entry: number): void {
    const enactment = new RunningEnactment(envelope.action, envelope.resource_scope, envelope.constraints, envelope);
    this.#callEnactor(value, enactment, { binding, entry, status: 'enacted', reason: 'AUTHORIZED' });
  }

  /** Another action kind now commands the same target, so its watchdog takes over from this one's. */
  yieldTo(envelope: Envelope): void {
    this.stoppedAt = Math.max(this.stoppedAt, envelope.sequence);
    this.inEffect = undefined;
    this.deadline = Infinity;
  }

  /** Cancels what is running or waits for the disk, and enacts the safe action if a command is in effect. */
  stop(cause: string, { evenAtRest = false } = {}): void {
    this.stoppedAt = Math.max(this.stoppedAt, this.sequence);
    this.#abortRunning(() => cause);
    if (this.inEffect || evenAtRest) this.#enactSafeAction(cause);
  }

  /** Stops every command with a lower sequence number, including those that have yet to arrive. */
  stopBefore(sequence: number, cause: string): void {
    this.sequence = Math.max(this.sequence, sequence);
    this.stoppedAt = Math.max(this.stoppedAt, sequence);
    this.stopWhere((envelope) => (envelope.sequence < sequence ? cause : undefined));
  }

  cancel(decisionId: string, cause: string): void {
    this.cancelled.add(decisionId);
    this.stopWhere((envelope) => (envelope.decision_id === decisionId ? cause : undefined));
  }

  stopWhere(causeOf: CauseOf): void {
    this.#abortRunning(causeOf);
    const cause = this.inEffect && causeOf(this.inEffect);
    if (cause) this.#enactSafeAction(cause);
  }

  /** Enacts the safe action when commands have ceased, because many bases keep their last one. */
  runWatchdog(): void {
    if (this.parts.clock.elapsed() < this.deadline) return;
    const cause = this.#stopRepeatsLeft > 0 && !this.inEffect ? 'REPEATED' : 'TIMEOUT';
    this.#abortRunning(() => cause);
    this.#enactSafeAction(cause);
  }

  /** A stop that nobody heard stopped nothing, so a target that appears is stopped again. */
  stopNewListeners(): void {
    const count = this.subscriptionCount;
    if (count > this.#subscriptionCount && !this.inEffect) {
      this.#enactSafeAction(this.#reachedTarget ? 'NEW_LISTENER' : 'START');
    }
    if (count > 0 && !this.#reachedTarget) this.#cancelEarlierGoals();
    this.#subscriptionCount = count;
  }

  /** Stops a target on which another party has begun to act. */
  stopIfBypassed(): void {
    const { exclusive, preflight_validation } = this.config.boundary.requirements;
    const bypassed = exclusive && preflight_validation === 'required' && (this.enactor.rivals?.() ?? 0) > 0;
    if (bypassed && !this.bypassed) this.stop('BYPASS_DETECTED', { evenAtRest: true });
    this.bypassed = bypassed;
  }

  /** A safe action has no envelope, and is never aborted. */
  #abortRunning(causeOf: CauseOf): void {
    for (const enactment of this.running.keys()) {
      const cause = enactment.envelope && causeOf(enactment.envelope);
      if (cause) enactment.abort(cause);
    }
  }

  /** Goals outlive the adapter that sent them. On a server that others share, they are cancelled only after a crash. */
  #cancelEarlierGoals(): void {
    const needed = this.owesCancel || this.config.boundary.requirements.exclusive;
    this.#reachedTarget = true;
    if (needed) this.enactor.cancelAll?.().catch((error) => this.parts.report('cancel_failed', messageOf(error)));
  }

  #enactSafeAction(cause: string): void {
    const { kind, action, boundary, target, policyDigest } = this.config;
    if (!action.safe_action) return;
    if (cause === 'REPEATED') this.#stopRepeatsLeft--;
    else this.#stopRepeatsLeft = this.enactor.lossy?.() ? STOP_REPEATS : 0;
    this.deadline = this.#stopRepeatsLeft > 0 ? this.parts.clock.elapsed() + STOP_REPEAT_MS : Infinity;
    this.inEffect = undefined;
    const parameters = canonical(action.safe_action.value);
    const binding: Binding = {
      enforcer: boundary.adapter.identity,
      decision_id: null,
      action: kind,
      boundary: boundary.id,
      target,
      authorization_digest: null,
      parameters_digest: digest(parameters),
      policy_digest: policyDigest,
    };
    const success: ReceiptDraft = { binding, status: 'enacted', reason: `STOP_${cause}` };
    this.#callEnactor(JSON.parse(parameters), new RunningEnactment(kind, [], action.limits), success);
    this.parts.report('safe_action', `${kind}: ${cause}`);
  }

  /** The only place that commands a target. However the call ends, a receipt follows. */
  #callEnactor(value: JsonObject, enactment: RunningEnactment, success: ReceiptDraft): void {
    this.#reachedTarget = true;
    let result: unknown;
    try {
      result = this.enactor.enact(withRealNaN(value, this.config.action.allow_nan), enactment);
    } catch (error) {
      this.outbox.add(this.#handleFailure(error, enactment, success));
      return;
    }
    if (result instanceof Promise) this.running.set(enactment, this.#awaitEnd(result, enactment, success));
    else this.outbox.add({ ...success, result });
  }

  async #awaitEnd(pending: Promise<unknown>, enactment: RunningEnactment, success: ReceiptDraft): Promise<void> {
    const draft = await pending.then(
      (result) => ({ ...success, result }),
      (error) => this.#handleFailure(error, enactment, success),
    );
    this.running.delete(enactment);
    this.outbox.add(draft);
  }

  #handleFailure(error: unknown, enactment: RunningEnactment, draft: ReceiptDraft): ReceiptDraft {
    const failure = error instanceof EnactmentFailure && REASON_TOKEN.test(error.reason) ? error : undefined;
    const result = failure?.result;
    if (enactment.abortCause && failure?.status !== 'unknown') {
      return { ...draft, status: 'cancelled', reason: enactment.abortCause, result };
    }
    this.parts.report('enactment_failed', `${enactment.action}: ${messageOf(error)}`);
    const wasSafeAction = enactment.envelope === undefined;
    if (wasSafeAction && !this.inEffect) this.#retryStopLater();
    return { ...draft, status: failure?.status ?? 'failed', reason: failure?.reason ?? 'ENACTOR_ERROR', result };
  }

  #retryStopLater(): void {
    const afterMs = this.config.action.safe_action?.after_ms ?? 0;
    this.deadline = this.parts.clock.elapsed() + Math.min(afterMs, MAX_STOP_RETRY_MS);
  }
}
