import type { BoundaryMonitor } from '../boundary/monitor.js';
import type { CompiledAction } from '../policy/compile.js';
import { permitted } from '../policy/decider.js';
import type { Fault } from '../protocol/reasons.js';
import type { ActiveBundle } from './active-bundle.js';
import type { Authorizer, RuntimeState } from './authorizer.js';
import { CANCELLED, checkApprovalRequest, checkRate, overtaken, type Submission } from './decide.js';
import type { Proposal } from './ports.js';

/** A proposal that waits for an attestation of its boundary. */
interface Queued extends Submission {
  monitor: BoundaryMonitor;
}

/** An attestation under way. Its receiver passes it to `attested` once it has finished. */
export interface Attestation {
  monitor: BoundaryMonitor;
  /** The proposals that arrived before it began. Later ones need another. */
  covers: Queued[];
  finished: Promise<void>;
}

/**
 * Hands each proposal to the authorizer when its time has come. That is at once, unless it waits for a person's
 * approval or for the attestation that a `per_enactment` boundary needs. Methods give the attestations that they began.
 */
export class ProposalQueue {
  readonly #queued = new Set<Queued>();
  readonly #attesting = new Set<BoundaryMonitor>();

  constructor(
    private readonly state: RuntimeState,
    private readonly authorizer: Authorizer,
  ) {}

  /** Takes proposals that arrived together. An attestation that finishes at once serves them all. */
  take(active: ActiveBundle, proposals: Proposal[]): Attestation[] {
    const { rateLimits } = this.state;
    const attested = new Set<BoundaryMonitor>();
    const begun: Attestation[] = [];
    for (const proposal of proposals) {
      const overRate = checkRate(proposal, rateLimits);
      if (overRate) {
        rateLimits.countDropped(proposal.proposer, 'rate_limited', 1);
        this.dropped(active, proposal.proposer, [proposal.action], 'rate_limited');
        denyUnrecorded(proposal, overRate);
        continue;
      }
      rateLimits.chargeProposal(proposal.proposer);
      const attestation = this.#submit(active, { proposal }, attested);
      if (attestation) begun.push(attestation);
    }
    return begun;
  }

  /** Denies the requests for approval that have ended, and has those that are approved decided again. */
  reviewApprovals(active: ActiveBundle): Attestation[] {
    const { approvals, clock } = this.state;
    const begun: Attestation[] = [];
    for (const waiting of approvals.waiting.values()) {
      const { proposal } = waiting;
      const withdrawn = checkApprovalRequest(waiting, this.state, clock.now());
      if (withdrawn) this.#decide(active, { proposal, waiting, withdrawn });
      if (withdrawn || !waiting.granted || waiting.submitted) continue;
      // An approval is kept while its boundary is unhealthy, for example while the adapter restarts.
      if (active.boundaryOf.get(proposal.action)?.fault) continue;
      waiting.submitted = true;
      const attestation = this.#submit(active, { proposal, waiting }, new Set());
      if (attestation) begun.push(attestation);
    }
    return begun;
  }

  /** Decides what waited for this attestation, and begins the next for what came too late for it. */
  attested(active: ActiveBundle, { monitor, covers }: Attestation): Attestation[] {
    this.#attesting.delete(monitor);
    this.#decideQueued(active, covers);
    const next = this.#attest(active, monitor);
    return next ? [next] : [];
  }

  /**
   * A proposal of one of these kinds was dropped without a decision.
   * It may have been a stop, so it is taken for one.
   */
  dropped(active: ActiveBundle, proposer: string, kinds: string[], cause: string): void {
    const targets = this.#claimUndecided(active, proposer, kinds, cause).map(({ target }) => target);
    // An earlier command of a stream would otherwise start after that stop. Goals and jobs go on, as running ones do.
    for (const queued of this.#queued) {
      const action = active.policy.actions.get(queued.proposal.action);
      if (queued.proposal.proposer !== proposer || !action?.safe_action || !targets.includes(action.target)) continue;
      this.#queued.delete(queued);
      this.#decide(active, { ...queued, withdrawn: overtaken(cause) });
    }
  }

