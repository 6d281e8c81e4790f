import type { IncomingMessage } from 'node:http';
import { type Desk, RATE_LIMITED, type Ticket } from './proposal-desk.js';
import { Refusal } from './refusal.js';

const MAX_BUSY = 32;
const ROUTES = 'POST /v1/actions/KIND, GET /v1/decisions/ID or DELETE /v1/decisions/ID';
const STATUS = { enacted: 200, denied: 403, cancelled: 409, refused: 502, failed: 502, unknown: 504, missing: 504 };

export const CLOSED = new Refusal(503, 'closed', 'This endpoint has closed. Nothing was proposed.');
const BUSY = new Refusal(429, 'busy', `At most ${MAX_BUSY} requests may be open at once.`);
const NO_ROUTE = new Refusal(404, 'no_such_route', `Use ${ROUTES}.`);
const NO_DECISION = new Refusal(404, 'no_such_decision', 'This proposer has no recent decision with that id.');

export interface Reply {
  status: number;
  json: Buffer | string;
  headers?: Record<string, string>;
}

/** A request of a proposer whose identity the transport has proven. */
export interface ProposerRequest {
  request: IncomingMessage;
  desk: Desk;
  arrivedAt: number;
  /** Aborts when the client hangs up. */
  gone: AbortSignal;
  /** Whether its credential still holds. A new bundle can withdraw it while the body is on its way. */
  stillAdmitted(): boolean;
}

export async function route({ request, desk, arrivedAt, gone, stillAdmitted }: ProposerRequest): Promise<Reply> {
  const { collection, name = '' } = resourceOf(request);
  const prompt = /\brespond-async\b/i.test(`${request.headers.prefer}`);
  switch (`${request.method} ${collection}`) {
    case 'POST actions':
      return occupy(desk, async () => {
        // A proposal stays in the queue when its client hangs up.
        if (desk.queue.proposals >= MAX_BUSY) throw BUSY;
        const json = await desk.bodies.read(request);
        if (!stillAdmitted()) throw CLOSED;
        const ticket = desk.propose(name, json, arrivedAt);
        const told = () => (prompt ? ticket.decision !== undefined : ticket.decision?.verdict === 'require_approval');
        await desk.wait(ticket, told, gone);
        return replyOf(ticket);
      });
    case 'GET decisions':
      return occupy(desk, async () => {
        const ticket = known(desk, name);
        await desk.wait(ticket, () => prompt, gone);
        return replyOf(ticket);
      });
    case 'DELETE decisions':
      // Never turned away for a limit, and passed on even when the decision is no longer remembered here.
      await desk.cancel(name);
      return { ...replyOf(known(desk, name)), status: 202 };
    default:
      throw NO_ROUTE;
  }
}

export function resourceOf({ url = '' }: IncomingMessage): { collection?: string; name?: string } {
  return /^\/v1\/(?<collection>actions|decisions)\/(?<name>[\w.-]{1,128})$/.exec(url)?.groups ?? {};
}

async function occupy(desk: Desk, work: () => Promise<Reply>): Promise<Reply> {
  if (desk.busy >= MAX_BUSY) throw BUSY;
  desk.busy++;
  return work().finally(() => desk.busy--);
}

function known(desk: Desk, decisionId: string): Ticket {
  const ticket = desk.find(decisionId);
  if (!ticket) throw NO_DECISION;
  return ticket;
}

function replyOf({ decision, outcome, json }: Ticket): Reply {
  if (decision?.reason === RATE_LIMITED) return { status: 429, json };
  if (outcome) return { status: STATUS[outcome.status], json };
  if (!decision) return { status: 504, json };
  return { status: 202, json, headers: { location: `/v1/decisions/${decision.decision_id}` } };
}
