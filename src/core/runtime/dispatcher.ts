import type { BoundaryMonitor } from '../boundary/monitor.js';
import { priorityOf } from '../policy/control.js';
import { permitted } from '../policy/decider.js';
import type { Fault } from '../protocol/reasons.js';
import type { Revocations } from '../protocol/revocations.js';
import type { Regime } from './active-bundle.js';
import type { Admission } from './admission.js';
import { type Approvals, lapseOf, type Waiting } from './approvals.js';
import type { Journal } from './journal.js';
import { PerEnactment } from './per-enactment.js';
import type { Pipeline } from './pipeline.js';
import type { Proposal } from './ports.js';
import type { InEffect, Stops } from './stops.js';

export interface DispatchContext {
  journal: Journal;
  admission: Admission;
  approvals: Approvals;
  revocations: Revocations;
  stops: Stops;
  pipeline: Pipeline;
  live(): Regime;
  /** Runs and commits work that was held up. */
  turn(work: () => void): void;
}

interface Queued {
  proposal: Proposal;
  waiting?: Waiting;
}

/** Brings each proposal to the pipeline when its time has come: within its rate, once approved, once attested. */
export class Dispatcher {
  readonly #perEnactment: PerEnactment;
  /** What waits for an attestation. */
  readonly #queued = new Set<Queued>();

  constructor(private readonly context: DispatchContext) {
    this.#perEnactment = new PerEnactment(context.turn);
  }

  /** One attestation serves all the proposals that arrived together. */
  take(proposals: Proposal[]): void {
    const attested = new Set<BoundaryMonitor>();
    for (const proposal of proposals) {
      if (this.context.admission.admit(proposal.proposer)) this.#attestAndDecide(proposal, attested);
      else {
        this.shed(proposal.proposer, [proposal.action], 'rate_limited');
        refuseOutright(proposal, 'proposal: rate_limited');
      }
    }
  }

  /** A proposal of one of these kinds was not decided. It may have been a stop. */
  shed(proposer: string, kinds: string[], cause: string): void {
    const targets = this.#claim(proposer, kinds, cause);
    const { actions } = this.context.live().policy;
    const fault = { reason: 'proposal: cancelled', detail: `a later proposal was dropped (${cause})` };
    // An earlier command would otherwise start after the stop. Goals and jobs go on, as those that are running do.
    for (const queued of this.#queued) {
      const action = actions.get(queued.proposal.action);
      if (queued.proposal.proposer !== proposer || !action?.safe_action || !targets.includes(action.target)) continue;
      this.#queued.delete(queued);
      this.#decide(queued.proposal, queued.waiting, fault);
    }
  }

  cancel(proposer: string, decisionId: string): void {
    const waiting = this.context.approvals.waiting.get(decisionId);
    if (waiting?.proposer === proposer) this.#conclude(waiting, 'proposal: cancelled');
    else this.context.stops.cancel(proposer, decisionId);
  }

  reviewApprovals(): void {
    const { approvals, live } = this.context;
    for (const waiting of approvals.waiting.values()) {
      const lapse = this.#lapseOf(waiting);
      if (lapse) this.#conclude(waiting, lapse);
      else if (waiting.granted && !waiting.deciding && !live().watchOf.get(waiting.request.action)?.fault) {
        // An approval outlasts an adapter that is away. Policy is then asked again, because the world has moved on.
        waiting.deciding = true;
        this.#attestAndDecide(waiting.proposal, new Set(), waiting);
      }
    }
  }

  /** Claims control for a proposal that has no decision, and stops what it displaces. Gives the targets. */
  #claim(proposer: string, kinds: string[], cause: string): string[] {
    const { journal, stops, live } = this.context;
    const { policy } = live();
    const known = kinds.flatMap((kind) => policy.actions.get(kind) ?? []);
    const actions = known.filter((action) => permitted(policy, action, proposer));
    const claimed = actions.map(({ kind }) => kind);
    if (claimed.length > 0) journal.noteClaim(proposer, claimed);
    const fault = { reason: `proposal: ${cause}`, detail: `from ${proposer}` };
    for (const action of actions) stops.refused(action, proposer, fault);
    return actions.map(({ target }) => target);
  }

  /** Decides now, or after the attestation that a `per_enactment` boundary needs. */
  #attestAndDecide(proposal: Proposal, attested: Set<BoundaryMonitor>, waiting?: Waiting): void {
    const { journal, live } = this.context;
    const monitor = live().watchOf.get(proposal.action)?.monitor;
    if (!monitor?.perEnactment || attested.has(monitor)) {
      this.#decide(proposal, waiting);
      return;
    }
    const timed = { ...proposal, sentAt: proposal.sentAt ?? journal.clock.now() };
    const queued = { proposal: timed, waiting };
    this.#queued.add(queued);
    const decide = () => {
      if (this.#queued.delete(queued)) this.#decide(timed, waiting);
    };
    if (this.#perEnactment.after(monitor, decide)) attested.add(monitor);
    else if (!waiting) this.#stopLower(proposal);
  }

  #decide(proposal: Proposal, waiting?: Waiting, fault?: Fault): void {
    const { approvals, admission, pipeline, live } = this.context;
    // While it waited for its attestation, it may have been cancelled or revoked, or have expired.
    if (waiting && !approvals.waiting.has(waiting.decision_id)) return;
    const lapse = waiting && this.#lapseOf(waiting);
    if (lapse) {
      this.#conclude(waiting, lapse);
      return;
    }
    if (waiting) approvals.remove(waiting.decision_id);
    admission.metered(proposal.proposer, () => pipeline.decide(live(), proposal, waiting, fault));
  }

  /** A lower proposer does not drive on while a higher one's proposal waits for its attestation. */
  #stopLower({ proposer, action }: Proposal): void {
    const { policy } = this.context.live();
    const target = policy.actions.get(action)?.target;
    const lower = ({ envelope }: InEffect) =>
      envelope.target === target && priorityOf(policy, envelope.agent_id) < priorityOf(policy, proposer);
    if (this.context.stops.running().some(lower)) this.#claim(proposer, [action], 'attesting');
  }

  #lapseOf(waiting: Waiting): string | undefined {
    return lapseOf(waiting, this.context.revocations, this.context.journal.clock.now());
  }

  #conclude(waiting: Waiting, reason: string): void {
    const { approvals, pipeline, live } = this.context;
    approvals.remove(waiting.decision_id);
    pipeline.decide(live(), waiting.proposal, waiting, { reason, detail: '' });
  }
}

/** Denies without a record of its own, so that a flood cannot fill the log. */
export function refuseOutright({ proposer, action, onDecision, onOutcome }: Proposal, reason: string): void {
  onDecision?.({ decision_id: '', proposer, action, verdict: 'deny', reason, rule: '' });
  onOutcome?.({ decision_id: '', status: 'denied', reason });
}
