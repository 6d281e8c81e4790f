import type { Worker } from 'node:worker_threads';
import { InterlockError } from '../core/errors.js';
import type { Intake } from '../core/runtime/ports.js';
import { startThread } from '../core/thread.js';
import type { Closable } from '../core/transports.js';
import type { DeskNews, Endpoint, FromServer, IntakeCall, ToServer } from './proposal-messages.js';

interface Admitted {
  proposer: string;
  intake: Intake;
  closing?: Promise<void>;
}

/**
 * The command thread's side of the proposal API. Another thread, which runs while any endpoint is open, does all of
 * the HTTP. If that thread fails, its error is left uncaught, and so the runtime stops every target and ends.
 */
export class ProposalRelay {
  #thread: Worker | undefined;
  readonly #admitted = new Map<number, Admitted>();
  readonly #awaited = new Map<number, { resolve(): void; reject(error: Error): void }>();
  #lastId = 0;

  /** `module` calls `runProposalThread`. `log` names the runtime whose metrics count its refusals. */
  constructor(
    private readonly module: URL,
    private readonly log: string,
  ) {}

  async open(place: Omit<Endpoint, 'id'>, intake: Intake): Promise<Closable> {
    const endpoint = { ...place, id: ++this.#lastId };
    const admitted: Admitted = { proposer: place.proposer, intake };
    this.#admitted.set(endpoint.id, admitted);
    if (!this.#thread) {
      this.#thread = startThread(this.module, this.log);
      this.#thread.on('message', (message) => this.#receive(message));
      this.#thread.on('exit', (code) => code === 0 || this.#abandon());
    }
    await this.#ask('open', endpoint).catch(async (error: unknown) => {
      await this.#forget(endpoint);
      throw error;
    });
    const close = () => this.#ask('close', endpoint).finally(() => this.#forget(endpoint));
    return { close: () => (admitted.closing ??= close()) };
  }

  #ask(type: 'open' | 'close', endpoint: Endpoint): Promise<void> {
    if (!this.#thread) return Promise.resolve();
    this.#send({ type, endpoint });
    return new Promise((resolve, reject) => this.#awaited.set(endpoint.id, { resolve, reject }));
  }

  async #forget({ id }: Endpoint): Promise<void> {
    this.#admitted.delete(id);
    if (this.#admitted.size > 0) return;
    const thread = this.#thread;
    if (!thread) return;
    this.#send({ type: 'end' });
    this.#thread = undefined;
    await new Promise((resolve) => thread.once('exit', resolve));
  }

  #abandon(): void {
    this.#thread = undefined;
    for (const { reject } of this.#awaited.values()) reject(new Error('the thread that serves proposers has failed'));
    this.#awaited.clear();
  }

  #send(message: ToServer): void {
    this.#thread?.postMessage(message);
  }

  #receive(message: FromServer): void {
    if (message.type === 'done') {
      const { id, error } = message;
      if (error) this.#awaited.get(id)?.reject(new InterlockError(error.code, error.message));
      else this.#awaited.get(id)?.resolve();
      this.#awaited.delete(id);
      return;
    }
    const { proposer, calls } = message;
    const tell = (news: DeskNews) => this.#send({ type: 'news', proposer, news });
    const endpoints = [...this.#admitted.values()].filter((each) => each.proposer === proposer);
    const admitted = endpoints.find(({ closing }) => !closing) ?? endpoints[0];
    if (admitted) for (const call of calls) make(call, admitted, tell);
    tell({ type: 'taken' });
  }
}

function make(call: IntakeCall, { proposer, intake, closing }: Admitted, tell: (news: DeskNews) => void): void {
  if (call.type === 'cancel') intake.cancel(proposer, call.decisionId);
  else if (call.type === 'dropped') intake.dropped(proposer, call.cause, call.count, call.action);
  else if (closing) intake.dropped(proposer, 'closed', 1, call.action);
  else {
    const { ticket, action, json, sentAt } = call;
    intake.propose([
      {
        proposer,
        action,
        value: JSON.parse(json),
        sentAt,
        onDecision: (decision) => tell({ type: 'decision', ticket, decision }),
        onOutcome: (outcome) => tell({ type: 'outcome', ticket, outcome }),
      },
    ]);
  }
}
