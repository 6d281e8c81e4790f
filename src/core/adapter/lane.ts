import type { Clock } from '../clock.js';
import { messageOf } from '../errors.js';
import { withRealNaN } from '../protocol/allow-nan.js';
import { canonical, digest, type JsonObject } from '../protocol/canonical.js';
import type { Envelope } from '../protocol/envelope.js';
import type { Binding } from '../protocol/receipt.js';
import { type Enactment, EnactmentFailure, type Enactor } from './enactor.js';
import type { Ending } from './outbox.js';
import type { Route } from './terms.js';

/** How long a start may take to stop a target that an earlier run left moving. */
export const UNHEARD_MS = 30_000;

/** However long a command may last, an adapter that is silent for this long while it does is taken for frozen. */
const MOST_PATIENCE_MS = 1000;
const REPEATS = 3;
const REPEAT_MS = 200;
const CANCELS_REMEMBERED = 256;

/** Where a lane's endings and troubles go. */
export interface Desk {
  clock: Clock;
  policyDigest(): string;
  /** Takes an ending for its receipt, which waits until every stop that is due has been enacted. */
  ended(ending: Ending): void;
  /** A target that was at rest is about to be commanded. */
  moving(): void;
  report(event: string, detail: string): void;
}

class Run implements Enactment {
  // Made on first use: most enactments end at once, and a controller costs more than they do.
  #controller: AbortController | undefined;
  cause: string | undefined;

  constructor(
    readonly action: string,
    readonly scope: readonly string[],
    readonly limits: Readonly<Record<string, number>>,
    readonly envelope?: Envelope,
  ) {}

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.cause) this.#controller.abort();
    return this.#controller.signal;
  }

  abort(cause: string): void {
    this.cause ??= cause;
    this.#controller?.abort();
  }
}

/** One action kind at one adapter: its order, its enactments in progress, and its watchdog. */
export class Lane {
  /** The highest sequence number taken. Anything at or below it is dropped. */
  sequence = 0;
  /** When the watchdog fires; never, while stopped. */
  deadline = Infinity;
  bypassed = false;
  /** A new bundle has replaced it, so its watchdog no longer runs. */
  retired = false;
  /** An earlier run of the adapter died during an enactment, which the target may still be carrying out. */
  orphaned = false;
  readonly running = new Map<Run, Promise<void>>();
  /** The envelope whose value the target may still be following. */
  #inEffect: Envelope | undefined;
  /** What was taken before a stop, and still waits for the disk, is dropped. */
  #stoppedAt = 0;
  /** A cancel can overtake its authorization. */
  readonly #cancelled = new Set<string>();
  #listeners = 0;
  #touched = false;
  /** How often the last stop is still to be repeated. */
  #repeats = 0;

  constructor(
    public route: Route,
    public enactor: Enactor,
    private readonly desk: Desk,
  ) {}

