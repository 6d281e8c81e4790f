import { randomUUID } from 'node:crypto';
import type { Clock } from '../clock.js';
import type { Proposer } from '../manifest/schema.js';
import type { Ruling } from '../policy/evaluate.js';
import { stepsTaken } from '../policy/meter.js';
import type { Readings } from '../policy/readings.js';
import type { Basis } from '../policy/review.js';
import type { ApprovalRequest } from '../protocol/approval.js';
import { digest, type JsonObject } from '../protocol/canonical.js';
import type { Envelope } from '../protocol/envelope.js';
import { PROTOCOL_VERSION } from '../protocol/fields.js';
import { toLossless } from '../protocol/lossless.js';
import type { Signed } from '../protocol/packet.js';
import type { Revocations } from '../protocol/revocations.js';
import { seal } from '../protocol/signing.js';
import type { ActiveBundle } from './active-bundle.js';
import type { Approvals } from './approvals.js';
import {
  checkRevision,
  type DecisionInput,
  type DeniedResult,
  decide,
  type GrantedResult,
  type Submission,
} from './decide.js';
import type { Proposal } from './ports.js';
import type { RateLimits } from './rate-limits.js';
import type { Receipts } from './receipts.js';
import type { Recorder } from './recorder.js';
import type { DecisionRecord } from './records.js';
import type { States } from './states.js';
import type { IssuedCommand, Targets } from './targets.js';

/** The runtime's state. It outlasts each bundle, and none of it calls back into `Runtime`. */
export interface RuntimeState {
  clock: Clock;
  recorder: Recorder;
  rateLimits: RateLimits;
  states: States;
  approvals: Approvals;
  revocations: Revocations;
  targets: Targets;
  receipts: Receipts;
}

/**
 * Has a proposal decided, and does what follows: records the decision, and then denies it, asks for an approval, or
 * signs and sends an authorization. A stop leaves at once. All else waits until the record is committed.
 */
export class Authorizer {
  constructor(private readonly state: RuntimeState) {}

  decideAndAct(active: ActiveBundle, { proposal, waiting, withdrawn }: Submission): void {
    const { clock, recorder, rateLimits, targets } = this.state;
    const input = { active, proposal, waiting, withdrawn, elapsed: clock.elapsed(), at: clock.now() };
    recorder.recordClaims();
    const boundary = active.boundaryOf.get(proposal.action);
    if (boundary) targets.updateHealth(boundary);

    const stepsBefore = stepsTaken();
    const result = decide(input, this.state);
    rateLimits.chargeSteps(proposal.proposer, stepsTaken() - stepsBefore);

    if (result.policyInput) targets.claim(result.policyInput.action, proposal.proposer, input.elapsed);
    if (!result.grant) this.#deny(input, result);
    else if (result.ruling.verdict === 'require_approval') this.#askForApproval(input, result);
    else this.#authorize(input, result);
  }

  /** Replaces a running command with what the rules now make of it. Returns whether that could be done at once. */
  revise(active: ActiveBundle, command: IssuedCommand, ruling: Ruling, basis: Basis, readings: Readings): boolean {
    const { clock, targets } = this.state;
    const { agent_id: proposer, action: kind, request_id } = command.envelope;
    const action = active.policy.actions.get(kind);
    const boundary = active.boundaryOf.get(kind);
    if (!action || !boundary) return false;
    const proposal = { proposer, action: kind, value: ruling.proposed };
    const input = { active, proposal, at: clock.now(), elapsed: clock.elapsed() };

    const unfinishedAttestation = boundary.monitor.perEnactment && boundary.monitor.attest();
    if (unfinishedAttestation) return false;
    targets.updateHealth(boundary);
    if (checkRevision(input, boundary, this.state)) return false;

    const policyInput = { ...basis.input, action, readings };
    const envelope = this.#issue(input, { ruling, policyInput, grant: basis.grant, boundary }, request_id);
    targets.revised({ envelope, basis, since: command.since, revised: true });
    return true;
  }

