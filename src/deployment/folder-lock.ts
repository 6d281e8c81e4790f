import { chmodSync, chownSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { attempt, InterlockError, messageOf } from '../core/errors.js';
import { takeLock } from '../core/store/database.js';
import { ignoreSecrets } from './gitignore.js';

const TIMEOUT_MS = 120_000;
const POLL_MS = 25;

/**
 * Runs `work` while no other command changes the folder, and with its secrets kept out of git. The kernel holds the
 * lock, so a command that is killed leaves none behind. `work` must not call this again.
 */
export async function changeFolder<T>(dir: string, work: () => T | Promise<T>): Promise<T> {
  const lock = await waitForLock(dir);
  try {
    ignoreSecrets(dir);
    return await work();
  } finally {
    lock.close();
  }
}

/** It polls, since the holder may be another call in this same process. */
async function waitForLock(dir: string): Promise<{ close(): void }> {
  const name = join(dir, '.interlock');
  const deadline = performance.now() + TIMEOUT_MS;
  while (performance.now() < deadline) {
    try {
      createLockFile(`${name}.lock`, dir);
      return takeLock(name, 0);
    } catch (error) {
      const heldByAnother = error instanceof InterlockError;
      const fix = 'Run this as a user who may change the folder';
      if (!heldByAnother) throw new InterlockError('unreadable', `${name}.lock: ${messageOf(error)}. ${fix}`);
    }
    await sleep(POLL_MS);
  }
  throw new InterlockError('refused', `another command has been changing ${dir} for two minutes; end it first`);
}

/** Whoever can read a file can hold a lock on it, so this one is open only to those who may write the folder. */
function createLockFile(file: string, dir: string): void {
  try {
    writeFileSync(file, '', { flag: 'wx', mode: 0o600 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EEXIST') return;
    throw error;
  }
  const { uid, gid, mode } = statSync(dir);
  const write = mode & 0o222;
  const read = write << 1;
  chmodSync(file, read | write);
  // Only root can give a file away, and only a member can give it to a group.
  attempt(() => chownSync(file, process.getuid?.() === 0 ? uid : -1, gid));
}
