import type { IncomingMessage } from 'node:http';
import { HttpError } from './http-error.js';
import { type ProposerSession, RATE_LIMITED, type TrackedProposal } from './session.js';

const MAX_OPEN_REQUESTS = 32;
const ROUTES = 'POST /v1/actions/KIND, GET /v1/decisions/ID or DELETE /v1/decisions/ID';
const STATUS = { enacted: 200, denied: 403, cancelled: 409, refused: 502, failed: 502, unknown: 504, missing: 504 };

export const ENDPOINT_CLOSED = new HttpError(503, 'closed', 'This endpoint has closed. Nothing was proposed.');
const BUSY = new HttpError(429, 'busy', `At most ${MAX_OPEN_REQUESTS} requests may be open at once.`);
const NO_ROUTE = new HttpError(404, 'no_such_route', `Use ${ROUTES}.`);
const NO_DECISION = new HttpError(404, 'no_such_decision', 'This proposer has no recent decision with that id.');

export interface JsonReply {
  status: number;
  json: Buffer | string;
  headers?: Record<string, string>;
}

/** A request of a proposer whose identity the transport has proven. */
interface ProposerRequest {
  request: IncomingMessage;
  session: ProposerSession;
  arrivedAt: number;
  hungUp: AbortSignal;
  /** Whether its credential still holds. A new bundle can withdraw it while the body is on its way. */
  stillAdmitted(): boolean;
}

/** Throws an HttpError if the request is turned away. */
export async function answerProposer(asked: ProposerRequest): Promise<JsonReply> {
  const { request, session } = asked;
  const { collection, name = '' } = resourceOf(request);
  switch (`${request.method} ${collection}`) {
    case 'POST actions':
      return asOpenRequest(session, () => propose(asked, name));
    case 'GET decisions':
      return asOpenRequest(session, () => awaitOutcome(asked, name));
    case 'DELETE decisions':
      // A cancel is never turned away for a limit, and is passed on even when its decision is no longer remembered.
      await session.cancel(name);
      return { ...replyOf(proposalOf(session, name)), status: 202 };
    default:
      throw NO_ROUTE;
  }
}

export function resourceOf({ url = '' }: IncomingMessage): { collection?: string; name?: string } {
  return /^\/v1\/(?<collection>actions|decisions)\/(?<name>[\w.-]{1,128})$/.exec(url)?.groups ?? {};
}

async function propose(asked: ProposerRequest, action: string): Promise<JsonReply> {
  const { request, session, arrivedAt, hungUp, stillAdmitted } = asked;
  // A proposal stays in the queue when its client hangs up.
  if (session.queue.proposals >= MAX_OPEN_REQUESTS) throw BUSY;
  const json = await session.bodies.read(request);
  if (!stillAdmitted()) throw ENDPOINT_CLOSED;
  const proposal = session.propose(action, json, arrivedAt);
  const isDecided = (): boolean => proposal.decision !== undefined;
  const awaitsApproval = (): boolean => proposal.decision?.verdict === 'require_approval';
  await session.wait(proposal, prefersAsync(request) ? isDecided : awaitsApproval, hungUp);
  return replyOf(proposal);
}

async function awaitOutcome({ request, session, hungUp }: ProposerRequest, decisionId: string): Promise<JsonReply> {
  const proposal = proposalOf(session, decisionId);
  await session.wait(proposal, () => prefersAsync(request), hungUp);
  return replyOf(proposal);
}

/** With `Prefer: respond-async`, a client asks not to wait for the outcome. */
function prefersAsync({ headers }: IncomingMessage): boolean {
  return /\brespond-async\b/i.test(`${headers.prefer}`);
}

async function asOpenRequest(session: ProposerSession, answer: () => Promise<JsonReply>): Promise<JsonReply> {
  if (session.openRequests >= MAX_OPEN_REQUESTS) throw BUSY;
  session.openRequests++;
  try {
    return await answer();
  } finally {
    session.openRequests--;
  }
}

function proposalOf(session: ProposerSession, decisionId: string): TrackedProposal {
  const proposal = session.find(decisionId);
  if (!proposal) throw NO_DECISION;
  return proposal;
}

function replyOf({ decision, outcome, json }: TrackedProposal): JsonReply {
  if (decision?.reason === RATE_LIMITED) return { status: 429, json };
  if (outcome) return { status: STATUS[outcome.status], json };
  if (!decision) return { status: 504, json };
  return { status: 202, json, headers: { location: `/v1/decisions/${decision.decision_id}` } };
}
