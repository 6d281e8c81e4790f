import { InterlockError } from '../../core/errors.js';
import type { ProposalTransport } from '../../core/transports.js';
import { layout } from '../../deployment/files.js';
import { accountOf } from '../../os/accounts.js';
import { ProposalApi } from './api.js';

/** `via: unix`: HTTP on `DIR/run/PROPOSER.sock`, for the proposer's own user and nobody else, not even root. */
export function socketProposalTransport(dir: string): ProposalTransport {
  const api = new ProposalApi({ via: 'unix', log: layout.log(dir) });
  return {
    endpoint(proposer, manifest, intake) {
      const entry = manifest.proposers[proposer]?.isolation as string;
      const user = manifest.isolation[entry]?.user;
      return {
        address: `unix ${proposer}`,
        usage: user,
        async open() {
          const account = user === undefined ? undefined : accountOf(user);
          if (!account) {
            const fault = user === undefined ? 'is missing' : `names "${user}", who is no user of this machine`;
            const fix = `Name the Unix user that ${proposer} runs as, or create that user.`;
            throw new InterlockError('refused', `${layout.manifest(dir)}: isolation.${entry}.user ${fault}. ${fix}`);
          }
          const address = layout.proposalSocket(dir, proposer);
          return api.open({ proposer, address, credential: `${account.uid}` }, intake);
        },
      };
    },
  };
}