  #deny(input: DecisionInput, { ruling, policyInput }: DeniedResult): void {
    const { recorder, states, targets } = this.state;
    const { active, proposal, waiting, at } = input;
    const cited = policyInput && states.cite(policyInput.readings, at);
    const { record } = recorder.recordDecision((id) => ({ record: decisionRecord(id, input, ruling, cited) }));
    this.#report(proposal, record);

    // A proposal that waited for approval has already stopped what it displaces, when the approval was asked for.
    const action = active.policy.actions.get(proposal.action);
    if (action && !waiting) targets.notAuthorized(action, proposal.proposer);
    const { decision_id, reason } = record;
    recorder.afterCommit(() => proposal.onOutcome?.({ decision_id, status: 'denied', reason }));
  }

  #askForApproval(input: DecisionInput, result: GrantedResult): void {
    const { approvals, recorder, states, targets } = this.state;
    const { proposal, at } = input;
    const { ruling, policyInput, grant } = result;
    const request = approvalRequestFor(input, result);
    const cited = states.cite(policyInput.readings, at);
    const { record } = recorder.recordDecision((id) => ({
      record: { ...decisionRecord(id, input, ruling, cited), approval_request: request },
    }));
    this.#report(proposal, record);

    targets.notAuthorized(policyInput.action, proposal.proposer);
    const pending = {
      decision_id: record.decision_id,
      proposer: proposal.proposer,
      rule: ruling.rule,
      at,
      expires: at + policyInput.action.approval_timeout_ms,
      request,
      proposed: ruling.proposed as JsonObject,
      authorized: grant.value,
      resource_scope: grant.scope,
    };
    approvals.add(pending, proposal);
  }

  #authorize(input: DecisionInput, result: GrantedResult): void {
    const { ruling, policyInput, grant } = result;
    const envelope = this.#issue(input, result);
    const basis = {
      policy: input.active.policy,
      input: { ...policyInput, value: ruling.proposed },
      grant,
      guards: ruling.guards,
      approved: input.waiting !== undefined,
    };
    this.state.targets.authorized({ envelope, basis, since: input.elapsed });
  }

  /**
   * Signs an envelope and records it, and sends it once that is committed.
   * `revises` is the request that it revises.
   */
  #issue(input: DecisionInput, result: GrantedResult, revises?: string): Envelope {
    const { receipts, recorder, states } = this.state;
    const { policyInput, grant, boundary } = result;
    const cited = states.cite(policyInput.readings, input.at);
    const sequence = boundary.adapter.nextSequence();
    const { record, envelope } = recorder.recordDecision((id) => {
      const record = decisionRecord(id, input, result.ruling, cited, revises);
      const envelope = envelopeFor(record, input, result, sequence);
      record.envelope = seal('envelope', envelope, input.active.signer);
      return { record, envelope };
    });
    this.#report(input.proposal, record, grant.value);

    const signed = record.envelope as Signed;
    const { parameters } = grant;
    recorder.firstAfterCommit(() => {
      boundary.adapter.send({ kind: 'authorization', envelope: signed, parameters, approval: record.approval });
      const expected = { envelope, digest: digest(signed.body), enforcer: boundary.stamp.adapter_identity };
      receipts.expect(record.decision_id, expected, policyInput.action.ttl_ms, input.proposal.onOutcome);
    });
    return envelope;
  }

  /** Charges the proposer for the record that was just made, and tells it of the decision once that is committed. */
  #report(proposal: Proposal, record: DecisionRecord, authorized?: JsonObject): void {
    const { rateLimits, recorder } = this.state;
    const { decision_id, proposer, action, verdict, reason, rule } = record;
    rateLimits.chargeBytes(proposer, recorder.log.lastLength);
    const detail = reason.startsWith('schema:') ? record.detail : undefined;
    recorder.afterCommit(() =>
      proposal.onDecision?.({ decision_id, proposer, action, verdict, reason, rule, detail, authorized }),
    );
  }
}

