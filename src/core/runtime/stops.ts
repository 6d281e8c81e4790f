import type { CompiledAction } from '../policy/compile.js';
import { priorityOf } from '../policy/control.js';
import { type Decider, permitted } from '../policy/decider.js';
import type { Basis } from '../policy/review.js';
import { SILENCE_MS } from '../protocol/control.js';
import type { Envelope } from '../protocol/envelope.js';
import type { Fault } from '../protocol/reasons.js';
import type { Regime } from './active-bundle.js';
import type { Journal } from './journal.js';
import type { Outcome } from './ports.js';

/** An authorization that the target may still be carrying out. */
export interface InEffect {
  envelope: Envelope;
  basis: Basis;
  /** On the elapsed clock, when its proposal was authorized. A revision does not move it. */
  since: number;
  revised?: boolean;
  /** Set once it has been told to stop. */
  cause?: string;
}

export interface StopContext {
  journal: Journal;
  decider: Decider;
  live(): Regime;
}

/** Knows what is in effect, and calls for its stop. A stop leaves at once, ahead of its record. */
export class Stops {
  /** A stream's latest command by its target; anything else by its decision, until its receipt comes. */
  readonly #inEffect = new Map<string, InEffect>();
  /** The latest stop of each action kind. A link may lose it, so it is repeated for a while. */
  readonly #latest = new Map<string, { sequence: number; cause: string; until: number }>();

  constructor(private readonly context: StopContext) {}

  /** What is in effect and has not been told to stop. */
  running(): InEffect[] {
    return [...this.#inEffect.values()].filter(({ cause }) => !cause);
  }

  issued(item: InEffect): void {
    const { action, proposer } = item.basis.question;
    // A stream's command takes the place of the last one with no stop between them.
    if (action.safe_action) this.#inEffect.delete(action.target);
    this.#preempt(action, proposer);
    this.#inEffect.set(keyOf(item), item);
  }

  /** The adapter's watchdog has ended it. */
  lapsed(item: InEffect): void {
    this.#inEffect.delete(keyOf(item));
  }

  /** A stream's command that did not get through leaves the one before it running. */
  settled({ decision_id, status, reason }: Outcome, target: string): void {
    this.#inEffect.delete(decision_id);
    if (status === 'enacted') return;
    const item = this.#inEffect.get(target);
    // A refusal counts even once a newer command is on its way, or a slow adapter could refuse each in turn.
    const refused = status === 'refused' && reason !== 'SUPERSEDED';
    if (item && (refused || item.envelope.decision_id === decision_id))
      this.end(item, 'NOT_ENACTED', { reason: `receipt: ${status}`, detail: reason });
  }

  /** The proposer whose goal or job is running on this target, and who outranks this one. */
  runningAbove({ target }: CompiledAction, proposer: string): string | undefined {
    const { policy } = this.context.live();
    for (const { basis, cause } of this.#inEffect.values()) {
      const { action, proposer: owner } = basis.question;
      if (cause || action.safe_action || action.target !== target) continue;
      if (priorityOf(policy, owner) > priorityOf(policy, proposer)) return owner;
    }
    return undefined;
  }

  /** A proposal was not authorized. `fault` is given where that has no decision record to tell of the stop. */
  refused(action: CompiledAction, proposer: string, fault?: Fault): void {
    const { decider, journal, live } = this.context;
    const { policy } = live();
    if (!permitted(policy, action, proposer)) return;
    for (const kind of decider.refused(policy, action, proposer, journal.clock.elapsed())) {
      if (!fault) this.#inEffect.delete(action.target);
      this.halt(kind, 'DENIED', fault ?? { reason: '', detail: '' });
    }
    this.#preempt(action, proposer);
  }

  /** Stops everything of one action kind, and whatever other stream shares its target. */
  halt(kind: string, cause: string, fault: Fault): void {
    const { actions } = this.context.live().policy;
    const { target, safe_action } = actions.get(kind) ?? {};
    const streams = [...actions.values()].filter(
      (other) => safe_action && other.safe_action && other.target === target,
    );
    for (const each of new Set([kind, ...streams.map((stream) => stream.kind)])) {
      this.#direct(each, null, cause);
      this.context.decider.stop(each);
      const running = this.running().filter(({ envelope }) => envelope.action === each);
      for (const item of running) {
        item.cause = cause;
        if (item.basis.question.action.safe_action) this.lapsed(item);
      }
      if (running.length > 0) this.#record(each, null, fault);
    }
  }

  haltAll(cause: string, fault: Fault): void {
    for (const kind of this.context.live().policy.actions.keys()) this.halt(kind, cause, fault);
  }

  cancel(proposer: string, decisionId: string): void {
    for (const item of this.running()) {
      const { agent_id, decision_id, request_id } = item.envelope;
      if (agent_id !== proposer || (decision_id !== decisionId && request_id !== decisionId)) continue;
      this.end(item, 'CANCELLED', { reason: 'proposal: cancelled', detail: '' });
    }
  }

  /** Stops one thing that is in effect. */
  end(item: InEffect, cause: string, fault: Fault): void {
    const { action, decision_id } = item.envelope;
    if (item.basis.question.action.safe_action) this.halt(action, cause, fault);
    else if (!item.cause) {
      item.cause = cause;
      this.#direct(action, decision_id, cause);
      this.#record(action, decision_id, fault);
    }
  }

  /** The adapter is still enacting this, so a stop that was sent for it is sent again. */
  stillRunning(decisionId: string): void {
    const item = this.#inEffect.get(decisionId);
    if (item?.cause) this.#direct(item.envelope.action, decisionId, item.cause);
  }

  /** Sends an adapter its latest stops again. Each keeps its number, so it leaves a later command alone. */
  repeat(adapter: string): void {
    const { watchOf, signer } = this.context.live();
    for (const [action, { sequence, cause, until }] of this.#latest) {
      const peer = watchOf.get(action)?.peer;
      if (this.context.journal.clock.elapsed() > until) this.#latest.delete(action);
      else if (peer?.id === adapter) peer.direct({ type: 'stop', sequence, action, decision_id: null, cause }, signer);
    }
  }

  /** Ends what lower proposers have running on a target. */
  #preempt({ target }: CompiledAction, proposer: string): void {
    const { policy } = this.context.live();
    for (const item of this.#inEffect.values()) {
      const { action, proposer: owner } = item.basis.question;
      if (action.target !== target || priorityOf(policy, owner) >= priorityOf(policy, proposer)) continue;
      this.end(item, 'OUTRANKED', { reason: 'policy: outranked', detail: `${proposer} is in control` });
    }
  }

  #record(action: string, decision_id: string | null, { reason, detail }: Fault): void {
    const { journal } = this.context;
    journal.record({ type: 'stop', at: journal.clock.now(), action, decision_id, reason, detail });
  }

  #direct(action: string, decision_id: string | null, cause: string): void {
    const { watchOf, signer } = this.context.live();
    const peer = watchOf.get(action)?.peer;
    if (!peer) return;
    const sequence = peer.nextSequence();
    // By then the adapter has had it, or has stopped for the runtime's silence.
    const until = this.context.journal.clock.elapsed() + 2 * SILENCE_MS;
    if (decision_id === null) this.#latest.set(action, { sequence, cause, until });
    peer.direct({ type: 'stop', sequence, action, decision_id, cause }, signer);
  }
}

function keyOf({ envelope, basis }: InEffect): string {
  return basis.question.action.safe_action ? envelope.target : envelope.decision_id;
}
