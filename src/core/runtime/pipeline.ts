import { randomUUID } from 'node:crypto';
import type { Proposer } from '../manifest/schema.js';
import type { CompiledAction } from '../policy/compile.js';
import { type Decider, staleness } from '../policy/decider.js';
import { deny, type Grant, type PolicyInput, type Ruling } from '../policy/evaluate.js';
import type { Readings } from '../policy/readings.js';
import type { Basis } from '../policy/review.js';
import type { ApprovalRequest } from '../protocol/approval.js';
import { digest, type JsonObject } from '../protocol/canonical.js';
import type { Envelope } from '../protocol/envelope.js';
import { PROTOCOL_VERSION } from '../protocol/fields.js';
import { validAt } from '../protocol/keyring.js';
import { toLossless } from '../protocol/lossless.js';
import { boundaryFault, type Fault } from '../protocol/reasons.js';
import type { Revocations } from '../protocol/revocations.js';
import { seal } from '../protocol/signing.js';
import type { Regime } from './active-bundle.js';
import type { Admission } from './admission.js';
import type { Approvals, Waiting } from './approvals.js';
import type { Watch } from './boundary-health.js';
import type { Health } from './health.js';
import type { Holds } from './holds.js';
import type { Journal } from './journal.js';
import type { Proposal } from './ports.js';
import type { Receipts } from './receipts.js';
import type { DecisionRecord } from './records.js';
import type { States } from './states.js';
import type { InEffect, Stops } from './stops.js';

export interface PipelineContext {
  instance: string;
  journal: Journal;
  admission: Admission;
  states: States;
  decider: Decider;
  approvals: Approvals;
  revocations: Revocations;
  receipts: Receipts;
  stops: Stops;
  health: Health;
  holds: Holds;
}

/** One proposal on its way through the pipeline. */
interface Case {
  regime: Regime;
  proposal: Proposal;
  action?: CompiledAction;
  watch?: Watch;
  /** The request for approval that this decision concludes. */
  waiting?: Waiting;
  at: number;
  /** The same moment on the steady clock. */
  since: number;
}

/** The parts that a granted ruling always has. */
type Granted = Required<Omit<Case, 'waiting'>> & { waiting?: Waiting; grant: Grant };

/** Decides proposals. Its effects wait for the journal's commit. */
export class Pipeline {
  constructor(private readonly context: PipelineContext) {}

