import { once } from 'node:events';
import { createServer, type Server, type Socket } from 'node:net';

/** How many connections may wait in the kernel, which drops those that come after. */
const BACKLOG = 4096;

/** Rejects if the address cannot be had. Port 0 takes any free one. */
export async function listenTcp(host: string, port: number, accept: (socket: Socket) => void): Promise<Server> {
  const server = createServer({ allowHalfOpen: true, noDelay: true }, accept);
  await once(server.listen({ host, port, backlog: BACKLOG }), 'listening');
  return server;
}
