import { partiesOf } from '../../core/manifest/parties.js';
import type { Boundary, Manifest } from '../../core/manifest/schema.js';
import { type Channel, channelsOf } from '../channels.js';
import { DISCOVERY_GRANTS, ddsTopics, OPERATIONS, requiredGrants, type Topics, unite } from '../grants.js';
import { hasRosTarget, type Medium } from '../names.js';
import type { Waiver } from './findings.js';

/** What is to be proven, in enclaves and ROS 2 names. */
export interface Claim {
  channels: Omit<Channel, 'boundaries'>[];
  /** Every untrusted enclave. */
  proposers: string[];
  /** The enclaves that must be in the keystore, besides those in `needs`. */
  present: string[];
  /** The adapter, and the runtime if there is one, with the DDS topics that each must have. */
  needs: Map<string, Topics>;
  /** The DDS topics of all proposals, which are meant for the runtime whoever else may read them. */
  proposals: Set<string>;
  waivers: Waiver[];
  /** Other writers of the target are accepted without a waiver, so what reaches them matters too. */
  sharesTarget: boolean;
}

export interface TargetClaim {
  medium: Medium;
  /** Absolute, such as `/cmd_vel`. */
  name: string;
  adapter: string;
  proposers: string[];
  waivers?: Waiver[];
}

export function targetClaim({ medium, name, adapter, proposers, waivers = [] }: TargetClaim): Claim {
  return {
    channels: [{ role: 'target', medium, name, from: [adapter], to: [] }],
    proposers,
    present: proposers,
    needs: new Map([[adapter, unite([DISCOVERY_GRANTS, ddsTopics(OPERATIONS[medium].send, name)])]]),
    proposals: new Set(),
    waivers,
    sharesTarget: false,
  };
}

/** Gives the claim of each of a manifest's boundaries. It holds only what that boundary depends on. */
export function boundaryClaims(manifest: Manifest): (boundary: Boundary, waivers: Waiver[]) => Claim {
  const all = channelsOf(manifest);
  const required = requiredGrants(manifest);
  const proposers = [...new Set(partiesOf(manifest).map(({ isolation }) => isolation.credentials))];
  const topicsOf = ({ medium, name }: Channel) => Object.values(ddsTopics(OPERATIONS[medium].send, name)).flat();
  const carried = new Set(all.flatMap(topicsOf));
  const proposed = new Set(all.filter(({ role }) => role === 'proposal').flatMap(topicsOf));

  return (boundary, waivers) => {
    const proposals = all.filter(({ role, boundaries }) => role === 'proposal' && boundaries.includes(boundary.id));
    const present = proposals.flatMap(({ from }) => from);
    const channels = all.filter(({ role, to, boundaries }) =>
      role === 'decision'
        ? present.includes(to[0] as string)
        : boundaries.length === 0 || boundaries.includes(boundary.id),
    );
    const own = new Set(channels.flatMap(topicsOf));
    // A topic that only another boundary uses is not this one's concern.
    const relevant = (topics: string[] = []) => topics.filter((topic) => own.has(topic) || !carried.has(topic));
    const trusted = [manifest.runtime.identity, ...(hasRosTarget(boundary) ? [boundary.adapter.identity] : [])];
    const needsOf = (enclave: string) => ({
      publish: relevant(required[enclave]?.publish),
      subscribe: relevant(required[enclave]?.subscribe),
    });
    return {
      channels: channels.filter(({ role }) => role !== 'diagnostics'),
      proposers,
      present,
      needs: new Map(trusted.map((enclave) => [enclave, needsOf(enclave)])),
      proposals: proposed,
      waivers,
      sharesTarget: !boundary.requirements.exclusive,
    };
  };
}
