import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { isMainThread } from 'node:worker_threads';
import { InterlockError } from '../../../core/errors.js';
import { CYCLONE_INTERNAL } from '../cyclone-settings.js';
import type { NodeOptions } from '../driver.js';
import { fastDdsEndsLeases, fastDdsSettings } from '../fast-dds.js';
import { RMW } from './rcl.js';

/** Other middleware, such as Zenoh, accepts ROS 2's security settings and does not apply the permissions. */
const PROVEN_RMW = /^rmw_(cyclonedds|fastrtps|fastrtps_dynamic)_cpp$/;
/** CYCLONEDDS_URI overrides these. A killed node leaves the graph soon. */
const CYCLONE_DEFAULTS = [
  '<Discovery><LeaseDuration>4s</LeaseDuration><SPDPInterval>1s</SPDPInterval></Discovery>',
  `<Internal>${CYCLONE_INTERNAL}</Internal>`,
].join('');

export const IS_CYCLONE = RMW === 'rmw_cyclonedds_cpp';

export function checkMiddleware(): void {
  if (PROVEN_RMW.test(RMW)) return;
  const fix = 'Set RMW_IMPLEMENTATION to rmw_cyclonedds_cpp or rmw_fastrtps_cpp.';
  throw new InterlockError('refused', `${RMW} is not known to enforce the keystore's permissions. ${fix}`);
}

/**
 * Whether the middleware ends a dead publisher's lease. Neither rmw nor Fast DDS has a function that gives Fast DDS's
 * version, so it is read from the name of the library that this process has loaded. An unknown version is not trusted.
 */
export function middlewareEndsLeases(): boolean {
  if (IS_CYCLONE) return true;
  const version = /\/libfast(?:rtps|dds)\.so\.(\d+)\.(\d+)\.(\d+)/.exec(readFileSync('/proc/self/maps', 'utf8'));
  return version !== null && fastDdsEndsLeases(Number(version[1]), Number(version[2]), Number(version[3]));
}

/** rcl takes its security settings from the environment alone, so they are set there while `create` runs. */
export function withSecurity<Created>({ security }: NodeOptions, create: () => Created): Created {
  if (!isMainThread) {
    throw new InterlockError('usage', "a worker thread cannot set rcl's environment. Use the main one.");
  }
  const settings = Object.entries({
    ROS_SECURITY_ENABLE: 'true',
    ROS_SECURITY_STRATEGY: 'Enforce',
    ROS_SECURITY_KEYSTORE: resolve(security.keystore),
    ROS_SECURITY_ENCLAVE_OVERRIDE: security.enclave,
    CYCLONEDDS_URI: `<CycloneDDS><Domain>${CYCLONE_DEFAULTS}</Domain></CycloneDDS>,${process.env.CYCLONEDDS_URI ?? ''}`,
    ...(IS_CYCLONE ? {} : fastDdsSettings(process.env)),
  }).map(([key, value]) => ({ key, value, before: process.env[key] }));
  try {
    for (const { key, value } of settings) process.env[key] = value;
    return create();
  } finally {
    for (const { key, before } of settings) {
      if (before === undefined) delete process.env[key];
      else process.env[key] = before;
    }
  }
}
