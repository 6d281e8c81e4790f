// The proposal API. A request passes through these files in turn:
//
//   thread.ts        listens, on a thread of its own
//   server.ts        finds the proposer by its credential
//   routes.ts        reads the body (body.ts), and waits for the answer
//   session.ts       remembers that proposer's proposals
//   intake-queue.ts  sends them to the command thread in batches
//   api.ts           hands them to the runtime, and sends back each decision and outcome
import type { Worker } from 'node:worker_threads';
import { InterlockError } from '../../core/errors.js';
import type { Intake } from '../../core/runtime/ports.js';
import { startThread, threadEnd } from '../../core/thread.js';
import type { Closable } from '../../core/transports.js';
import type {
  FromProposalThread,
  HttpEndpoint,
  IntakeCall,
  IntakeResult,
  ProposalThreadData,
  ToProposalThread,
} from './messages.js';

interface OpenEndpoint {
  proposer: string;
  intake: Intake;
  closing?: Promise<void>;
}

/**
 * The command thread's side of the proposal API. Another thread, which runs while any endpoint is open, does all of
 * the HTTP. If that thread fails, its error is left uncaught, and so the runtime stops every target and ends.
 */
export class ProposalApi {
  #thread: Worker | undefined;
  /** By endpoint id. */
  readonly #open = new Map<number, OpenEndpoint>();
  readonly #unanswered = new Map<number, { resolve(): void; reject(error: Error): void }>();
  #lastId = 0;

  constructor(private readonly threadData: ProposalThreadData) {}

  async open(wanted: Omit<HttpEndpoint, 'id'>, intake: Intake): Promise<Closable> {
    this.#lastId++;
    const endpoint = { ...wanted, id: this.#lastId };
    const open: OpenEndpoint = { proposer: endpoint.proposer, intake };
    this.#open.set(endpoint.id, open);
    this.#thread ??= this.#startThread();
    try {
      await this.#request('open', endpoint);
    } catch (error) {
      await this.#remove(endpoint);
      throw error;
    }
    return {
      close: () => {
        open.closing ??= this.#request('close', endpoint).finally(() => this.#remove(endpoint));
        return open.closing;
      },
    };
  }

  #startThread(): Worker {
    const thread = startThread(new URL('./thread.js', import.meta.url), this.threadData);
    thread.on('message', (message: FromProposalThread) => {
      if (message.type === 'calls') this.#callIntake(message.proposer, message.calls);
      else this.#answered(message);
    });
    thread.on('exit', (code) => {
      if (code !== 0) this.#threadFailed();
    });
    return thread;
  }

  #send(message: ToProposalThread): void {
    this.#thread?.postMessage(message);
  }

  #request(type: 'open' | 'close', endpoint: HttpEndpoint): Promise<void> {
    if (!this.#thread) return Promise.resolve();
    this.#send({ type, endpoint });
    return new Promise((resolve, reject) => this.#unanswered.set(endpoint.id, { resolve, reject }));
  }

  #answered({ id, error }: FromProposalThread & { type: 'done' }): void {
    const request = this.#unanswered.get(id);
    this.#unanswered.delete(id);
    if (error) request?.reject(new InterlockError(error.code, error.message));
    else request?.resolve();
  }

  /** The thread ends with the last endpoint. */
  async #remove({ id }: HttpEndpoint): Promise<void> {
    this.#open.delete(id);
    const thread = this.#thread;
    if (this.#open.size > 0 || !thread) return;
    this.#send({ type: 'end' });
    this.#thread = undefined;
    await threadEnd(new Promise((resolve) => thread.once('exit', resolve)));
  }

  #threadFailed(): void {
    this.#thread = undefined;
    const error = new Error('the thread that serves proposers has failed');
    for (const { reject } of this.#unanswered.values()) reject(error);
    this.#unanswered.clear();
  }

  #callIntake(proposer: string, calls: IntakeCall[]): void {
    const reply = (result: IntakeResult): void => this.#send({ type: 'result', proposer, result });
    const endpoints = [...this.#open.values()].filter((each) => each.proposer === proposer);
    const endpoint = endpoints.find(({ closing }) => !closing) ?? endpoints[0];
    if (endpoint) for (const call of calls) makeCall(call, endpoint, reply);
    reply({ type: 'batch_done' });
  }
}

/** An endpoint that is closing takes no proposal, but still passes on cancels and drops, which stop a target. */
function makeCall(call: IntakeCall, endpoint: OpenEndpoint, reply: (result: IntakeResult) => void): void {
  const { proposer, intake, closing } = endpoint;
  if (call.type === 'cancel') intake.cancel(proposer, call.decisionId);
  else if (call.type === 'dropped') intake.dropped(proposer, call.cause, call.count, call.action);
  else if (closing) intake.dropped(proposer, 'closed', 1, call.action);
  else {
    const { proposalId, action, json, sentAt } = call;
    intake.propose([
      {
        proposer,
        action,
        value: JSON.parse(json),
        sentAt,
        onDecision: (decision) => reply({ type: 'decision', proposalId, decision }),
        onOutcome: (outcome) => reply({ type: 'outcome', proposalId, outcome }),
      },
    ]);
  }
}
