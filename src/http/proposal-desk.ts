import type { Decision, Outcome } from '../core/runtime/ports.js';
import type { IntakeQueue } from './intake-queue.js';
import { BodyReader } from './proposal-body.js';
import type { DeskNews } from './proposal-messages.js';

const WAIT_MS = 30_000;
const KEPT = 1024;
const KEPT_BYTES = 8 << 20;
export const RATE_LIMITED = 'proposal: rate_limited';

let lastTicket = 0;

/** What has become of one proposal so far. */
export interface Ticket {
  decision?: Decision;
  outcome?: Outcome;
  /** An approval brings a second decision, and either id finds the ticket. */
  ids: string[];
  /** The two as an answer's body. It is made once, however many ask. */
  json: Buffer;
}

/** One proposer's side of the runtime: it submits proposals, and remembers the recent ones for that proposer alone. */
export class Desk {
  /** How many of its requests are being read or are waiting. */
  busy = 0;
  closed = false;
  readonly bodies = new BodyReader();
  private readonly unfinished = new Map<number, Ticket>();
  private readonly tickets = new Map<string, Ticket>();
  /** The tickets that have an outcome, oldest first. Only those are ever forgotten. */
  private readonly ended: Ticket[] = [];
  private endedBytes = 0;
  private readonly waiting = new Map<() => void, Ticket>();

  /** `admitted` is called for each decision that is within the proposer's rate. */
  constructor(
    readonly queue: IntakeQueue,
    private readonly admitted: () => void,
  ) {}

  propose(action: string, json: string, sentAt: number): Ticket {
    const ticket: Ticket = { ids: [], json: jsonOf({}) };
    this.unfinished.set(++lastTicket, ticket);
    this.queue.add({ type: 'propose', ticket: lastTicket, action, json, sentAt });
    return ticket;
  }

  find(decisionId: string): Ticket | undefined {
    return this.tickets.get(decisionId);
  }

  cancel(decisionId: string): Promise<void> {
    return this.queue.add({ type: 'cancel', decisionId });
  }

  /** Without an action, it may have been for any. */
  dropped(cause: string, action?: string): Promise<void> {
    return this.queue.add({ type: 'dropped', cause, count: 1, action });
  }

  hear(news: DeskNews): void {
    if (news.type === 'taken') {
      this.queue.taken();
      return;
    }
    const ticket = this.unfinished.get(news.ticket);
    if (!ticket) return;
    if (news.type === 'decision') {
      this.decided(ticket, news.decision);
    } else {
      this.unfinished.delete(news.ticket);
      this.concluded(ticket, news.outcome);
    }
    for (const [check, awaited] of this.waiting) if (awaited === ticket) check();
  }

  /** Waits until the ticket has an outcome or `enough` holds, but no longer than `WAIT_MS` or the caller stays. */
  wait(ticket: Ticket, enough: () => boolean, gone: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const finish = () => {
        clearTimeout(timer);
        this.waiting.delete(check);
        resolve();
      };
      const check = () => (this.closed || gone.aborted || ticket.outcome || enough()) && finish();
      const timer = setTimeout(finish, WAIT_MS);
      gone.addEventListener('abort', finish);
      this.waiting.set(check, ticket);
      check();
    });
  }

  close(): void {
    this.closed = true;
    this.queue.flush();
    for (const check of this.waiting.keys()) check();
  }

  private decided(ticket: Ticket, decision: Decision): void {
    if (decision.reason === RATE_LIMITED) this.queue.overRate();
    else this.admitted();
    ticket.decision = decision;
    ticket.json = jsonOf(ticket);
    if (!decision.decision_id) return;
    ticket.ids.push(decision.decision_id);
    this.tickets.set(decision.decision_id, ticket);
  }

  private concluded(ticket: Ticket, outcome: Outcome): void {
    ticket.outcome = outcome;
    ticket.json = jsonOf(ticket);
    if (!outcome.decision_id) return;
    this.ended.push(ticket);
    this.endedBytes += ticket.json.length;
    while (this.ended.length > KEPT || this.endedBytes > KEPT_BYTES) {
      const oldest = this.ended.shift() as Ticket;
      this.endedBytes -= oldest.json.length;
      for (const id of oldest.ids) this.tickets.delete(id);
    }
  }
}

function jsonOf({ decision, outcome }: Pick<Ticket, 'decision' | 'outcome'>): Buffer {
  return Buffer.from(`${JSON.stringify({ decision: decision ?? null, outcome: outcome ?? null })}\n`);
}
