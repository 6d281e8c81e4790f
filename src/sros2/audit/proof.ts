import type { Validation } from '../../core/boundary/provider.js';
import type { Topics } from '../grants.js';
import { type ChannelProof, checkChannel } from './channel.js';
import type { Claim } from './claim.js';
import { expiryOf } from './expiry.js';
import { ASSUMPTIONS, type AuditFault, conclude, fault, listed, waiverFor } from './findings.js';
import { checkControls, checkDependencies, checkRelays } from './indirect.js';
import { checkKeyOwners, checkModes, keyFiles, type ProtectedFile, trustFiles } from './keys.js';
import { checkNeeds } from './needs.js';
import type { Reach, TopicRoute } from './reach.js';

export interface Proof {
  validation: Validation;
  /** How each writer of the target gets there. */
  routes: TopicRoute[];
}

/** Checks this host's users against the private keys and the trusted files on which a proof rests. */
type HostCheck = (keys: ProtectedFile[], trust: ProtectedFile[]) => AuditFault[];

/** Every check of an SROS 2 proof. Each gives faults, and the claim is proven if none of them blocks. */
export function proveClaim(reach: Reach, claim: Claim, checkHost?: HostCheck): Proof {
  const { keystore } = reach;
  const { proposers, waivers } = claim;
  const trusted = new Set(claim.needs.keys());
  const isRobotNode = (name: string): boolean => !trusted.has(name) && !proposers.includes(name);

  // The keystore is intact, and has everyone whom the claim names.
  const faults: AuditFault[][] = [keystore.faults, unknownEnclaves(reach, [...trusted, ...claim.present])];

  // Each channel is protected, and only those who should can send on it.
  const channels = claim.channels.map((channel) => ({ ...channel, ...checkChannel(reach, claim, channel) }));
  for (const channel of channels) faults.push(channel.faults);
  const targets = channels.filter(({ role }) => role === 'target');
  const routes = targets.flatMap(({ senders }) => [...senders.values()]);
  const writers = routes.map(({ enclave }) => enclave.name).sort();
  const peers = reach.enclaves(channels.flatMap(({ peers }) => peers.map(({ name }) => name)));

  // The adapter and the runtime can do their jobs, and no proposer can reconfigure them.
  for (const enclave of reach.enclaves(trusted)) {
    faults.push(checkNeeds(reach, enclave, claim.needs.get(enclave.name) as Topics, peers));
    faults.push(checkControls(reach, proposers, enclave.name));
  }

  // No proposer can feed another accepted writer of the target.
  for (const subject of writers.filter(isRobotNode)) {
    const isAccepted = claim.sharesTarget || waiverFor({ code: 'other-writer', subject }, waivers);
    if (isAccepted) faults.push(checkRelays(reach, proposers, subject));
  }

  // No proposer can control the robot's own nodes. One that writes the target itself has failed the proof already.
  const sendersOn = (some: ChannelProof[]): string[] => some.flatMap(({ senders }) => [...senders.keys()]);
  const dependencies = {
    receivers: targets.flatMap(({ peers }) => peers.map(({ name }) => name)).filter(isRobotNode),
    sensors: sendersOn(channels.filter(({ role }) => role === 'state')).filter(isRobotNode),
    senders: sendersOn(channels.filter(({ from }) => from.length === 0)).filter(isRobotNode),
  };
  const blocked = proposers.filter((name) => !writers.includes(name));
  faults.push(checkDependencies(reach, { ...claim, proposers: blocked }, dependencies));

  // Nobody can take another's key, or change what an enclave trusts.
  if (keystore.signed) {
    const keys = keyFiles(keystore, reach.enclaves([...trusted, ...sendersOn(channels)]));
    const trust = trustFiles(peers);
    const othersKeys = keys.filter(({ enclave = '' }) => !proposers.includes(enclave));
    faults.push(checkModes(keystore, othersKeys, trust));
    faults.push(checkKeyOwners(keystore, reach.enclaves([...trusted, ...proposers]), trusted));
    faults.push(checkHost?.(keys, trust) ?? []);
  }

  const expiresAt = expiryOf(keystore, reach.enclaves([...trusted, ...dependencies.receivers]));
  const validation = { ...conclude(faults.flat(), waivers), writers, assumptions: [...ASSUMPTIONS], expiresAt };
  return { validation, routes };
}

function unknownEnclaves({ keystore: { path, enclaves } }: Reach, names: string[]): AuditFault[] {
  const unknown = names.filter((name) => !enclaves.has(name));
  return unknown.map((name) => {
    const message = `There is no enclave ${name}; there is ${listed([...enclaves.keys()]) || 'none'}.`;
    return fault('unknown-enclave', { file: path }, message, name);
  });
}
