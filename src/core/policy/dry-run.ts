import type { CompiledAction, Policy } from './compile.js';
import { Decider, staleness } from './decider.js';
import { deny, type Ruling } from './evaluate.js';
import type { Readings } from './readings.js';
import { type Basis, mayRevise, reviewAction } from './review.js';

export interface DryProposal {
  proposer: string;
  action: string;
  value: unknown;
  /** The time of the decision. */
  at: number;
  /** When it was made, if that was before `at`. */
  sentAt?: number;
  /** The time on the clock that times who is in control, if that is not `at`. */
  elapsed?: number;
  /** The digest of the action that a person approved, if this is the decision that follows. */
  approved?: string;
}

/** Decides proposals one after another as the runtime does, but with no clock, log or adapter. */
export class DryRun {
  readonly decider = new Decider();
  /** By target, the latest command of an action that has a safe action. Other actions count as done at once. */
  readonly #streams = new Map<string, Basis>();

  constructor(readonly policy: Policy) {}

  decide(proposal: DryProposal, readings: Readings): Ruling {
    const { policy, decider } = this;
    const { proposer, value, at, sentAt, elapsed = at, approved } = proposal;
    const action = policy.actions.get(proposal.action);
    if (!action) return deny('execution-boundary: missing');

    const stale = staleness(policy, action, at, sentAt);
    const input = { action, proposer, value, at, readings, previous: decider.previous(action, at) };
    const ruling = stale ? deny(stale.reason, stale.detail) : decider.decide(policy, input, elapsed, approved);
    const { verdict, grant, guards, proposed } = ruling;
    const afterApproval = approved !== undefined;
    if (!grant || verdict === 'require_approval') {
      if (!afterApproval) decider.notAuthorized(policy, action, proposer, elapsed);
    } else if (action.safe_action) {
      const basis = { policy, input: { ...input, value: proposed }, grant, guards, approved: afterApproval };
      this.#streams.set(action.target, basis);
    }
    return ruling;
  }

  /**
   * Judges each command that is still in effect again.
   * If that stops or slows it, the next decision starts from there.
   */
  review(at: number, readingsFor: (action: CompiledAction) => Readings): void {
    for (const [target, basis] of this.#streams) {
      const { action } = basis.input;
      if (this.decider.previous(action, at)?.stopped !== false) continue;
      const leftMs = basis.input.at + (action.safe_action?.after_ms ?? 0) - at;
      const found = reviewAction(this.policy, basis, readingsFor(action));
      if (found.result === 'stands') {
        this.#streams.set(target, found.basis);
      } else if (found.result === 'changed' && mayRevise(basis, leftMs)) {
        this.#streams.set(target, found.basis);
        this.decider.revised(action.kind, found.basis.grant.value);
      } else {
        this.decider.stop(action.kind);
      }
    }
  }
}
