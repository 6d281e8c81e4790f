import { closeSync, fsyncSync, mkdirSync, openSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { DeploymentPaths } from '../core/domain.js';
import { attempt, InterlockError, messageOf } from '../core/errors.js';
import type { Signed } from '../core/protocol/packet.js';
import { readText } from '../os/text-file.js';

const FILE_CLOCK_TICK_MS = 20;

/** Where things lie in a deployment folder. */
export const layout = {
  manifest: (dir: string) => join(dir, 'manifest.yaml'),
  trust: (dir: string) => join(dir, 'trust.yaml'),
  keys: (dir: string) => join(dir, 'keys'),
  key: (dir: string, owner: string, kid: string) => join(dir, 'keys', `${owner}.${kid}.key`),
  bundles: (dir: string) => join(dir, 'bundles'),
  bundle: (dir: string, version: number | 'active') => join(dir, 'bundles', `${version}.json`),
  /** Signed approvals and revocations, which the nodes pick up. */
  inbox: (dir: string) => join(dir, 'inbox'),
  state: (dir: string) => join(dir, 'state'),
  log: (dir: string) => join(dir, 'state', 'runtime.db'),
  ledger: (dir: string, adapter: string) => join(dir, 'state', `adapter.${adapter}.db`),
  /** Where the running runtime's HTTP server is. */
  address: (dir: string) => join(dir, 'state', 'runtime.url'),
  /** The secret that lets the status page read the log. */
  pageToken: (dir: string) => join(dir, 'state', 'page.token'),
  proposalSocket: (dir: string, proposer: string) => join(dir, 'run', `${proposer}.sock`),
  linkSocket: (dir: string, adapter: string) => join(dir, 'run', `${adapter}.link.sock`),
};

/** The parts of a deployment folder that decide what is enacted. */
const GUARDED = ['trust.yaml', 'manifest.yaml', 'keys', 'bundles', 'inbox', 'state', 'run'];

/** The absolute paths that the Unix boundary must know of. */
export function pathsOf(folder: string): DeploymentPaths {
  const dir = resolve(folder);
  return { dir, manifest: layout.manifest(dir), guarded: GUARDED.map((name) => join(dir, name)) };
}

/** A reader sees the old content or the new, never a part. */
export function writeWhole(file: string, text: string, mode = 0o644): void {
  const temporary = `${file}.${process.pid}.tmp`;
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(temporary, text, { mode, flush: true });
    renameSync(temporary, file);
  } catch (error) {
    attempt(() => rmSync(temporary));
    throw new InterlockError('unreadable', `${file}: it could not be written: ${messageOf(error)}`, { cause: error });
  }
  // A folder may be writable but closed to listing, and then cannot be synced.
  attempt(() => syncFolder(dirname(file)));
}

/** Makes a rename outlast power loss, so that trust.yaml never lists a key whose file is gone. */
function syncFolder(folder: string): void {
  const descriptor = openSync(folder, 'r');
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

export function readSigned(file: string, fix?: string): Signed {
  const text = readText(file, fix);
  const { body, signature } = attempt(() => JSON.parse(text)) ?? {};
  if (typeof body === 'string' && typeof signature === 'string') return { body, signature };
  const problem = 'it is not a signed document, which is JSON with a body and a signature';
  throw new InterlockError('unreadable', `${file}: ${problem}`);
}

export function writeSigned(file: string, { body, signature }: Signed): void {
  writeWhole(file, `${JSON.stringify({ body, signature })}\n`);
}

/** Gives a function that tells whether a file or a folder's listing has changed since it last asked. */
export function changeDetector(path: string): () => boolean {
  let last: string | undefined;
  return () => {
    const stats = statSync(path, { throwIfNoEntry: false });
    // A second change within the file system's clock tick would look like the first. So a fresh change counts once
    // more when that tick is over.
    const fresh = Math.abs(Date.now() - (stats?.ctimeMs ?? 0)) < FILE_CLOCK_TICK_MS;
    const current = `${stats?.ino} ${stats?.size} ${stats?.ctimeMs} ${fresh}`;
    const changed = current !== last;
    last = current;
    return changed;
  };
}

/** Closed to others: whoever can read a SQLite file can also hold locks on it. */
export function makeStateFolder(dir: string): void {
  mkdirSync(layout.state(dir), { recursive: true, mode: 0o770 });
}