  /** How long the adapter may fail to run before the target needs a stop from elsewhere. */
  get patience(): number {
    const { safe_action: safe } = this.route.action;
    const stoppable = safe !== undefined || this.enactor.cancelAll !== undefined;
    if (stoppable && (this.deadline < Infinity || this.running.size > 0)) {
      return Math.min(safe?.after_ms ?? Infinity, MOST_PATIENCE_MS);
    }
    return this.orphaned || (safe && !this.#touched) ? UNHEARD_MS : Infinity;
  }

  /** Gives the ending, unless it comes later through the desk. */
  enact(envelope: Envelope, value: JsonObject, binding: Binding, entry: number): Ending | undefined {
    const overtaken = envelope.sequence <= this.#stoppedAt || this.#cancelled.has(envelope.decision_id);
    // A revision changes a command in effect. It never starts a target that has been stopped since.
    const isRevision = envelope.request_id !== envelope.decision_id && envelope.approval_reference === null;
    if (this.retired || overtaken || (isRevision && !this.#inEffect)) {
      return { binding, entry, status: 'refused', reason: 'SUPERSEDED' };
    }
    const { safe_action: safe } = this.route.action;
    const starting = safe && !this.#inEffect;
    if (safe) [this.deadline, this.#inEffect] = [this.desk.clock.elapsed() + safe.after_ms, envelope];
    if (starting) this.desk.moving();
    const run = new Run(envelope.action, envelope.resource_scope, envelope.constraints, envelope);
    const ending = this.#perform(value, run, { binding, entry, status: 'enacted', reason: 'AUTHORIZED' });
    if (!safe && !ending) this.desk.moving();
    return ending;
  }

  /** Another action kind now commands the same target, so its watchdog takes over from this one's. */
  yieldTo(envelope: Envelope): void {
    this.#stoppedAt = Math.max(this.#stoppedAt, envelope.sequence);
    this.#inEffect = undefined;
    this.deadline = Infinity;
  }

  /** Cancels what is in progress, and enacts the safe action unless that was the last thing enacted. */
  stop(cause: string, evenIfStopped = false): void {
    this.#stoppedAt = Math.max(this.#stoppedAt, this.sequence);
    this.#halt(cause, evenIfStopped);
  }

  /** A stop that a newer command has overtaken changes nothing; one that overtakes a command drops it. */
  obey({ sequence, decision_id, cause }: { sequence: number; decision_id: string | null; cause: string }): void {
    if (decision_id === null) {
      this.sequence = Math.max(this.sequence, sequence);
      this.#stoppedAt = Math.max(this.#stoppedAt, sequence);
      this.stopWhere((envelope) => (envelope.sequence < sequence ? cause : undefined));
      return;
    }
    this.#cancelled.add(decision_id);
    const [oldest] = this.#cancelled;
    if (this.#cancelled.size > CANCELS_REMEMBERED) this.#cancelled.delete(oldest as string);
    this.stopWhere((envelope) => (envelope.decision_id === decision_id ? cause : undefined));
  }

  /** Stops only what `causeOf` gives a cause for. */
  stopWhere(causeOf: (envelope: Envelope) => string | undefined): void {
    for (const run of this.running.keys()) {
      const cause = run.envelope && causeOf(run.envelope);
      if (cause) run.abort(cause);
    }
    const cause = this.#inEffect && causeOf(this.#inEffect);
    if (cause) this.#enactSafeAction(cause);
  }

  /** Silence is not a stop: many bases keep their last command. */
  watch(): void {
    if (this.desk.clock.elapsed() >= this.deadline)
      this.#halt(this.#repeats > 0 && !this.#inEffect ? 'REPEATED' : 'TIMEOUT', true);
    // A stop that nobody heard stopped nothing.
    const listeners = this.enactor.listeners?.() ?? 1;
    if (listeners > this.#listeners && !this.#inEffect) this.#enactSafeAction(this.#touched ? 'NEW_LISTENER' : 'START');
    if (listeners > 0 && !this.#touched) this.#cancelEarlierGoals();
    this.#listeners = listeners;
  }

  /** Looks for another party acting on the target. */
  lookForRivals(): void {
    const { exclusive, preflight_validation } = this.route.boundary.requirements;
    const bypassed = exclusive && preflight_validation === 'required' && (this.enactor.rivals?.() ?? 0) > 0;
    if (bypassed && !this.bypassed) this.stop('BYPASS_DETECTED', true);
    this.bypassed = bypassed;
  }

  #halt(cause: string, evenIfStopped: boolean): void {
    for (const run of this.running.keys()) if (run.envelope) run.abort(cause);
    if (this.#inEffect || evenIfStopped) this.#enactSafeAction(cause);
  }

  /** With no safe action to end them, goals outlive the adapter that sent them. Others may share the server. */
  #cancelEarlierGoals(): void {
    const wanted = this.orphaned || this.route.boundary.requirements.exclusive;
    this.#touched = true;
    this.orphaned = false;
    if (!wanted) return;
    this.enactor.cancelAll?.().catch((error) => this.desk.report('cancel_failed', messageOf(error)));
  }

  #enactSafeAction(cause: string): void {
    const { kind, action, boundary, target } = this.route;
    if (!action.safe_action) return;
    this.#repeats = cause === 'REPEATED' ? this.#repeats - 1 : this.enactor.lossy?.() ? REPEATS : 0;
    [this.deadline, this.#inEffect] = [this.#repeats > 0 ? this.desk.clock.elapsed() + REPEAT_MS : Infinity, undefined];
    const parameters = canonical(action.safe_action.value);
    const binding: Binding = {
      enforcer: boundary.adapter.identity,
      decision_id: null,
      action: kind,
      boundary: boundary.id,
      target,
      authorization_digest: null,
      parameters_digest: digest(parameters),
      policy_digest: this.desk.policyDigest(),
    };
    const success: Ending = { binding, status: 'enacted', reason: `STOP_${cause}` };
    const ending = this.#perform(JSON.parse(parameters), new Run(kind, [], action.limits), success);
    this.desk.report('safe_action', `${kind}: ${cause}`);
    if (ending) this.desk.ended(ending);
  }

  #perform(value: JsonObject, run: Run, success: Ending): Ending | undefined {
    this.#touched = true;
    const failure = (error: unknown): Ending => {
      const known =
        error instanceof EnactmentFailure && /^[A-Z][A-Z0-9_]{0,63}$/.test(error.reason) ? error : undefined;
      if (run.cause && known?.status !== 'unknown')
        return { ...success, status: 'cancelled', reason: run.cause, result: known?.result };
      this.desk.report('enactment_failed', `${run.action}: ${messageOf(error)}`);
      // A stop that failed is tried again.
      if (!run.envelope && !this.#inEffect) this.#retryStop();
      return {
        ...success,
        status: known?.status ?? 'failed',
        reason: known?.reason ?? 'ENACTOR_ERROR',
        result: known?.result,
      };
    };
    try {
      const result = this.enactor.enact(withRealNaN(value, this.route.action.allow_nan), run);
      if (!(result instanceof Promise)) return result === undefined ? success : { ...success, result };
      const settled = result
        .then((result) => ({ ...success, result }), failure)
        .then((ending) => {
          this.running.delete(run);
          this.desk.ended(ending);
        });
      this.running.set(run, settled);
      return undefined;
    } catch (error) {
      return failure(error);
    }
  }

  #retryStop(): void {
    this.deadline =
      this.desk.clock.elapsed() + Math.min(this.route.action.safe_action?.after_ms ?? 0, MOST_PATIENCE_MS);
  }
}
