import type { Decision, Outcome } from '../../core/runtime/ports.js';
import { BodyReader } from './body.js';
import type { IntakeQueue } from './intake-queue.js';
import type { IntakeResult } from './messages.js';

const WAIT_MS = 30_000;
const MAX_ENDED = 1024;
const MAX_ENDED_BYTES = 8 << 20;
export const RATE_LIMITED = 'proposal: rate_limited';

/** Shared by all sessions, so that a late result for a closed session fits no proposal of its successor. */
let lastProposalId = 0;

/** What has become of one proposal so far. */
export interface TrackedProposal {
  decision?: Decision;
  outcome?: Outcome;
  /** An approval brings a second decision, and either id finds the proposal. */
  decisionIds: string[];
  /** The decision and the outcome as an answer's body. It is made once, however many ask. */
  json: Buffer;
}

/** Submits one proposer's proposals, and remembers the recent ones for that proposer alone. */
export class ProposerSession {
  /** How many of its requests are being read or are waiting. */
  openRequests = 0;
  closed = false;
  readonly bodies = new BodyReader();
  readonly #awaitingOutcome = new Map<number, TrackedProposal>();
  readonly #byDecisionId = new Map<string, TrackedProposal>();
  /** The proposals that have an outcome, oldest first. Only those are ever forgotten. */
  readonly #ended: TrackedProposal[] = [];
  #endedBytes = 0;
  /** For each waiting request, the function that ends its wait if it can, and the proposal that it waits for. */
  readonly #waiters = new Map<() => void, TrackedProposal>();

  /** `onWithinRate` is called for each decision on a proposal that was within the proposer's rate. */
  constructor(
    readonly queue: IntakeQueue,
    private readonly onWithinRate: () => void,
  ) {}

  propose(action: string, json: string, sentAt: number): TrackedProposal {
    const proposal: TrackedProposal = { decisionIds: [], json: jsonOf({}) };
    lastProposalId++;
    this.#awaitingOutcome.set(lastProposalId, proposal);
    this.queue.add({ type: 'propose', proposalId: lastProposalId, action, json, sentAt });
    return proposal;
  }

  find(decisionId: string): TrackedProposal | undefined {
    return this.#byDecisionId.get(decisionId);
  }

  cancel(decisionId: string): Promise<void> {
    return this.queue.add({ type: 'cancel', decisionId });
  }

  /** Tells the runtime of a proposal that never reached it. Without an action, it may have been for any. */
  dropped(cause: string, action?: string): Promise<void> {
    return this.queue.add({ type: 'dropped', cause, count: 1, action });
  }

  receive(result: IntakeResult): void {
    if (result.type === 'batch_done') {
      this.queue.batchDone();
      return;
    }
    const proposal = this.#awaitingOutcome.get(result.proposalId);
    if (!proposal) return;
    if (result.type === 'decision') {
      this.#recordDecision(proposal, result.decision);
    } else {
      this.#awaitingOutcome.delete(result.proposalId);
      this.#recordOutcome(proposal, result.outcome);
    }
    for (const [check, awaited] of this.#waiters) if (awaited === proposal) check();
  }

  /** Waits until the proposal has an outcome or `enough` holds, but not past `WAIT_MS` or the client's hanging up. */
  wait(proposal: TrackedProposal, enough: () => boolean, hungUp: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const finish = (): void => {
        clearTimeout(timer);
        this.#waiters.delete(check);
        resolve();
      };
      const check = (): void => {
        if (this.closed || hungUp.aborted || proposal.outcome || enough()) finish();
      };
      const timer = setTimeout(finish, WAIT_MS);
      hungUp.addEventListener('abort', finish);
      this.#waiters.set(check, proposal);
      check();
    });
  }

  close(): void {
    this.closed = true;
    this.queue.flush();
    for (const check of this.#waiters.keys()) check();
  }

  #recordDecision(proposal: TrackedProposal, decision: Decision): void {
    if (decision.reason === RATE_LIMITED) this.queue.overRate();
    else this.onWithinRate();
    proposal.decision = decision;
    proposal.json = jsonOf(proposal);
    if (!decision.decision_id) return;
    proposal.decisionIds.push(decision.decision_id);
    this.#byDecisionId.set(decision.decision_id, proposal);
  }

  #recordOutcome(proposal: TrackedProposal, outcome: Outcome): void {
    proposal.outcome = outcome;
    proposal.json = jsonOf(proposal);
    if (!outcome.decision_id) return;
    this.#ended.push(proposal);
    this.#endedBytes += proposal.json.length;
    while (this.#ended.length > MAX_ENDED || this.#endedBytes > MAX_ENDED_BYTES) {
      const oldest = this.#ended.shift() as TrackedProposal;
      this.#endedBytes -= oldest.json.length;
      for (const id of oldest.decisionIds) this.#byDecisionId.delete(id);
    }
  }
}

function jsonOf({ decision, outcome }: Pick<TrackedProposal, 'decision' | 'outcome'>): Buffer {
  return Buffer.from(`${JSON.stringify({ decision: decision ?? null, outcome: outcome ?? null })}\n`);
}
