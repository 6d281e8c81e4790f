// Records the state of the files that an audit reads, so that any later change shows.
import { lstatSync, readdirSync, readlinkSync, type Stats } from 'node:fs';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { attempt } from '../../core/errors.js';
import { STICKY } from '../../os/access.js';
import { readAcl } from '../../os/acl.js';
import { codeOf } from '../../os/libc.js';

/** One path, as it was before the audit read it. */
export interface PathState {
  path: string;
  /** False for the folders above a keystore, whose entries change all the time. Only who may use them counts. */
  withContent: boolean;
  state: string;
}

const UNREADABLE = ['EACCES', 'ENOENT', 'ENOTDIR', 'ENAMETOOLONG'];
const MAX_SYMLINKS = 40;
const MAX_PATHS = 2_000_000;
/** The longest that a file system's clock stands still: a kernel tick, or two seconds where it keeps no fractions. */
const TICK_MS = 20;
const COARSE_TICK_MS = 2000;

/** One system call for each path. A path that can no longer be looked at has changed. */
export function hasChanged(snapshot: PathState[]): boolean {
  try {
    return snapshot.some(({ path, withContent, state }) => stateOf(path, look(path), withContent) !== state);
  } catch {
    return true;
  }
}

/** Records these trees, and every folder and link on the way to them. Read the files only after it resolves. */
export async function takeSnapshot(roots: string[]): Promise<PathState[]> {
  const first = new Recording(roots);
  if (first.tickLeftMs === 0) return [...first.states.values()];
  // A second change within one tick of the clock leaves a time as it is. So the audit reads only after that tick, and
  // the files that a folder has gained by then are added.
  await setTimeout(first.tickLeftMs);
  const second = new Recording(roots);
  return [...new Map([...second.states, ...first.states]).values()];
}

class Recording {
  readonly states = new Map<string, PathState>();
  /** How long until no recorded file can change without getting a new time. */
  tickLeftMs = 0;
  readonly #resolved = new Map([['/', '/']]);
  /** A link in one of these folders cannot be changed to any effect without changing the folder. */
  readonly #coveringLinks = new Set<string>();

  constructor(roots: string[]) {
    const queue = [...roots];
    for (const path of queue) {
      if (queue.length > MAX_PATHS) throw new Error(`${roots[0]} leads to over ${MAX_PATHS} files`);
      try {
        const real = this.#follow(path);
        if (!real || this.states.get(real)?.withContent) continue;
        const leadsBackUp = !roots.includes(path) && path.startsWith(real.replace(/\/?$/, '/'));
        if (leadsBackUp || !this.#record(real, true)?.isDirectory()) continue;
        for (const name of readdirSync(real)) queue.push(`${real}/${name}`);
      } catch (error) {
        // The audit reports what cannot be read. What led here is recorded, so a repair shows.
        if (!UNREADABLE.includes(codeOf(error) ?? '')) throw error;
      }
    }
  }

  /** Resolves a path one name at a time, recording each step. It gives the real path, if there is one. */
  #follow(path: string, links = 0): string | undefined {
    if (this.#resolved.has(path)) return this.#resolved.get(path);
    const folder = this.#follow(dirname(path), links);
    if (!folder) return undefined;
    let real: string | undefined = join(folder, basename(path));
    const stats = this.#record(real, false);
    if (!stats || links > MAX_SYMLINKS) return undefined;
    if (stats.isSymbolicLink()) {
      const target = readlinkSync(real);
      real = this.#follow(isAbsolute(target) ? target : `${folder}/${target}`, links + 1);
    }
    if (real) this.#resolved.set(path, real);
    return real;
  }

  #record(path: string, withContent: boolean): Stats | undefined {
    const stats = look(path);
    if (stats?.isSymbolicLink() && this.#coveringLinks.has(dirname(path))) return stats;
    if (withContent || !this.states.has(path)) {
      this.states.set(path, { path, withContent, state: stateOf(path, stats, withContent) });
    }
    if (!stats || !hasContent(stats, withContent)) return stats;
    // In a sticky folder, it matters who owns a link.
    if (stats.isDirectory() && !(stats.mode & STICKY)) this.#coveringLinks.add(path);
    const tick = stats.ctimeMs % 1000 === 0 ? COARSE_TICK_MS : TICK_MS;
    const age = Math.max(0, Date.now() - stats.ctimeMs);
    this.tickLeftMs = Math.max(this.tickLeftMs, tick - age);
    return stats;
  }
}

function look(path: string): Stats | undefined {
  return lstatSync(path, { throwIfNoEntry: false });
}

function hasContent(stats: Stats, withContent: boolean): boolean {
  return withContent || !stats.isDirectory();
}

/** The kernel sets `ctime` at every change to an inode: its content, entries, mode, owner, ACL or links. */
function stateOf(path: string, stats: Stats | undefined, withContent: boolean): string {
  if (!stats) return 'absent';
  const { dev, ino, mode, uid, gid, size, ctimeMs } = stats;
  const detail = hasContent(stats, withContent) ? `${size} ${ctimeMs}` : JSON.stringify(attempt(() => readAcl(path)));
  return `${dev} ${ino} ${mode} ${uid} ${gid} ${detail}`;
}
