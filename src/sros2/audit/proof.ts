import type { Validation } from '../../core/boundary/provider.js';
import { checkChannel } from './channel.js';
import type { Claim } from './claim.js';
import { expiryOf } from './expiry.js';
import { ASSUMPTIONS, conclude, type Fault, fault, listed, waiverFor } from './findings.js';
import { checkControls, checkDependencies, checkRelays } from './indirect.js';
import { checkKeyOwners, checkModes, type Guarded, keyFiles, trustFiles } from './keys.js';
import { checkNeeds } from './needs.js';
import type { Reach, TopicRoute } from './reach.js';

export interface Proof {
  validation: Validation;
  /** How each writer of the target gets there. */
  routes: TopicRoute[];
}

/** Proves a claim. `checkHost` is given the private keys and the trusted files on which the proof rests. */
export function prove(reach: Reach, claim: Claim, checkHost?: (keys: Guarded[], trust: Guarded[]) => Fault[]): Proof {
  const { keystore } = reach;
  const { proposers, waivers } = claim;
  const named = (names: Iterable<string>) => [...new Set(names)].flatMap((name) => keystore.enclaves.get(name) ?? []);
  const trusted = new Set(claim.needs.keys());
  const isOthers = (name: string) => !trusted.has(name) && !proposers.includes(name);
  const faults: Fault[][] = [keystore.faults, unknownEnclaves(reach, [...trusted, ...claim.present])];

  const channels = claim.channels.map((channel) => ({ ...channel, ...checkChannel(reach, claim, channel) }));
  const targets = channels.filter(({ role }) => role === 'target');
  const routes = targets.flatMap(({ senders }) => [...senders.values()]);
  const writers = routes.map(({ enclave }) => enclave.name).sort();
  const peers = named(channels.flatMap(({ peers }) => peers.map(({ name }) => name)));
  for (const channel of channels) faults.push(channel.faults);

  for (const enclave of named(trusted)) {
    faults.push(checkNeeds(reach, enclave, claim.needs.get(enclave.name) ?? { publish: [], subscribe: [] }, peers));
    faults.push(checkControls(reach, proposers, enclave.name));
  }
  for (const subject of writers.filter(isOthers)) {
    if (claim.sharesTarget || waiverFor({ code: 'other-writer', subject }, waivers))
      faults.push(checkRelays(reach, proposers, subject));
  }

  const sendersOn = (some: typeof channels) => some.flatMap(({ senders }) => [...senders.keys()]).filter(isOthers);
  const receivers = targets.flatMap(({ peers }) => peers.map(({ name }) => name)).filter(isOthers);
  const sensors = sendersOn(channels.filter(({ role }) => role === 'state'));
  const senders = sendersOn(channels.filter(({ from }) => from.length === 0));
  // A proposer that writes the target itself fails the proof beyond any waiver, so its other ways are not sought.
  const blocked = proposers.filter((name) => !writers.includes(name));
  faults.push(checkDependencies(reach, { ...claim, proposers: blocked }, { receivers, sensors, senders }));

  if (keystore.signed) {
    const keyHolders = named([...trusted, ...channels.flatMap(({ senders }) => [...senders.keys()])]);
    const keys = keyFiles(keystore, keyHolders);
    const trust = trustFiles(peers);
    faults.push(
      checkModes(
        keystore,
        keys.filter(({ enclave = '' }) => !proposers.includes(enclave)),
        trust,
      ),
    );
    faults.push(checkKeyOwners(keystore, named([...trusted, ...proposers]), trusted));
    faults.push(checkHost?.(keys, trust) ?? []);
  }
  const expiresAt = expiryOf(keystore, named([...trusted, ...receivers]));
  const validation = { ...conclude(faults.flat(), waivers), writers, assumptions: [...ASSUMPTIONS], expiresAt };
  return { validation, routes };
}

function unknownEnclaves({ keystore: { path, enclaves } }: Reach, names: string[]): Fault[] {
  return names
    .filter((name) => !enclaves.has(name))
    .map((name) =>
      fault(
        'unknown-enclave',
        { file: path },
        `There is no enclave ${name}; there is ${listed([...enclaves.keys()]) || 'none'}.`,
        name,
      ),
    );
}
