// Every check that an authorization must pass before it is enacted. None of them changes anything.
// docs/protocol.md lists them in this order, for adapters in other languages.
import { attempt } from '../errors.js';
import { APPROVAL, type Approval, covers } from '../protocol/approval.js';
import { canonical, digest, type JsonObject } from '../protocol/canonical.js';
import { ENVELOPE, type Envelope, runtimeInstanceOf, withinScope } from '../protocol/envelope.js';
import { readUnverified } from '../protocol/keyring.js';
import { type Authorization, MAX_ACTION_BYTES, type Signed } from '../protocol/packet.js';
import type { Presence } from '../protocol/presence.js';
import { demand, Refusal, type RefusalCode, refusalCode } from '../protocol/reasons.js';
import type { Revocations } from '../protocol/revocations.js';
import type { RecentSet } from '../recent-set.js';
import type { Ledger, Use } from '../store/ledger.js';
import type { ActionExecutor } from './action-executor.js';
import type { AdapterBundles } from './bundles.js';
import type { ActionConfig, AdapterConfig } from './config.js';
import type { Command, Executors } from './executors.js';
import type { PreparedBundle } from './prepare.js';

/** What the adapter itself knows. The checks can only read it. */
export interface AdapterKnowledge {
  session: string;
  bundles: Readonly<Pick<AdapterBundles, 'live' | 'staged'>>;
  revocations: Pick<Revocations, 'voids' | 'floor'>;
  ledger: Pick<Ledger, 'used' | 'marks'>;
  /** The decisions whose receipt says `refused`. */
  refused: Pick<RecentSet<string>, 'has'>;
  runtime: Pick<Presence, 'isAlone'>;
  executors: Pick<Executors, 'get' | 'runningDecisions'>;
}

export interface Verified {
  refusal?: undefined;
  config: PreparedBundle;
  envelope: Envelope;
  action: ActionConfig;
  value: JsonObject;
  use: Use;
}

export interface Refused {
  refusal: RefusalCode;
  config: PreparedBundle;
  /** Given only if its signature held. */
  envelope: Envelope | undefined;
}

/** Checks an authorization as it arrives. The first check that fails gives the refusal. */
export function verifyAuthorization(sent: Authorization, known: AdapterKnowledge, now: number): Verified | Refused {
  let config = known.bundles.live;
  let envelope: Envelope | undefined;
  try {
    config = bundleNamedBy(sent.envelope, known);
    envelope = verifySignature(sent.envelope, config);
    verifySingleUse(envelope, known);
    verifyParties(envelope, config, known);
    verifyPolicy(envelope, config);
    const action = verifyAction(envelope, config);
    verifyPrincipal(envelope, config);
    verifyTime(envelope, action, config, known, now);
    verifyNotRevoked(envelope, config, known);
    const approval = verifyApproval(envelope, sent.approval, action, config, known, now);
    const value = verifyParameters(envelope, sent.parameters);
    verifyOneRuntime(envelope, known);
    verifyNoBypass(envelope, known);
    verifyOrder(envelope, known);
    return { config, envelope, action, value, use: useOf(envelope, approval) };
  } catch (error) {
    return { config, envelope, refusal: refusalCode(error) };
  }
}

/** Checks again what can change while the ledger is synced, or the process is paused. Gives the refusal, if any. */
export function verifyBeforeEnacting(
  { envelope, executor }: Command,
  config: AdapterConfig,
  known: AdapterKnowledge,
  now: number,
): RefusalCode | undefined {
  try {
    verifyNotExpired(envelope, now);
    verifyNotRevoked(envelope, config, known);
    verifyNotStopped(envelope, executor);
    return undefined;
  } catch (error) {
    return refusalCode(error);
  }
}

/** The first envelope under a staged bundle arrives before that bundle is live. */
function bundleNamedBy(signed: Signed, { bundles: { live, staged } }: AdapterKnowledge): PreparedBundle {
  return staged && readUnverified(ENVELOPE, signed).policy_digest === staged.bundle.digest ? staged : live;
}

/** The envelope is well-formed, and signed by a runtime key of the bundle that is in date and not revoked. */
function verifySignature(signed: Signed, { keyring }: AdapterConfig): Envelope {
  return keyring.open(ENVELOPE, signed).document;
}

/** This comes early, because the runtime would take any other refusal of a copy as a refusal of the original. */
function verifySingleUse({ nonce, decision_id }: Envelope, { ledger, refused, executors }: AdapterKnowledge): void {
  demand(!ledger.used({ nonce, decisionId: decision_id }), 'REPLAYED');
  demand(!refused.has(decision_id), 'REPLAYED');
  // A long enactment can outlast its entry in the ledger.
  demand(!executors.runningDecisions().includes(decision_id), 'REPLAYED');
}

function verifyParties(envelope: Envelope, { adapterId, bundle }: AdapterConfig, { session }: AdapterKnowledge): void {
  demand(envelope.issuer === bundle.manifest.runtime.identity, 'ISSUER_MISMATCH');
  demand(envelope.audience === adapterId, 'AUDIENCE_MISMATCH');
  // Each start has a new session, which voids every earlier envelope whatever the clock or the disk remembers.
  demand(envelope.session_id === session, 'SESSION_MISMATCH');
}

function verifyPolicy({ policy_digest, policy_version }: Envelope, { bundle }: AdapterConfig): void {
  demand(policy_digest === bundle.digest && policy_version === bundle.manifest.version, 'POLICY_MISMATCH');
}

