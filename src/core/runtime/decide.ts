// The decision: every check that stands between a proposal and its authorization.
// A check only reads, and gives a fault or nothing. authorizer.ts records the result and acts on it.
import type { CompiledAction } from '../policy/compile.js';
import { outrankedBy } from '../policy/control.js';
import { staleness } from '../policy/decider.js';
import { deny, type GrantedAction, type PolicyInput, type Ruling } from '../policy/evaluate.js';
import { validAt } from '../protocol/keyring.js';
import { boundaryFault, type Fault } from '../protocol/reasons.js';
import type { Revocations } from '../protocol/revocations.js';
import type { ActiveBundle } from './active-bundle.js';
import type { Approvals, WaitingProposal } from './approvals.js';
import type { BoundaryHealth } from './boundary-health.js';
import type { Proposal } from './ports.js';
import type { RateLimits } from './rate-limits.js';
import type { States } from './states.js';
import type { Targets } from './targets.js';

/** A proposal whose time to be decided has come. */
export interface Submission {
  proposal: Proposal;
  /** The request for approval that this decision concludes. */
  waiting?: WaitingProposal;
  /** Why it ended while it waited: `CANCELLED`, `overtaken`, or what `checkApprovalRequest` found. */
  withdrawn?: Fault;
}

export interface DecisionInput extends Submission {
  active: ActiveBundle;
  /** The moment of the decision, on the wall clock and on the steady clock. */
  at: number;
  elapsed: number;
}

/** All that the checks can see of the runtime. None of it records, stops or sends. */
export interface DecisionFacts {
  approvals: Pick<Approvals, 'hasRoom'>;
  revocations: Pick<Revocations, 'voids' | 'floor' | 'decisions'>;
  states: Pick<States, 'read'>;
  targets: Pick<Targets, 'paused' | 'goalOwnerAbove' | 'previous' | 'askPolicy'>;
}

export interface DeniedResult {
  ruling: Ruling;
  /** What policy was asked. It is absent unless policy made the ruling. */
  policyInput?: PolicyInput;
  grant?: undefined;
}

/** The action in `grant` is authorized: at once, or after an approval if the ruling requires one. */
export interface GrantedResult {
  ruling: Ruling;
  policyInput: PolicyInput;
  grant: GrantedAction;
  boundary: BoundaryHealth;
}

export function decide(input: DecisionInput, facts: DecisionFacts): DeniedResult | GrantedResult {
  const { active, proposal, waiting, withdrawn, at } = input;
  const action = active.policy.actions.get(proposal.action);
  const boundary = active.boundaryOf.get(proposal.action);

  const ended = withdrawn ?? checkApprovalRequest(waiting, facts, at);
  if (ended) return denied(ended);
  if (!action || !boundary) return denied(boundaryFault('missing', 'no boundary protects this action kind'));

  const fault =
    checkBoundary(boundary) ??
    checkNotCancelled(input) ??
    checkAge(input, action) ??
    checkSigningKey(input) ??
    checkNotRevoked(input, facts) ??
    checkNotPaused(facts) ??
    checkNoHigherGoal(input, action, facts);
  if (fault) return denied(fault);

  const { ruling, policyInput } = checkPolicy(input, action, facts);
  if (!ruling.grant) return { ruling, policyInput };

  const full = checkRoomForApproval(input, ruling, facts);
  if (full) return { ruling: { ...deny(full.reason), proposed: ruling.proposed } };

  return { ruling, policyInput, grant: ruling.grant, boundary };
}

/**
 * A revision replaces a running command with a ruling that policy has already made. It needs only these checks,
 * since a pause, a cancellation or a higher proposer would have stopped the command.
 */
export function checkRevision(input: DecisionInput, boundary: BoundaryHealth, facts: DecisionFacts): Fault | undefined {
  return checkBoundary(boundary) ?? checkSigningKey(input) ?? checkNotRevoked(input, facts);
}

// Before a decision. These denials get no record of their own, so that a flood cannot fill the log.

/** No bundle is active yet, or the runtime has closed or failed. */
export const NOT_RUNNING: Fault = { reason: 'runtime: not_running', detail: '' };

export function checkRate({ proposer }: Proposal, rateLimits: Pick<RateLimits, 'hasRoom'>): Fault | undefined {
  return rateLimits.hasRoom(proposer) ? undefined : { reason: 'proposal: rate_limited', detail: '' };
}

// While a proposal waits for an approval or an attestation.

export const CANCELLED: Fault = { reason: 'proposal: cancelled', detail: '' };

