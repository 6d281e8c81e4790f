import { readFileSync } from 'node:fs';
import { isCyclone } from './addon.js';

/** The first sound release of each 2.x series of Fast DDS that has one. */
const FIRST_SOUND_PATCH: Record<number, number> = { 6: 8, 10: 4, 13: 4, 14: 1 };

/** Earlier releases take any participant's sign of life for every other's, so a dead publisher's lease never ends. */
export function fastDdsEndsLeases(major: number, minor: number, patch: number): boolean {
  return major > 2 || (major === 2 && patch >= (FIRST_SOUND_PATCH[minor] ?? Infinity));
}

/** Whether the sourced middleware ends a dead publisher's lease. Fast DDS states its version only in its file's name. */
export function middlewareEndsLeases(): boolean {
  if (isCyclone()) return true;
  const version = /\/libfast(?:rtps|dds)\.so\.(\d+)\.(\d+)\.(\d+)/.exec(readFileSync('/proc/self/maps', 'utf8'));
  return version !== null && fastDdsEndsLeases(Number(version[1]), Number(version[2]), Number(version[3]));
}