function verifyAction(envelope: Envelope, { actions }: AdapterConfig): ActionConfig {
  const config = actions.get(envelope.action);
  demand(config, 'ACTION_MISMATCH');
  demand(envelope.boundary === config.boundary.id && envelope.target === config.target, 'TARGET_MISMATCH');
  demand(envelope.enforcement_profile === config.action.durability, 'PROFILE_MISMATCH');
  demand(canonical(envelope.constraints) === config.limits, 'CONSTRAINTS_MISMATCH');
  for (const name of envelope.resource_scope) demand(withinScope(name, config.widestScope), 'SCOPE_EXCEEDED');
  return config;
}

function verifyPrincipal({ agent_id, action, tenant_id, principal_did }: Envelope, { bundle }: AdapterConfig): void {
  const { proposers, isolation } = bundle.manifest;
  const proposer = Object.hasOwn(proposers, agent_id) ? proposers[agent_id] : undefined;
  demand(proposer?.tenant === tenant_id && proposer.actions.includes(action), 'PRINCIPAL_MISMATCH');
  demand(isolation[proposer.isolation]?.credentials === principal_did, 'PRINCIPAL_MISMATCH');
}

function verifyTime(
  envelope: Envelope,
  { action }: ActionConfig,
  { bundle }: AdapterConfig,
  { ledger }: AdapterKnowledge,
  now: number,
): void {
  const { iat, exp } = envelope;
  const skew = bundle.manifest.runtime.max_skew_ms;
  demand(exp > iat, 'MALFORMED');
  demand(exp - iat <= action.ttl_ms, 'LIFETIME_TOO_LONG');
  demand(Number.isSafeInteger(now) && now > 0, 'CLOCK_UNAVAILABLE');
  demand(now >= ledger.marks.latest - skew, 'CLOCK_ROLLBACK');
  demand(iat <= now + skew, 'NOT_YET_VALID');
  verifyNotExpired(envelope, now);
}

function verifyNotExpired({ exp }: Envelope, now: number): void {
  demand(now < exp, 'EXPIRED');
}

function verifyNotRevoked(envelope: Envelope, { bundle }: AdapterConfig, { revocations }: AdapterKnowledge): void {
  const refusal = revocations.voids(envelope, bundle.manifest.runtime.max_skew_ms);
  if (refusal) throw new Refusal(refusal);
}

function verifyApproval(
  envelope: Envelope,
  signed: Signed | undefined,
  { action, needsApproval }: ActionConfig,
  { keyring }: AdapterConfig,
  { revocations }: AdapterKnowledge,
  now: number,
): Approval | undefined {
  if (envelope.decision !== 'require_approval' && !needsApproval) {
    demand(envelope.approval_reference === null, 'APPROVAL_INVALID');
    return undefined;
  }
  demand(signed, 'APPROVAL_REQUIRED');
  const approval = attempt(() => keyring.open(APPROVAL, signed).document);
  demand(approval, 'APPROVAL_INVALID');
  demand(envelope.approval_reference === digest(signed.body) && covers(approval, envelope), 'APPROVAL_INVALID');
  // An approval that is dated in the future would escape `revoke --all`, so it counts from its request instead.
  const givenAt = approval.iat <= now ? approval.iat : approval.exp - action.approval_timeout_ms;
  demand(now < approval.exp && givenAt > revocations.floor, 'APPROVAL_INVALID');
  return approval;
}

/** The digest is recomputed from the text whose value the enactor then gets. */
function verifyParameters(envelope: Envelope, parameters: string): JsonObject {
  demand(typeof parameters === 'string' && parameters.length <= MAX_ACTION_BYTES, 'MALFORMED');
  // Before parsing, so that only what the runtime signed is ever parsed.
  demand(digest(parameters) === envelope.parameters_digest, 'PARAMETERS_MISMATCH');
  const value = JSON.parse(parameters);
  demand(canonical(value) === parameters, 'PARAMETERS_MISMATCH');
  return value;
}

/** Two runtimes would each authorize the same proposal. */
function verifyOneRuntime(envelope: Envelope, { runtime }: AdapterKnowledge): void {
  demand(runtime.isAlone(runtimeInstanceOf(envelope)), 'DUPLICATE_RUNTIME');
}

function verifyNoBypass({ action }: Envelope, { executors }: AdapterKnowledge): void {
  demand(!executors.get(action)?.bypassed, 'BYPASS_DETECTED');
}

function verifyOrder({ action, sequence }: Envelope, { executors }: AdapterKnowledge): void {
  demand(sequence > (executors.get(action)?.sequence ?? 0), 'SUPERSEDED');
}

function verifyNotStopped(envelope: Envelope, executor: Readonly<ActionExecutor>): void {
  demand(!executor.retired, 'SUPERSEDED');
  demand(envelope.sequence > executor.stoppedAt, 'SUPERSEDED');
  demand(!executor.cancelled.has(envelope.decision_id), 'SUPERSEDED');
  // A revision changes a command that is in effect. It never starts a target that has been stopped since.
  const isRevision = envelope.request_id !== envelope.decision_id && envelope.approval_reference === null;
  demand(!isRevision || executor.inEffect, 'SUPERSEDED');
}

function useOf({ nonce, decision_id, exp }: Envelope, approval: Approval | undefined): Use {
  return { nonce, decisionId: decision_id, keepUntil: Math.max(exp, approval?.exp ?? 0) };
}
