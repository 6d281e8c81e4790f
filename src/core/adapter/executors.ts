import type { JsonObject } from '../protocol/canonical.js';
import type { Envelope } from '../protocol/envelope.js';
import type { Binding } from '../protocol/receipt.js';
import { ActionExecutor, type CauseOf } from './action-executor.js';
import type { Enactor } from './enactor.js';
import type { Outbox } from './outbox.js';
import type { AdapterParts } from './parts.js';
import type { PreparedBundle } from './prepare.js';

/** An authorization that has been verified and recorded as used. */
export interface Command {
  envelope: Envelope;
  value: JsonObject;
  executor: ActionExecutor;
  binding: Binding;
  /** Its row in the ledger. */
  entry: number;
}

/** Owns what is in effect on an adapter's targets, with one executor for each action kind. */
export class Executors {
  readonly #executors = new Map<string, ActionExecutor>();
  /** The action kinds that the ledger lists as owing a cancel. */
  #storedCancels: string[];

  constructor(
    private readonly parts: AdapterParts,
    private readonly outbox: Outbox,
  ) {
    this.#storedCancels = parts.ledger.database.get('owed_cancels') ?? [];
  }

  get(kind: string): ActionExecutor | undefined {
    return this.#executors.get(kind);
  }

  all(): ActionExecutor[] {
    return [...this.#executors.values()];
  }

  /** The ids of the decisions whose enactment has not ended. */
  runningDecisions(): string[] {
    const ids: string[] = [];
    for (const { running } of this.#executors.values()) {
      for (const { envelope } of running.keys()) if (envelope) ids.push(envelope.decision_id);
    }
    return ids;
  }

  /** An executor carries on under a new bundle if it has the same enactor, and still has or lacks a safe action. */
  configure({ actions, enactors }: PreparedBundle): void {
    for (const [kind, executor] of this.#executors) {
      const config = actions.get(kind);
      const stopsAlike = Boolean(config?.action.safe_action) === Boolean(executor.config.action.safe_action);
      if (config && stopsAlike && enactors.get(kind) === executor.enactor) {
        executor.config = config;
      } else {
        executor.stop('BUNDLE_CHANGED');
        executor.retired = true;
        this.#executors.delete(kind);
      }
    }
    for (const [kind, config] of actions) {
      if (this.#executors.has(kind)) continue;
      this.#executors.set(kind, new ActionExecutor(config, enactors.get(kind) as Enactor, this.parts, this.outbox));
    }
  }

  enact({ envelope, value, executor, binding, entry }: Command): void {
    const { action, target } = executor.config;
    if (!action.safe_action) {
      executor.enact(envelope, value, binding, entry);
      if (executor.running.size > 0) this.reportAlive();
      return;
    }
    const wasAtRest = executor.inEffect === undefined;
    executor.armWatchdog(envelope, action.safe_action.after_ms);
    // The supervisor must know before the target moves, in case the enactor freezes the process.
    if (wasAtRest) this.reportAlive();
    executor.enact(envelope, value, binding, entry);
    // A target follows one command at a time, whichever action kind it came as.
    for (const other of this.#executors.values()) {
      const sharesTarget = other !== executor && other.config.target === target;
      if (sharesTarget && other.config.action.safe_action) other.yieldTo(envelope);
    }
  }

  stop(cause: string, options?: { evenAtRest: boolean }): void {
    for (const executor of this.#executors.values()) executor.stop(cause, options);
  }

  stopWhere(causeOf: CauseOf): void {
    for (const executor of this.#executors.values()) executor.stopWhere(causeOf);
  }

  /** Runs the watchdogs. Returns the milliseconds until one of them could next be due. */
  watch(): number {
    let nextMs = Infinity;
    for (const executor of this.#executors.values()) {
      executor.runWatchdog();
      executor.stopNewListeners();
      const untilDeadline = executor.deadline - this.parts.clock.elapsed();
      nextMs = Math.min(nextMs, untilDeadline, executor.config.action.safe_action?.after_ms ?? Infinity);
    }
    return nextMs;
  }

  /**
   * Stops every target. One that is at rest gets its safe action too, if it is listening.
   * Returns whether no target is left that has yet to hear its stop.
   */
  stopReachable(cause: string): boolean {
    let stoppedAll = true;
    for (const executor of this.#executors.values()) {
      const isListening = executor.subscriptionCount > 0;
      const hasSafeAction = executor.config.action.safe_action !== undefined;
      executor.stop(cause, { evenAtRest: isListening });
      if (!hasSafeAction) executor.stopNewListeners();
      if (executor.owesCancel || (hasSafeAction && !isListening)) stoppedAll = false;
    }
    return stoppedAll;
  }

  /** Takes note of the enactments that a crash cut short, in the last run or before. */
  recover(interruptedKinds: string[]): void {
    const owed = [...interruptedKinds, ...this.#storedCancels];
    for (const [kind, executor] of this.#executors) {
      executor.interrupted = interruptedKinds.includes(kind);
      executor.mayHaveOldGoal = owed.includes(kind);
    }
    this.storeOwedCancels();
  }

  /** A goal whose server has not been found is still cancelled after another restart. */
  storeOwedCancels(): void {
    const owing = this.all().filter(({ owesCancel }) => owesCancel);
    const kinds = owing.map(({ config }) => config.kind);
    if (kinds.join() === this.#storedCancels.join()) return;
    this.parts.ledger.database.set('owed_cancels', kinds);
    this.#storedCancels = kinds;
  }

  reportAlive(): void {
    this.parts.alive?.(Math.min(...this.all().map(({ watchdogTimeoutMs }) => watchdogTimeoutMs)));
  }
}
