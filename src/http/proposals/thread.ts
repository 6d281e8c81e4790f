// The thread that serves proposers. It listens where the command thread tells it to.
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { InterlockError, messageOf } from '../../core/errors.js';
import { broadcastCounts } from '../counts.js';
import { listenTcp } from '../server/tcp.js';
import type { FromProposalThread, HttpEndpoint, ProposalThreadData, ToProposalThread } from './messages.js';
import { ProposalServer } from './server.js';

/** How long the last answers have to leave before the thread ends. */
const FLUSH_MS = 50;

interface Listener {
  /** Is told the credentials of its address's endpoints, whenever they change. */
  permit?(credentials: string[]): void;
  close(): void;
}

const commandThread = parentPort as MessagePort;
const { via, log } = workerData as ProposalThreadData;
const counts = broadcastCounts(log);
const server = new ProposalServer({
  send: (proposer, calls) => send({ type: 'calls', proposer, calls }),
  refused: (cause) => counts.add('http_refused', { server: via, cause }),
});
/** By address. Endpoints with one address share a listener. */
const listeners = new Map<string, Listener>();

function send(message: FromProposalThread): void {
  commandThread.postMessage(message);
}

async function tcpListener({ address }: HttpEndpoint): Promise<Listener> {
  const colon = address.lastIndexOf(':');
  const host = address.slice(0, colon);
  const port = Number(address.slice(colon + 1));
  const tcp = await listenTcp(host, port, (socket) => server.accept(socket, address));
  // A connection that could not be accepted must not end the thread.
  tcp.on('error', () => {});
  return tcp;
}

async function unixListener({ address, credential }: HttpEndpoint): Promise<Listener> {
  // This loads native code, which a thread that serves TCP does not need.
  const { listen } = await import('../../unix/sockets.js');
  const unix = await listen(address, [Number(credential)], (socket, uid) => server.accept(socket, address, `${uid}`));
  return { permit: (credentials) => unix.permit(credentials.map(Number)), close: unix.close };
}

async function open(endpoint: HttpEndpoint): Promise<void> {
  const { address, credential } = endpoint;
  const shared = listeners.get(address);
  const listen = via === 'http' ? tcpListener : unixListener;
  if (shared) shared.permit?.([...server.credentialsAt(address), credential]);
  else listeners.set(address, await listen(endpoint));
  server.add(endpoint);
}

function close(endpoint: HttpEndpoint): void {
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

async function change(type: 'open' | 'close', endpoint: HttpEndpoint): Promise<void> {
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

/** Endpoints change one at a time, in the order that was asked for. */
let changes = Promise.resolve();
commandThread.on('message', (message: ToProposalThread) => {
  if (message.type === 'result') server.sessionOf(message.proposer)?.receive(message.result);
  else if (message.type === 'end') setTimeout(end, FLUSH_MS);
  else changes = changes.then(() => change(message.type, message.endpoint));
});
