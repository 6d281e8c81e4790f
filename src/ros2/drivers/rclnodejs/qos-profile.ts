import type { Peer, Qos } from '../driver.js';
import { toMilliseconds, toNanoseconds } from '../time.js';

/** The members of `rmw_qos_profile_t` that the driver sets. */
export interface QosProfile {
  history: number;
  depth: number;
  reliability: number;
  durability: number;
  liveliness: number;
  liveliness_lease_duration: { sec: number; nsec: number };
}

const KEEP_LAST = 1;
const RELIABLE = 1;
const BEST_EFFORT = 2;
const TRANSIENT_LOCAL = 1;
const VOLATILE = 2;
const SYSTEM_DEFAULT = 0;
const AUTOMATIC = 1;
/** The most seconds that DDS can state, which stand for no limit. */
const FOREVER_S = 2 ** 31 - 1;

/** As ROS 2 documents `rmw_qos_profile_default` and `rmw_qos_profile_services_default`. */
export const DEFAULT_PROFILE = profileOf({ reliable: true, latched: false, depth: 10 });

/** `extraNs` is added to the lease, if there is one. */
export function profileOf({ reliable, latched, depth, leaseMs }: Qos, extraNs = 0): QosProfile {
  const leaseNs = leaseMs === undefined ? 0 : Number(toNanoseconds(leaseMs)) + extraNs;
  return {
    history: KEEP_LAST,
    depth,
    reliability: reliable ? RELIABLE : BEST_EFFORT,
    durability: latched ? TRANSIENT_LOCAL : VOLATILE,
    liveliness: leaseMs === undefined ? SYSTEM_DEFAULT : AUTOMATIC,
    liveliness_lease_duration: { sec: Math.floor(leaseNs / 1e9), nsec: leaseNs % 1e9 },
  };
}

/** A profile as the graph shows it. */
export interface GraphProfile {
  reliability: number;
  durability: number;
  liveliness_lease_duration: { seconds: bigint; nanoseconds: number };
}

export function peerOf(type: string, profile: GraphProfile): Peer {
  const { seconds, nanoseconds } = profile.liveliness_lease_duration;
  const leaseMs = Number(seconds) * 1000 + toMilliseconds(BigInt(nanoseconds));
  return {
    type,
    reliable: profile.reliability === RELIABLE,
    latched: profile.durability === TRANSIENT_LOCAL,
    leaseMs: leaseMs === 0 || seconds >= FOREVER_S ? Infinity : leaseMs,
  };
}
