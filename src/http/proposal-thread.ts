import type { Socket } from 'node:net';
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { InterlockError, messageOf } from '../core/errors.js';
import { broadcastCounts } from './counts.js';
import type { Endpoint, FromServer, ToServer } from './proposal-messages.js';
import { ProposalServer } from './proposal-server.js';

/** How long the last answers have to leave before the thread ends. */
const FLUSH_MS = 50;

export interface Listener {
  /** Is told the credentials of its address's endpoints, whenever they change. */
  permit?(credentials: string[]): void;
  close(): void;
}

/** Listens at an endpoint's address. `accept` is given a credential where the socket itself proves one. */
export type Listen = (first: Endpoint, accept: (socket: Socket, credential?: string) => void) => Promise<Listener>;

/** The whole work of a thread that a ProposalRelay starts. Endpoints with one address share a listener. */
export function runProposalThread(via: string, listen: Listen): void {
  const commandThread = parentPort as MessagePort;
  const send = (message: FromServer) => commandThread.postMessage(message);
  const counts = broadcastCounts(workerData);
  const listeners = new Map<string, Listener>();
  const server = new ProposalServer({
    send: (proposer, calls) => send({ type: 'calls', proposer, calls }),
    refused: (cause) => counts.add('http_refused', { server: via, cause }),
  });

  async function open(endpoint: Endpoint): Promise<void> {
    const { address } = endpoint;
    const shared = listeners.get(address);
    if (shared) shared.permit?.([...server.credentialsAt(address), endpoint.credential]);
    else listeners.set(address, await listen(endpoint, (socket, proven) => server.accept(socket, address, proven)));
    server.add(endpoint);
  }

  function close(endpoint: Endpoint): void {
    const { address } = endpoint;
    server.remove(endpoint);
    const credentials = server.credentialsAt(address);
    if (credentials.length > 0) {
      listeners.get(address)?.permit?.(credentials);
      return;
    }
    listeners.get(address)?.close();
    listeners.delete(address);
  }

  async function change(type: 'open' | 'close', endpoint: Endpoint): Promise<void> {
    try {
      if (type === 'open') await open(endpoint);
      else close(endpoint);
      send({ type: 'done', id: endpoint.id });
    } catch (error) {
      const code = error instanceof InterlockError ? error.code : 'unreadable';
      send({ type: 'done', id: endpoint.id, error: { code, message: messageOf(error) } });
    }
  }

  function end(): void {
    server.close();
    commandThread.close();
  }

  let changes = Promise.resolve();
  commandThread.on('message', (message: ToServer) => {
    if (message.type === 'news') server.deskOf(message.proposer)?.hear(message.news);
    else if (message.type === 'end') setTimeout(end, FLUSH_MS);
    else changes = changes.then(() => change(message.type, message.endpoint));
  });
}