/** A later proposal of the same proposer was dropped unread, and it may have been a stop. */
export function overtaken(cause: string): Fault {
  return { reason: CANCELLED.reason, detail: `a later proposal was dropped (${cause})` };
}

export function checkApprovalRequest(
  waiting: WaitingProposal | undefined,
  { revocations }: Pick<DecisionFacts, 'revocations'>,
  now: number,
): Fault | undefined {
  if (!waiting) return undefined;
  if (waiting.at <= revocations.floor || revocations.decisions.has(waiting.decision_id)) {
    return { reason: 'approval: revoked', detail: '' };
  }
  const expires = Math.min(waiting.expires, waiting.granted?.approval.exp ?? Infinity);
  // A request that was made while the clock was ahead would otherwise outlast its timeout and every revocation floor.
  if (now < waiting.at || now >= expires) return { reason: 'approval: expired', detail: '' };
  return undefined;
}

// At the decision, in the order in which they run.

/**
 * This comes before policy, so that no verdict can go around it (invariant "Boundary first").
 * `BoundaryHealth.update`, which runs just before each decision, lists what makes a boundary unhealthy.
 */
function checkBoundary(boundary: BoundaryHealth): Fault | undefined {
  return boundary.fault;
}

function checkNotCancelled({ proposal }: DecisionInput): Fault | undefined {
  return proposal.signal?.aborted ? CANCELLED : undefined;
}

/** Gives `proposal: stale`. */
function checkAge({ active, proposal, at }: DecisionInput, action: CompiledAction): Fault | undefined {
  return staleness(active.policy, action, at, proposal.sentAt);
}

function checkSigningKey({ active, at }: DecisionInput): Fault | undefined {
  if (validAt(active.signer.window(), at)) return undefined;
  return { reason: 'revocation: key_not_valid', detail: 'rotate the runtime key' };
}

/**
 * Asks whether the envelope would be void as soon as it was signed: by its key, its request or the
 * revocation floor.
 */
function checkNotRevoked({ active, waiting, at }: DecisionInput, { revocations }: DecisionFacts): Fault | undefined {
  const id = waiting?.decision_id ?? '';
  const planned = { kid: active.signer.kid, decision_id: id, request_id: id, iat: at };
  const code = revocations.voids(planned, active.bundle.manifest.runtime.max_skew_ms);
  return code && revocationFault(code);
}

export function revocationFault(code: string): Fault {
  return { reason: `revocation: ${code.toLowerCase()}`, detail: '' };
}

function checkNotPaused({ targets }: DecisionFacts): Fault | undefined {
  return targets.paused ? { reason: 'operator: paused', detail: '' } : undefined;
}

/** Gives `policy: outranked` while a proposer of higher priority has a goal or a job running on the target. */
function checkNoHigherGoal(
  input: DecisionInput,
  action: CompiledAction,
  { targets }: DecisionFacts,
): Fault | undefined {
  const owner = targets.goalOwnerAbove(action, input.proposal.proposer);
  return owner === undefined ? undefined : outrankedBy(owner);
}

/**
 * These checks are in `Decider.ask`, because `policy test` and `policy replay` run them too. It denies with:
 * - `proposal: not_permitted`, if the manifest does not give the proposer this action;
 * - `policy: outranked`, if a proposer of higher priority is in control of the target;
 * - a `schema:`, `state:` or `policy:` reason, or `proposal: oversized`, if the rules do not grant the value;
 * - `approval: changed`, if the rules no longer give the action that a person approved.
 */
function checkPolicy(
  { proposal: { proposer, value }, waiting, at, elapsed }: DecisionInput,
  action: CompiledAction,
  { states, targets }: DecisionFacts,
): { ruling: Ruling; policyInput: PolicyInput } {
  const readings = states.read(action.reads);
  const policyInput = { action, proposer, value, at, readings, previous: targets.previous(action, at) };
  // Only an approval that `Approvals.grant` has verified can stand in for the one that a rule requires.
  const approvedDigest = waiting?.granted?.approval.parameters_digest;
  const ruling = targets.askPolicy(policyInput, elapsed, approvedDigest);
  return { ruling, policyInput };
}

function checkRoomForApproval(input: DecisionInput, ruling: Ruling, { approvals }: DecisionFacts): Fault | undefined {
  if (ruling.verdict !== 'require_approval' || approvals.hasRoom(input.proposal.proposer)) return undefined;
  return { reason: 'approval: too_many_pending', detail: '' };
}

function denied({ reason, detail }: Fault): DeniedResult {
  return { ruling: deny(reason, detail) };
}
