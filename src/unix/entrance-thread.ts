// The thread that serves `via: unix`. An address is a socket's path, and a credential is a user id.
import { runProposalThread } from '../http/proposal-thread.js';
import { listen } from './sockets.js';

runProposalThread('unix', async ({ address, credential }, accept) => {
  const listening = await listen(address, [Number(credential)], (socket, uid) => accept(socket, `${uid}`));
  return { permit: (credentials) => listening.permit(credentials.map(Number)), close: listening.close };
});