function decisionRecord(
  decisionId: string,
  { active, proposal, waiting, at, elapsed }: DecisionInput,
  ruling: Ruling,
  state: DecisionRecord['state'],
  revises?: string,
): DecisionRecord {
  const { manifest } = active.bundle;
  const { verdict, reason, rule, detail, proposed, grant } = ruling;
  const boundary = active.boundaryOf.get(proposal.action);
  return {
    type: 'decision',
    at,
    elapsed_ms: elapsed,
    decision_id: decisionId,
    request_id: revises ?? waiting?.decision_id,
    proposer: proposal.proposer,
    action: proposal.action.slice(0, 128),
    verdict,
    reason,
    rule,
    detail: detail || undefined,
    // A value that was denied may hold what JSON cannot, such as NaN.
    proposed: proposed && !grant ? toLossless(proposed) : proposed,
    authorized: grant?.replaced ? grant.value : undefined,
    state,
    policy_version: manifest.version,
    policy_digest: active.bundle.digest,
    boundary: boundary?.stamp,
    isolation: {
      proposer: active.isolation.get(manifest.proposers[proposal.proposer]?.isolation ?? ''),
      adapter: active.isolation.get(boundary?.monitor.boundary.adapter.isolation ?? ''),
    },
    binding: {
      schema: active.policy.actions.get(proposal.action)?.schema,
      replacements: ruling.resolved,
      validators: ruling.validators,
    },
    approval_request: undefined,
    approval: waiting?.granted?.signed,
    envelope: undefined,
    revision: revises === undefined ? undefined : true,
  };
}

/** The keys are in alphabetical order, which lets `canonical` use the native JSON writer. */
function envelopeFor(record: DecisionRecord, input: DecisionInput, result: GrantedResult, sequence: number): Envelope {
  const { active, waiting, at } = input;
  const { grant, boundary } = result;
  const { action } = result.policyInput;
  const request = waiting?.request ?? approvalRequestFor(input, result);
  const { decision, reason_code } = groundsOf(input, result);
  return {
    action: request.action,
    agent_id: record.proposer,
    approval_reference: record.approval ? digest(record.approval.body) : null,
    audience: boundary.adapter.id,
    boundary: boundary.id,
    constraints: action.limits,
    context_digest: digest(JSON.stringify(record.state)),
    decision,
    decision_id: record.decision_id,
    enforcement_profile: action.durability,
    envelope_id: request.envelope_id,
    exp: at + action.ttl_ms,
    iat: at,
    issuer: active.bundle.manifest.runtime.identity,
    kid: active.signer.kid,
    nonce: request.nonce,
    parameters_digest: request.parameters_digest,
    policy_digest: record.policy_digest,
    policy_version: record.policy_version,
    principal_did: request.principal_did,
    protocol_version: PROTOCOL_VERSION,
    reason_code,
    request_id: record.request_id ?? record.decision_id,
    resource_scope: grant.scope,
    schema_version: 1,
    sequence,
    // A boundary is healthy only while its adapter has a status.
    session_id: boundary.adapter.status?.session_id as string,
    signature_algorithm: 'Ed25519',
    target: request.target,
    tenant_id: request.tenant_id,
  };
}

function groundsOf({ waiting }: DecisionInput, { grant }: GrantedResult): Pick<Envelope, 'decision' | 'reason_code'> {
  if (waiting) return { decision: 'require_approval', reason_code: 'APPROVED' };
  if (grant.replaced) return { decision: 'replace', reason_code: 'REPLACED' };
  return { decision: 'allow', reason_code: 'ALLOWED' };
}

/** The fields of an envelope that an approver signs. They are chosen once, so the approval fits the later envelope. */
function approvalRequestFor({ active, proposal }: DecisionInput, result: GrantedResult): ApprovalRequest {
  const proposer = active.bundle.manifest.proposers[proposal.proposer] as Proposer;
  const { kind, target } = result.policyInput.action;
  return {
    envelope_id: randomUUID(),
    nonce: randomUUID().replaceAll('-', ''),
    parameters_digest: digest(result.grant.parameters),
    action: kind,
    target,
    principal_did: active.isolation.get(proposer.isolation)?.credentials as string,
    tenant_id: proposer.tenant,
  };
}
