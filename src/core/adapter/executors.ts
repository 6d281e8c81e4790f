import type { JsonObject } from '../protocol/canonical.js';
import type { Envelope } from '../protocol/envelope.js';
import type { Binding } from '../protocol/receipt.js';
import { ActionExecutor, type StopCause } from './action-executor.js';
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

  constructor(
    private readonly parts: AdapterParts,
    private readonly outbox: Outbox,
  ) {}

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

  stopWhere(causeOf: StopCause): void {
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

  /** Stops each target that is listening, even one at rest. Returns whether no target is left that needs a stop. */
  stopReachable(cause: string): boolean {
    let stoppedAll = true;
    for (const executor of this.#executors.values()) {
      if (!executor.config.action.safe_action) {
        executor.stop(cause);
        executor.stopNewListeners();
      } else if (executor.subscriptionCount > 0) executor.stop(cause, { evenAtRest: true });
      else stoppedAll = false;
      if (executor.owesCancel) stoppedAll = false;
    }
    return stoppedAll;
  }

  reportAlive(): void {
    this.parts.alive?.(Math.min(...this.all().map(({ watchdogTimeoutMs }) => watchdogTimeoutMs)));
  }
}
