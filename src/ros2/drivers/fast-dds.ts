import { fileURLToPath } from 'node:url';

/** The path of a profile in the package's config folder. */
export function fastDdsProfile(name: 'fastdds' | 'fastdds-loopback' | 'fastdds3-loopback'): string {
  return fileURLToPath(new URL(`../../../config/${name}.xml`, import.meta.url));
}

/** The variables that give a node Interlock's profile. Fast DDS takes one profile, so the user's own choice stands. */
export function fastDdsSettings(env: NodeJS.ProcessEnv): Record<string, string> {
  if (env.FASTRTPS_DEFAULT_PROFILES_FILE || env.FASTDDS_DEFAULT_PROFILES_FILE || env.FASTDDS_BUILTIN_TRANSPORTS)
    return {};
  if (env.ROS_LOCALHOST_ONLY !== '1') return { FASTRTPS_DEFAULT_PROFILES_FILE: fastDdsProfile('fastdds') };
  // ROS 2's own way of keeping to localhost adds shared memory.
  return {
    FASTRTPS_DEFAULT_PROFILES_FILE: fastDdsProfile('fastdds-loopback'),
    FASTDDS_DEFAULT_PROFILES_FILE: fastDdsProfile('fastdds3-loopback'),
    ROS_LOCALHOST_ONLY: '0',
  };
}
