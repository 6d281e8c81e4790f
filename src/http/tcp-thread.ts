// The thread that serves `via: http`. An address is HOST:PORT, and a credential is the SHA-256 of a token.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { BACKLOG } from './fair-server.js';
import { runProposalThread } from './proposal-thread.js';

runProposalThread('http', async ({ address }, accept) => {
  const colon = address.lastIndexOf(':');
  const host = address.slice(0, colon);
  const port = Number(address.slice(colon + 1));
  const tcp = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => accept(socket)).on('error', () => {});
  await once(tcp.listen({ host, port, backlog: BACKLOG }), 'listening');
  return { close: () => void tcp.close() };
});
