// The thread that serves `via: unix`. An address is a socket's path, and a credential is a user id.

import { listen } from '../unix/sockets.js';
import { runProposalThread } from './proposal-thread.js';

runProposalThread('unix', async ({ address, credential }, accept) => {
  const listening = await listen(address, [Number(credential)], (socket, uid) => accept(socket, `${uid}`));
  return { permit: (credentials) => listening.permit(credentials.map(Number)), close: listening.close };
});
