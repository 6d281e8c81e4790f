import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { ClientGroup } from './client-group.js';
import { Connection, SLICE_BYTES } from './connection.js';
import { CpuShare } from './cpu-share.js';

/** The runtime has three such servers at most, and must fit in 1,024 file descriptors. */
const MAX_CONNECTIONS = 256;
const MAX_IN_GROUP = 128;
const ANONYMOUS_TURNS_PER_SECOND = 400;
const CLIENT_TURNS_PER_SECOND = 1000;
const RETRY_MS = 5;
const REQUEST_MS = 5000;

interface FairServerOptions {
  /** The most of one core that this thread may use. */
  cpuShare: number;
  serve(request: IncomingMessage, response: ServerResponse, connection: Connection): void;
  /** A connection was closed before `serve` saw its request. `client` is given if that client lost input by it. */
  shed(cause: string, client?: string): void;
}

/**
 * An HTTP server, for a worker thread, on which no client can keep another waiting for long. Each known client has a
 * group of connections, and anonymous clients share one. A group gets one turn in each round: one request, or one
 * slice of a body. When there are too many connections, the largest group loses one, so a newcomer always gets in.
 */
export class FairServer {
  readonly #http = createServer({
    headersTimeout: REQUEST_MS,
    requestTimeout: REQUEST_MS,
    connectionsCheckingInterval: 250,
    requireHostHeader: false,
  });
  /** Connections that have sent nothing yet. */
  readonly #silent = new ClientGroup(0);
  readonly #anonymous = new ClientGroup(ANONYMOUS_TURNS_PER_SECOND);
  readonly #groups = [this.#silent, this.#anonymous];
  readonly #groupOf = new Map<Connection, ClientGroup>();
  readonly #cpu: CpuShare;
  #nextRound: NodeJS.Immediate | undefined;
  #retry: NodeJS.Timeout | undefined;

  constructor(private readonly options: FairServerOptions) {
    this.#cpu = new CpuShare(options.cpuShare);
    const serve = (request: IncomingMessage, response: ServerResponse): void => {
      const connection = request.socket as unknown as Connection;
      connection.began(request, response);
      options.serve(request, response, connection);
    };
    this.#http.on('request', serve).on('checkExpectation', serve);
    // Node starts to enforce the timeouts on this event.
    this.#http.emit('listening');
  }

  /** `client` is given where the socket itself proves who is connected. */
  accept(socket: Socket, client?: string): Connection {
    this.#cpu.sleepIfOver();
    let hasSent = false;
    const connection: Connection = new Connection(socket, {
      ready: () => {
        if (hasSent) return this.#enqueue(connection);
        hasSent = true;
        // The first turn waits for nobody: it may say who this is, or be a cancel.
        this.assign(connection, client);
        this.#http.emit('connection', connection);
        connection.feed();
      },
      wrote: (bytes) => this.#groupOf.get(connection)?.turns.charge(Math.floor(bytes / SLICE_BYTES)),
    });
    connection.once('close', () => this.#closed(connection, client));
    this.#join(connection, client === undefined ? this.#silent : this.#groupFor(client));
    return connection;
  }

  /** Says whose connection this is, as its latest request shows. */
  assign(connection: Connection, client: string | undefined): void {
    const current = this.#groupOf.get(connection);
    const group = this.#groupFor(client);
    if (!current || current === group) return;
    const waited = current.waiting.has(connection);
    current.remove(connection);
    this.#join(connection, group);
    if (waited) this.#enqueue(connection);
  }

  /** Gives back the turn of a request that another limit has let through. */
  refund(client: string): void {
    this.#groupFor(client).turns.charge(-1);
  }

  close(): void {
    this.#http.close();
    for (const connection of this.#groupOf.keys()) {
      this.#leave(connection);
      connection.destroy();
    }
  }

  #groupFor(client: string | undefined): ClientGroup {
    if (client === undefined) return this.#anonymous;
    const known = this.#groups.find((group) => group.client === client);
    if (known) return known;
    const group = new ClientGroup(CLIENT_TURNS_PER_SECOND, client);
    this.#groups.push(group);
    return group;
  }

  #join(connection: Connection, group: ClientGroup): void {
    if (group.connections.size >= MAX_IN_GROUP) this.#evictFrom(group);
    group.connections.add(connection);
    this.#groupOf.set(connection, group);
    if (this.#groupOf.size <= MAX_CONNECTIONS) return;
    const largest = this.#groups.reduce((one, other) => (other.connections.size > one.connections.size ? other : one));
    this.#evictFrom(largest);
  }

  #leave(connection: Connection): void {
    this.#groupOf.get(connection)?.remove(connection);
    this.#groupOf.delete(connection);
  }

  #evictFrom(group: ClientGroup): void {
    const connection = group.leastNeeded();
    this.#leave(connection);
    this.options.shed('too_many_connections', lostInput(connection) ? group.client : undefined);
    connection.destroy();
  }

  /** Input that is not HTTP carries no token, so it is a client's only where the socket proves that. */
  #closed(connection: Connection, provenClient: string | undefined): void {
    const group = this.#groupOf.get(connection);
    if (!group) return;
    this.#leave(connection);
    if (connection.unparsable && !connection.inBody) this.options.shed('not_http', provenClient);
    else if (lostInput(connection)) this.options.shed('incomplete', group.client);
  }

  #enqueue(connection: Connection): void {
    this.#groupOf.get(connection)?.waiting.add(connection);
    this.#nextRound ??= setImmediate(() => this.#round());
  }

  #round(): void {
    this.#nextRound = undefined;
    clearTimeout(this.#retry);
    this.#cpu.sleepIfOver();
    let fed = false;
    for (const group of this.#groups) if (group.takeTurn()) fed = true;
    if (this.#groups.every(({ waiting }) => waiting.size === 0)) return;
    if (fed) this.#nextRound ??= setImmediate(() => this.#round());
    else this.#retry = setTimeout(() => this.#round(), RETRY_MS);
  }
}

/** The rest of a body does not count: `serve` has seen that request, and hears that it was cut short. */
function lostInput(connection: Connection): boolean {
  return connection.hasUnread && !connection.inBody;
}