  /** Withdraws a proposal that waits for approval, or else stops the command that came of it. */
  cancel(active: ActiveBundle, proposer: string, decisionId: string): void {
    const waiting = this.state.approvals.waiting.get(decisionId);
    if (waiting?.proposer === proposer) {
      this.#decide(active, { proposal: waiting.proposal, waiting, withdrawn: CANCELLED });
    } else {
      this.state.targets.cancel(proposer, decisionId, CANCELLED);
    }
  }

  /** `attested` has the monitors that have attested since the proposal arrived, and gains any that does so here. */
  #submit(active: ActiveBundle, submission: Submission, attested: Set<BoundaryMonitor>): Attestation | undefined {
    const { proposal, waiting } = submission;
    const monitor = active.boundaryOf.get(proposal.action)?.monitor;
    if (!monitor?.perEnactment || attested.has(monitor)) {
      this.#decide(active, submission);
      return undefined;
    }
    // The wait counts towards the proposal's age.
    const sentAt = proposal.sentAt ?? this.state.clock.now();
    this.#queued.add({ proposal: { ...proposal, sentAt }, waiting, monitor });
    const attestation = this.#attest(active, monitor);
    if (!this.#attesting.has(monitor)) attested.add(monitor);
    else if (!waiting) this.#stopLowerProposers(active, proposal);
    return attestation;
  }

  /** Attests for the proposals that wait for this monitor, and decides them if the provider answers at once. */
  #attest(active: ActiveBundle, monitor: BoundaryMonitor): Attestation | undefined {
    if (this.#attesting.has(monitor)) return undefined;
    const covers = [...this.#queued].filter((queued) => queued.monitor === monitor);
    if (covers.length === 0) return undefined;
    const finished = monitor.attest();
    if (!finished) {
      this.#decideQueued(active, covers);
      return undefined;
    }
    this.#attesting.add(monitor);
    return { monitor, covers, finished };
  }

  #decideQueued(active: ActiveBundle, covered: Queued[]): void {
    for (const queued of covered) {
      const stillQueued = this.#queued.delete(queued);
      if (stillQueued) this.#decide(active, queued);
    }
  }

  #decide(active: ActiveBundle, submission: Submission): void {
    const { approvals } = this.state;
    const { waiting } = submission;
    if (waiting) {
      // It may have been denied already, while it waited for its attestation.
      if (!approvals.waiting.has(waiting.decision_id)) return;
      approvals.remove(waiting.decision_id);
    }
    this.authorizer.decideAndAct(active, submission);
  }

  /** A proposer of lower priority must not drive on while this proposal waits for its attestation. */
  #stopLowerProposers(active: ActiveBundle, { proposer, action: kind }: Proposal): void {
    const action = active.policy.actions.get(kind);
    if (action && this.state.targets.runningBelow(action, proposer).length > 0) {
      this.#claimUndecided(active, proposer, [kind], 'attesting');
    }
  }

  /**
   * A proposal without a decision claims control as any does, and stops what it displaces.
   * Returns those of `kinds` that the policy has.
   */
  #claimUndecided({ policy }: ActiveBundle, proposer: string, kinds: string[], cause: string): CompiledAction[] {
    const { recorder, targets } = this.state;
    const known = kinds.flatMap((kind) => policy.actions.get(kind) ?? []);
    const actions = known.filter((action) => permitted(policy, action, proposer));
    const claimed = actions.map(({ kind }) => kind);
    if (claimed.length > 0) recorder.noteClaim(proposer, claimed);
    const fault = { reason: `proposal: ${cause}`, detail: `from ${proposer}` };
    for (const action of actions) targets.notAuthorized(action, proposer, fault);
    return actions;
  }
}

/** Tells the proposer of a denial that gets no record of its own. */
export function denyUnrecorded({ proposer, action, onDecision, onOutcome }: Proposal, { reason }: Fault): void {
  onDecision?.({ decision_id: '', proposer, action, verdict: 'deny', reason, rule: '' });
  onOutcome?.({ decision_id: '', status: 'denied', reason });
}
