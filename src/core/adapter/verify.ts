import { APPROVAL, type Approval, covers } from '../protocol/approval.js';
import { canonical, digest, type JsonObject } from '../protocol/canonical.js';
import { type Envelope, withinScope } from '../protocol/envelope.js';
import { type Authorization, MAX_ACTION_BYTES } from '../protocol/packet.js';
import { demand, Refusal } from '../protocol/reasons.js';
import type { Use } from '../store/ledger.js';
import type { Route, Terms } from './terms.js';

/** What the adapter itself knows when an authorization arrives. */
export interface Circumstances {
  session: string;
  now: number;
  /** The latest time at which the ledger saw a consumption. */
  latest: number;
}

export interface Verified {
  route: Route;
  value: JsonObject;
  use: Use;
}

/** Checks an envelope whose signature has been verified. Throws a Refusal. Single use and order are checked next. */
export function verify(envelope: Envelope, sent: Authorization, terms: Terms, circumstances: Circumstances): Verified {
  verifyParties(envelope, terms, circumstances.session);
  verifyPolicy(envelope, terms);
  const route = verifyRoute(envelope, terms);
  verifyPrincipal(envelope, terms);
  verifyTime(envelope, route, terms, circumstances);
  verifyStanding(envelope, terms);
  const approval = verifyApproval(envelope, sent, route, terms, circumstances.now);
  const value = verifyParameters(envelope, sent.parameters);
  const keepUntil = Math.max(envelope.exp, approval?.exp ?? 0);
  return { route, value, use: { nonce: envelope.nonce, decisionId: envelope.decision_id, keepUntil } };
}

function verifyParties(envelope: Envelope, { adapter, bundle }: Terms, session: string): void {
  demand(envelope.issuer === bundle.manifest.runtime.identity, 'ISSUER_MISMATCH');
  demand(envelope.audience === adapter, 'AUDIENCE_MISMATCH');
  // Each start has a new session, which voids every earlier envelope whatever the clock or the disk remembers.
  demand(envelope.session_id === session, 'SESSION_MISMATCH');
}

function verifyPolicy({ policy_digest, policy_version }: Envelope, { bundle }: Terms): void {
  demand(policy_digest === bundle.digest && policy_version === bundle.manifest.version, 'POLICY_MISMATCH');
}

function verifyRoute(envelope: Envelope, { routes }: Terms): Route {
  const route = routes.get(envelope.action);
  demand(route, 'ACTION_MISMATCH');
  demand(envelope.boundary === route.boundary.id && envelope.target === route.target, 'TARGET_MISMATCH');
  demand(envelope.enforcement_profile === route.action.durability, 'PROFILE_MISMATCH');
  demand(canonical(envelope.constraints) === route.limits, 'CONSTRAINTS_MISMATCH');
  for (const name of envelope.resource_scope) demand(withinScope(name, route.ceiling), 'SCOPE_EXCEEDED');
  return route;
}

function verifyPrincipal({ agent_id, action, tenant_id, principal_did }: Envelope, { bundle }: Terms): void {
  const { proposers, isolation } = bundle.manifest;
  const proposer = Object.hasOwn(proposers, agent_id) ? proposers[agent_id] : undefined;
  demand(proposer?.tenant === tenant_id && proposer.actions.includes(action), 'PRINCIPAL_MISMATCH');
  demand(isolation[proposer.isolation]?.credentials === principal_did, 'PRINCIPAL_MISMATCH');
}

function verifyTime({ iat, exp }: Envelope, route: Route, { bundle }: Terms, { now, latest }: Circumstances): void {
  const skew = bundle.manifest.runtime.max_skew_ms;
  demand(exp > iat, 'MALFORMED');
  demand(exp - iat <= route.action.ttl_ms, 'LIFETIME_TOO_LONG');
  demand(Number.isSafeInteger(now) && now > 0, 'CLOCK_UNAVAILABLE');
  demand(now >= latest - skew, 'CLOCK_ROLLBACK');
  demand(iat <= now + skew, 'NOT_YET_VALID');
  demand(now < exp, 'EXPIRED');
}

function verifyStanding(envelope: Envelope, { revocations, bundle }: Terms): void {
  const voided = revocations.voids(envelope, bundle.manifest.runtime.max_skew_ms);
  if (voided) throw new Refusal(voided);
}

function verifyApproval(
  envelope: Envelope,
  sent: Authorization,
  route: Route,
  terms: Terms,
  now: number,
): Approval | undefined {
  if (envelope.decision !== 'require_approval' && !route.needsApproval) {
    demand(envelope.approval_reference === null, 'APPROVAL_INVALID');
    return undefined;
  }
  demand(sent.approval, 'APPROVAL_REQUIRED');
  let approval: Approval;
  try {
    approval = terms.keyring.open(APPROVAL, sent.approval).document;
  } catch {
    throw new Refusal('APPROVAL_INVALID');
  }
  demand(envelope.approval_reference === digest(sent.approval.body) && covers(approval, envelope), 'APPROVAL_INVALID');
  // A date in the future would be above every floor, so the time of the request stands in for it.
  const given = approval.iat <= now ? approval.iat : approval.exp - route.action.approval_timeout_ms;
  demand(now < approval.exp && given > terms.revocations.floor, 'APPROVAL_INVALID');
  return approval;
}

/** The digest is recomputed from the very value that is then enacted. */
function verifyParameters(envelope: Envelope, parameters: string): JsonObject {
  demand(typeof parameters === 'string' && parameters.length <= MAX_ACTION_BYTES, 'MALFORMED');
  // Before parsing, so that only what the runtime signed is ever parsed.
  demand(digest(parameters) === envelope.parameters_digest, 'PARAMETERS_MISMATCH');
  const value = JSON.parse(parameters);
  demand(canonical(value) === parameters, 'PARAMETERS_MISMATCH');
  return value;
}
