import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { digest } from '../../core/protocol/canonical.js';
import type { Connection } from '../server/connection.js';
import { FairServer } from '../server/fair-server.js';
import { HttpError } from './http-error.js';
import { IntakeQueue } from './intake-queue.js';
import type { HttpEndpoint, IntakeCall } from './messages.js';
import { answerProposer, ENDPOINT_CLOSED, type JsonReply, resourceOf } from './routes.js';
import { ProposerSession } from './session.js';

const CPU_SHARE = 1 / 2;
const UNAUTHORIZED = new HttpError(
  401,
  'unauthorized',
  'Send "Authorization: Bearer TOKEN" with the proposer\'s token.',
);
const INTERNAL = new HttpError(500, 'internal', 'The runtime failed on this request.');

interface ProposalServerOutputs {
  /** Sends calls to the command thread. */
  send(proposer: string, calls: IntakeCall[]): void;
  /** Counts a refusal in the metrics. */
  refused(cause: string): void;
}

/** Where a connection came in, and the credential that its socket proves, if any. */
interface Origin {
  address: string;
  credential?: string;
}

/** Speaks HTTP on the connections that it is given, from a Unix socket or from TCP alike. */
export class ProposalServer {
  readonly #http = new FairServer({
    cpuShare: CPU_SHARE,
    serve: (request, response, connection) => void this.#serve(request, response, connection),
    shed: (cause, proposer) => {
      this.outputs.refused(cause);
      if (proposer !== undefined) this.#sessions.get(proposer)?.dropped(cause);
    },
  });
  /** Oldest first, so that a bundle that is still being proven takes no credential from the live one. */
  #endpoints: HttpEndpoint[] = [];
  /** A proposer keeps its session, with its limits and outcomes, for as long as it has any endpoint. */
  readonly #sessions = new Map<string, ProposerSession>();
  readonly #origins = new WeakMap<Connection, Origin>();

  constructor(private readonly outputs: ProposalServerOutputs) {}

  add(endpoint: HttpEndpoint): void {
    const { proposer } = endpoint;
    this.#endpoints.push(endpoint);
    if (this.#sessions.has(proposer)) return;
    const queue = new IntakeQueue((calls) => this.outputs.send(proposer, calls));
    this.#sessions.set(proposer, new ProposerSession(queue, () => this.#http.refund(proposer)));
  }

  remove({ id, proposer }: HttpEndpoint): void {
    this.#endpoints = this.#endpoints.filter((endpoint) => endpoint.id !== id);
    if (this.#endpoints.some((endpoint) => endpoint.proposer === proposer)) return;
    this.#sessions.get(proposer)?.close();
    this.#sessions.delete(proposer);
  }

  credentialsAt(address: string): string[] {
    return this.#endpoints.filter((endpoint) => endpoint.address === address).map(({ credential }) => credential);
  }

  sessionOf(proposer: string): ProposerSession | undefined {
    return this.#sessions.get(proposer);
  }

  accept(socket: Socket, address: string, credential?: string): void {
    const connection = this.#http.accept(socket, this.#proposerAt(address, credential));
    this.#origins.set(connection, { address, credential });
  }

  close(): void {
    this.#http.close();
  }

  #proposerAt(address: string, credential: string | undefined): string | undefined {
    return this.#endpoints.find((each) => each.address === address && each.credential === credential)?.proposer;
  }

  async #serve(request: IncomingMessage, response: ServerResponse, connection: Connection): Promise<void> {
    const origin = this.#origins.get(connection) as Origin;
    const credential = origin.credential ?? tokenDigest(request);
    const proposer = this.#proposerAt(origin.address, credential);
    this.#http.assign(connection, proposer);
    if (proposer === undefined) {
      // A socket that proves a credential was admitted when it connected, so its endpoint has closed since.
      const httpError = origin.credential ? ENDPOINT_CLOSED : UNAUTHORIZED;
      return send(response, this.#refuse(httpError), { close: true });
    }

    const session = this.#sessions.get(proposer) as ProposerSession;
    const hangUp = new AbortController();
    response.once('close', () => {
      if (!response.writableEnded) hangUp.abort();
    });
    const stillAdmitted = (): boolean => !session.closed && this.#proposerAt(origin.address, credential) === proposer;
    const { arrivedAt } = connection;
    try {
      const reply = await answerProposer({ request, session, arrivedAt, hungUp: hangUp.signal, stillAdmitted });
      send(response, reply, { close: !stillAdmitted() });
    } catch (error) {
      const httpError = error instanceof HttpError ? error : INTERNAL;
      const { collection, name } = resourceOf(request);
      const action = collection === 'actions' ? name : undefined;
      // The runtime hears first, so that the target is being stopped when the proposer learns of the refusal.
      if (request.method === 'POST') await session.dropped(httpError.code, action);
      send(response, this.#refuse(httpError), { close: !stillAdmitted() });
    }
  }

  #refuse({ status, code, message }: HttpError): JsonReply {
    this.outputs.refused(code);
    return { status, json: `${JSON.stringify({ error: { code, message } })}\n` };
  }
}

function tokenDigest({ headers }: IncomingMessage): string | undefined {
  const token = /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1];
  return token === undefined ? undefined : digest(token);
}

function send(response: ServerResponse, { status, json, headers }: JsonReply, { close }: { close: boolean }): void {
  response.writeHead(status, {
    'content-type': 'application/json',
    'content-length': Buffer.byteLength(json),
    'cache-control': 'no-store',
    ...(status === 401 && { 'www-authenticate': 'Bearer' }),
    ...(status === 429 && { 'retry-after': '1' }),
    ...(close && { connection: 'close' }),
    ...headers,
  });
  response.end(json);
}