  /** With a `fault`, it denies without asking policy. */
  decide(regime: Regime, proposal: Proposal, waiting?: Waiting, fault?: Fault): void {
    const { journal, states, decider, approvals } = this.context;
    const [action, watch] = [regime.policy.actions.get(proposal.action), regime.watchOf.get(proposal.action)];
    const since = journal.clock.elapsed();
    const item: Case = { regime, proposal, action, watch, waiting, at: journal.clock.now(), since };
    journal.recordClaims();

    const obstacle =
      fault ??
      this.#checkBoundary(item) ??
      this.#checkProposal(item) ??
      this.#checkStanding(item) ??
      this.#checkControl(item);
    if (obstacle || !action || !watch) {
      this.#deny(item, this.#draft(item, deny(obstacle?.reason as string, obstacle?.detail)));
      return;
    }

    const { proposer, value } = proposal;
    const previous = decider.previous(action, item.at);
    const question: PolicyInput = {
      action,
      proposer,
      value,
      at: item.at,
      readings: states.read(action.reads),
      previous,
    };
    const ruling = decider.decide(regime.policy, question, since, waiting?.request.parameters_digest);
    if (ruling.verdict === 'require_approval' && !approvals.hasRoom(proposer)) {
      this.#deny(item, this.#draft(item, { ...deny('approval: too_many_pending'), proposed: ruling.proposed }));
      return;
    }

    const record = this.#draft(item, ruling, states.cite(question.readings, item.at));
    const granted = ruling.grant && { ...item, action, watch, grant: ruling.grant };
    if (!granted) this.#deny(item, record);
    else if (ruling.verdict === 'require_approval') this.#askApproval(granted, record, ruling.proposed as JsonObject);
    else {
      const basis = {
        policy: regime.policy,
        question: { ...question, value: ruling.proposed },
        grant: granted.grant,
        guards: ruling.guards,
        approved: !!waiting,
      };
      this.context.stops.issued({ envelope: this.#authorize(granted, record), basis, since });
    }
  }

  /** Authorizes what the rules now make of a command in effect, if that can be done at once. */
  revise(regime: Regime, old: InEffect, found: { ruling: Ruling; basis: Basis }, readings: Readings): boolean {
    const { journal, states, decider, stops } = this.context;
    const { ruling, basis } = found;
    const { agent_id: proposer, action: kind, request_id } = old.envelope;
    const action = regime.policy.actions.get(kind) as CompiledAction;
    const watch = regime.watchOf.get(kind) as Watch;
    const proposal = { proposer, action: kind, value: ruling.proposed };
    const item = { regime, proposal, action, watch, at: journal.clock.now(), since: journal.clock.elapsed() };
    const attesting = watch.monitor.perEnactment && watch.monitor.attest();
    if (attesting || this.#checkBoundary(item) || this.#checkStanding(item)) return false;

    const record = this.#draft(item, ruling, states.cite(readings, item.at));
    const envelope = this.#authorize({ ...item, grant: basis.grant }, { ...record, request_id, revision: true });
    decider.revised(kind, basis.grant.value);
    stops.issued({ envelope, basis, since: old.since, revised: true });
    return true;
  }

  /** INV-PEB-6 and INV-PEB-10: this comes before policy, so no verdict can go around it. */
  #checkBoundary({ watch }: Case): Fault | undefined {
    return watch ? this.context.health.check(watch) : boundaryFault('missing', 'no boundary protects this action kind');
  }

  #checkProposal({ proposal: { sentAt, signal }, action, regime, at }: Case): Fault | undefined {
    if (signal?.aborted) return { reason: 'proposal: cancelled', detail: '' };
    return action && staleness(regime.policy, action, at, sentAt);
  }

  #checkControl({ proposal, action }: Case): Fault | undefined {
    if (this.context.holds.paused) return { reason: 'operator: paused', detail: '' };
    const above = action && this.context.stops.runningAbove(action, proposal.proposer);
    return above ? { reason: 'policy: outranked', detail: `${above} is in control` } : undefined;
  }

