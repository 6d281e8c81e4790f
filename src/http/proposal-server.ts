import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { digest } from '../core/protocol/canonical.js';
import type { Connection } from './connection.js';
import { FairServer } from './fair-server.js';
import { IntakeQueue } from './intake-queue.js';
import { Desk } from './proposal-desk.js';
import type { Endpoint, IntakeCall } from './proposal-messages.js';
import { CLOSED, type Reply, resourceOf, route } from './proposal-routes.js';
import { Refusal } from './refusal.js';

const CPU_SHARE = 1 / 2;
const UNAUTHORIZED = new Refusal(401, 'unauthorized', 'Send "Authorization: Bearer TOKEN" with the proposer\'s token.');
const INTERNAL = new Refusal(500, 'internal', 'The runtime failed on this request.');

export interface ProposalServerOutputs {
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
      if (proposer !== undefined) this.#desks.get(proposer)?.dropped(cause);
    },
  });
  /** Oldest first, so that a bundle that is still being proven takes no credential from the live one. */
  #endpoints: Endpoint[] = [];
  /** A proposer keeps its desk, with its limits and outcomes, for as long as it has any endpoint. */
  readonly #desks = new Map<string, Desk>();
  readonly #origins = new WeakMap<Connection, Origin>();

  constructor(private readonly outputs: ProposalServerOutputs) {}

  add(endpoint: Endpoint): void {
    const { proposer } = endpoint;
    this.#endpoints.push(endpoint);
    if (this.#desks.has(proposer)) return;
    const queue = new IntakeQueue((calls) => this.outputs.send(proposer, calls));
    this.#desks.set(proposer, new Desk(queue, () => this.#http.refund(proposer)));
  }

  remove({ id, proposer }: Endpoint): void {
    this.#endpoints = this.#endpoints.filter((endpoint) => endpoint.id !== id);
    if (this.#endpoints.some((endpoint) => endpoint.proposer === proposer)) return;
    this.#desks.get(proposer)?.close();
    this.#desks.delete(proposer);
  }

  credentialsAt(address: string): string[] {
    return this.#endpoints.filter((endpoint) => endpoint.address === address).map(({ credential }) => credential);
  }

  deskOf(proposer: string): Desk | undefined {
    return this.#desks.get(proposer);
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
    if (proposer === undefined) return send(response, this.#refuse(origin.credential ? CLOSED : UNAUTHORIZED), true);

    const desk = this.#desks.get(proposer) as Desk;
    const hangUp = new AbortController();
    response.once('close', () => response.writableEnded || hangUp.abort());
    const stillAdmitted = () => !desk.closed && this.#proposerAt(origin.address, credential) === proposer;
    const { arrivedAt } = connection;
    try {
      const reply = await route({ request, desk, arrivedAt, gone: hangUp.signal, stillAdmitted });
      send(response, reply, !stillAdmitted());
    } catch (error) {
      const refusal = error instanceof Refusal ? error : INTERNAL;
      const { collection, name } = resourceOf(request);
      const action = collection === 'actions' ? name : undefined;
      // The runtime hears first, so that the target is being stopped when the proposer learns of the refusal.
      if (request.method === 'POST') await desk.dropped(refusal.code, action);
      send(response, this.#refuse(refusal), !stillAdmitted());
    }
  }

  #refuse({ status, code, message }: Refusal): Reply {
    this.outputs.refused(code);
    return { status, json: `${JSON.stringify({ error: { code, message } })}\n` };
  }
}

function tokenDigest({ headers }: IncomingMessage): string | undefined {
  const token = /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1];
  return token === undefined ? undefined : digest(token);
}

function send(response: ServerResponse, { status, json, headers }: Reply, last: boolean): void {
  response.writeHead(status, {
    'content-type': 'application/json',
    'content-length': Buffer.byteLength(json),
    'cache-control': 'no-store',
    ...(status === 401 && { 'www-authenticate': 'Bearer' }),
    ...(status === 429 && { 'retry-after': '1' }),
    ...(last && { connection: 'close' }),
    ...headers,
  });
  response.end(json);
}
