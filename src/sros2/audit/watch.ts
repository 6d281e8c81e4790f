// Tells, without waiting for the event loop, whether any file that an audit read has changed since.
import { close, lstatSync, readdirSync, readlinkSync, type Stats } from 'node:fs';
import { lstat } from 'node:fs/promises';
import { constants } from 'node:os';
import { basename, dirname, isAbsolute, join } from 'node:path';
import koffi from 'koffi';
import { resolvePath } from '../../os/files.js';
import { codeOf, libc } from '../../os/libc.js';

const init = libc.func('int inotify_init1(int)');
const addWatch = libc.func('int inotify_add_watch(int, const char *, uint32_t)');
const read = libc.func('long read(int, void *, size_t)');

const NONBLOCK_CLOEXEC = 0o2004000;
/** ATTRIB, DELETE_SELF and MOVE_SELF, with DONT_FOLLOW and MASK_ADD. */
const ITSELF = 0x2200_0c04;
/** Also MODIFY, CLOSE_WRITE, MOVED_FROM, MOVED_TO, CREATE and DELETE. */
const CONTENT = ITSELF | 0x3ca;
const SWEEP_MS = 5000;
const MAX_PATHS = 1_000_000;
const events = Buffer.alloc(16_384);

/** What was watched, as it was before it was read. */
export interface Snapshot {
  stamps: Map<string, string>;
  /** The entries of watched folders whose changes count: `watch/name`, or `watch/` for all. */
  entries: Set<string>;
  /** The kernel reports every change: it took every watch, and the files are local. */
  complete: boolean;
}

/** The folders above a keystore change all the time, so only what they are and who may use them counts. */
function stampOf(stats: Stats | undefined, content: boolean): string {
  if (!stats) return 'absent';
  const { dev, ino, mode, uid, gid, size, ctimeMs } = stats;
  return `${content ? `${size} ${ctimeMs}` : ''}|${dev} ${ino} ${mode} ${uid} ${gid}`;
}

/** Watches these trees, and every folder and link on the way to them. Each is watched first and looked at second. */
export function watchTrees(descriptor: number, roots: string[]): Snapshot {
  const snapshot: Snapshot = { stamps: new Map(), entries: new Set(), complete: true };
  const seen = new Set<string>();
  const watchEntry = (path: string): void => {
    const id = addWatch(descriptor, dirname(path), CONTENT);
    if (id < 0) snapshot.complete = false;
    snapshot.entries.add(`${id}/${basename(path)}`);
  };
  const watch = (path: string, content: boolean): Stats | undefined => {
    const id = addWatch(descriptor, path, content ? CONTENT : ITSELF);
    const errno = id < 0 ? koffi.errno() : 0;
    // Where even looking is refused, the folder that refuses is watched already.
    lstatSync(path, { throwIfNoEntry: false });
    // What is absent, or closed to us like another user's key, is watched through its folder.
    if (errno === constants.errno.EACCES || errno === constants.errno.ENOENT) watchEntry(path);
    else if (id < 0) snapshot.complete = false;
    else if (content) snapshot.entries.add(`${id}/`);
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (content || !snapshot.stamps.has(path)) snapshot.stamps.set(path, stampOf(stats, content));
    return stats;
  };
  const resolved = new Map<string, string>();
  const follow = (path: string, links: number): string => {
    const known = resolved.get(path);
    if (known || path === '/') return known ?? path;
    const folder = follow(dirname(path), links);
    let real = join(folder, basename(path));
    const stats = watch(real, false);
    if (!stats || links > 40) throw new Error('it leads nowhere');
    if (stats.isSymbolicLink()) {
      const target = readlinkSync(real);
      real = follow(isAbsolute(target) ? target : `${folder}/${target}`, links + 1);
    }
    resolved.set(path, real);
    return real;
  };
  const queue = [...roots];
  for (const path of queue) {
    try {
      const real = follow(path, 0);
      if (seen.has(real) || (!roots.includes(path) && path.startsWith(real.replace(/\/?$/, '/')))) continue;
      seen.add(real);
      if (seen.size > MAX_PATHS) return { ...snapshot, complete: false };
      if (watch(real, true)?.isDirectory()) for (const name of readdirSync(real)) queue.push(`${real}/${name}`);
    } catch {
      // The audit reports what cannot be read. What led here is watched, so a repair is seen.
    }
  }
  return { ...snapshot, complete: snapshot.complete && roots.every(isLocal) };
}

/** A change made on another host raises no event here. */
function isLocal(path: string): boolean {
  try {
    return Boolean(resolvePath(path));
  } catch (error) {
    return codeOf(error) !== undefined;
  }
}

/** A non-blocking inotify descriptor, backed by a sweep for what raises no event, such as a mount. */
export class Watch {
  readonly descriptor = init(NONBLOCK_CLOEXEC) as number;
  snapshot: Snapshot = { stamps: new Map(), entries: new Set(), complete: false };
  private dirty = false;
  private closed = false;
  private nextSweep = performance.now() + SWEEP_MS;

  /** One system call when nothing has happened. */
  changed(): boolean {
    for (let size = 1; size > 0 && !this.dirty; ) {
      size = read(this.descriptor, events, events.length);
      // Each event is a watch, a mask, a cookie and the length of the name that follows.
      for (let at = 0; at < size; at += 16 + events.readUInt32LE(at + 12)) {
        const [name] = events.toString('utf8', at + 16, at + 16 + events.readUInt32LE(at + 12)).split('\0');
        const id = events.readInt32LE(at);
        this.dirty ||= !name || this.snapshot.entries.has(`${id}/`) || this.snapshot.entries.has(`${id}/${name}`);
      }
    }
    if (!this.dirty && performance.now() > this.nextSweep) void this.sweep();
    return this.dirty;
  }

  /** Compares every path with the snapshot, on the thread pool. */
  async sweep(): Promise<void> {
    this.nextSweep = Infinity;
    for (const [path, stamp] of this.snapshot.stamps) {
      if (this.dirty) return;
      const stats = await lstat(path).catch(() => undefined);
      if (stampOf(stats, !stamp.startsWith('|')) !== stamp) this.dirty = true;
    }
    this.nextSweep = performance.now() + SWEEP_MS;
  }

  close(): void {
    // Closing waits for the kernel, so it is done off this thread.
    if (!this.closed && this.descriptor >= 0) close(this.descriptor, () => {});
    this.closed = this.dirty = true;
  }
}
