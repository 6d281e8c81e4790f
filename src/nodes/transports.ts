// Picks, from the transports of a manifest's domains, the one that serves a proposer or an adapter.
import { InterlockError } from '../core/errors.js';
import type { Manifest, Proposer } from '../core/manifest/schema.js';
import type { LinkTransport, ProposalTransport, Transports } from '../core/transports.js';

export async function proposalTransportOf(
  all: Transports[],
  manifest: Manifest,
  proposer: Proposer,
): Promise<ProposalTransport> {
  const via = proposer.via ?? all.map((transports) => transports.defaultVia?.(manifest, proposer)).find(Boolean);
  const open = all.flatMap(({ proposals }) => Object.entries(proposals ?? {})).find(([name]) => name === via)?.[1];
  if (!open) throw new InterlockError('refused', `no domain has a transport for proposals via ${via}`);
  return open(manifest);
}

export async function linkTransportOf(all: Transports[], manifest: Manifest, adapter: string): Promise<LinkTransport> {
  for (const transports of all) {
    const transport = await transports.link?.(manifest, adapter);
    if (transport) return transport;
  }
  throw new InterlockError('refused', `no domain has a transport for the link of adapter ${adapter}`);
}
