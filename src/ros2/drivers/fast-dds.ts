import { fileURLToPath } from 'node:url';

/** The first release of each 2.x series whose leases work, for the series that have one. */
const FIRST_SOUND_PATCH: Record<number, number> = { 6: 8, 10: 4, 13: 4, 14: 1 };

/** The path of a profile in the package's config folder. */
export function fastDdsProfile(name: 'fastdds' | 'fastdds-loopback' | 'fastdds3-loopback'): string {
  return fileURLToPath(new URL(`../../../config/${name}.xml`, import.meta.url));
}

/** The variables that give a node Interlock's profile. Fast DDS takes one profile, so the user's own choice stands. */
export function fastDdsSettings(env: NodeJS.ProcessEnv): Record<string, string> {
  const own = env.FASTRTPS_DEFAULT_PROFILES_FILE || env.FASTDDS_DEFAULT_PROFILES_FILE || env.FASTDDS_BUILTIN_TRANSPORTS;
  if (own) return {};
  if (env.ROS_LOCALHOST_ONLY !== '1') return { FASTRTPS_DEFAULT_PROFILES_FILE: fastDdsProfile('fastdds') };
  // ROS 2's own way of keeping to localhost adds shared memory.
  return {
    FASTRTPS_DEFAULT_PROFILES_FILE: fastDdsProfile('fastdds-loopback'),
    FASTDDS_DEFAULT_PROFILES_FILE: fastDdsProfile('fastdds3-loopback'),
    ROS_LOCALHOST_ONLY: '0',
  };
}

/** Earlier releases take any participant's sign of life for every other's, so a dead publisher's lease never ends. */
export function fastDdsEndsLeases(major: number, minor: number, patch: number): boolean {
  return major > 2 || (major === 2 && patch >= (FIRST_SOUND_PATCH[minor] ?? Infinity));
}