  #checkStanding({ regime: { signer, ownKey, bundle }, waiting, at }: Case): Fault | undefined {
    if (!validAt(ownKey, at)) return { reason: 'revocation: key_not_valid', detail: 'rotate the runtime key' };
    const id = waiting?.decision_id ?? '';
    const planned = { kid: signer.kid, decision_id: id, request_id: id, iat: at };
    const voided = this.context.revocations.voids(planned, bundle.manifest.runtime.max_skew_ms);
    return voided && { reason: `revocation: ${voided.toLowerCase()}`, detail: '' };
  }

  /** Nothing may be recorded between this and `#conclude`, because the id ends in the record's number. */
  #draft(
    { regime, proposal, action, watch, waiting, at, since }: Case,
    ruling: Ruling,
    state?: DecisionRecord['state'],
  ): DecisionRecord {
    const { manifest, digest: policy_digest } = regime.bundle;
    const { verdict, reason, rule, detail, proposed, grant } = ruling;
    return {
      type: 'decision',
      at,
      elapsed_ms: since,
      decision_id: `${this.context.instance}-${this.context.journal.log.head.seq}`,
      request_id: waiting?.decision_id,
      proposer: proposal.proposer,
      action: proposal.action.slice(0, 128),
      verdict,
      reason,
      rule,
      detail: detail || undefined,
      proposed: grant || !proposed ? proposed : toLossless(proposed),
      authorized: grant?.replaced ? grant.value : undefined,
      state,
      policy_version: manifest.version,
      policy_digest,
      boundary: watch?.stamp,
      isolation: {
        proposer: regime.isolation.get(manifest.proposers[proposal.proposer]?.isolation ?? ''),
        adapter: regime.isolation.get(watch?.monitor.boundary.adapter.isolation ?? ''),
      },
      binding: { schema: action?.schema, replacements: ruling.resolved, validators: ruling.validators },
      approval_request: undefined,
      approval: waiting?.granted?.signed,
      envelope: undefined,
    };
  }

  #deny({ proposal, action, waiting }: Case, record: DecisionRecord): void {
    const { journal, stops } = this.context;
    this.#conclude(proposal, record);
    if (action && !waiting) stops.refused(action, proposal.proposer);
    const { decision_id, reason } = record;
    journal.afterCommit(() => proposal.onOutcome?.({ decision_id, status: 'denied', reason }));
  }

  #askApproval(granted: Granted, record: DecisionRecord, proposed: JsonObject): void {
    const { proposal, action, grant, at } = granted;
    const request = requestFor(granted);
    record.approval_request = request;
    this.#conclude(proposal, record);
    const { decision_id, proposer, rule } = record;
    this.context.stops.refused(action, proposer);
    const expires = at + action.approval_timeout_ms;
    this.context.approvals.add(
      {
        decision_id,
        proposer,
        rule,
        at,
        expires,
        request,
        proposed,
        authorized: grant.value,
        resource_scope: grant.scope,
      },
      proposal,
    );
  }

  #authorize(granted: Granted, record: DecisionRecord): Envelope {
    const { regime, proposal, action, watch, waiting, grant, at } = granted;
    const { journal, receipts } = this.context;
    const { peer } = watch;
    const request = waiting?.request ?? requestFor(granted);
    const envelope: Envelope = {
      action: request.action,
      agent_id: proposal.proposer,
      approval_reference: record.approval ? digest(record.approval.body) : null,
      audience: peer.id,
      boundary: watch.id,
      constraints: action.limits,
      context_digest: digest(JSON.stringify(record.state)),
      decision: waiting ? 'require_approval' : grant.replaced ? 'replace' : 'allow',
      decision_id: record.decision_id,
      enforcement_profile: action.durability,
      envelope_id: request.envelope_id,
      exp: at + action.ttl_ms,
      iat: at,
      issuer: regime.bundle.manifest.runtime.identity,
      kid: regime.signer.kid,
      nonce: request.nonce,
      parameters_digest: request.parameters_digest,
      policy_digest: record.policy_digest,
      policy_version: record.policy_version,
      principal_did: request.principal_did,
      protocol_version: PROTOCOL_VERSION,
      reason_code: waiting ? 'APPROVED' : grant.replaced ? 'REPLACED' : 'ALLOWED',
      request_id: record.request_id ?? record.decision_id,
      resource_scope: grant.scope,
      schema_version: 1,
      sequence: peer.nextSequence(),
      session_id: peer.status?.session_id as string,
      signature_algorithm: 'Ed25519',
      target: request.target,
      tenant_id: request.tenant_id,
    };
    const signed = seal('envelope', envelope, regime.signer);
    record.envelope = signed;
    this.#conclude(proposal, record, grant.value);
    journal.urgently(() => {
      peer.send({ kind: 'authorization', envelope: signed, parameters: grant.parameters, approval: record.approval });
      const expected = { envelope, digest: digest(signed.body), enforcer: watch.stamp.adapter_identity };
      receipts.await(record.decision_id, expected, action.ttl_ms, proposal.onOutcome);
    });
    return envelope;
  }

  #conclude(proposal: Proposal, record: DecisionRecord, authorized?: JsonObject): void {
    const { journal, admission } = this.context;
    const { decision_id, proposer, action, verdict, reason, rule } = record;
    const detail = reason.startsWith('schema:') ? record.detail : undefined;
    journal.record(record);
    admission.charge(proposer, journal.log.lastLength);
    journal.afterCommit(() =>
      proposal.onDecision?.({ decision_id, proposer, action, verdict, reason, rule, detail, authorized }),
    );
  }
}

function requestFor({ regime, proposal, action, grant }: Granted): ApprovalRequest {
  const proposer = regime.bundle.manifest.proposers[proposal.proposer] as Proposer;
  return {
    envelope_id: randomUUID(),
    nonce: randomUUID().replaceAll('-', ''),
    parameters_digest: digest(grant.parameters),
    action: action.kind,
    target: action.target,
    principal_did: regime.isolation.get(proposer.isolation)?.credentials as string,
    tenant_id: proposer.tenant,
  };
}
