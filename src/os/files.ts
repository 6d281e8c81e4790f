// Reads from the file system all that the kernel's permission checks depend on.
import { lstatSync, readdirSync, readlinkSync, type Stats, statfsSync } from 'node:fs';
import { join } from 'node:path';
import { type AclEntry, readAcl } from './acl.js';
import { codeOf } from './libc.js';

export interface Inode {
  /** Free of symlinks. */
  path: string;
  stats: Stats;
  acl: AclEntry[];
  /** Absent only for `/`. */
  folder?: Inode;
}

/** How a path resolves. */
export interface ResolvedPath {
  /** Every entry that is looked up on the way, symlinks and the target included. */
  steps: Inode[];
  /** Every folder in which something is looked up, `..` included. */
  searched: Inode[];
  target: Inode;
}

const MAX_SYMLINKS = 40;
const MAX_ENTRIES = 20_000;
/** File systems on which a server or a program decides, whatever the mode says. By their magic numbers. */
const FOREIGN: Record<number, string> = Object.fromEntries([
  [0x6969, 'NFS'],
  [0x6573_5546, 'FUSE'],
  [0xff53_4d42, 'CIFS'],
  [0xfe53_4d42, 'SMB'],
  [0x0102_1997, '9P'],
  [0x00c3_6400, 'Ceph'],
]);

function inspect(path: string, folder?: Inode): Inode {
  // Node has replaced some bytes of this name, so it would look at another file or at none.
  if (path.includes('\ufffd')) throw new Error(`the name of ${path} is not UTF-8`);
  const stats = lstatSync(path);
  if (stats.isSymbolicLink()) return { path, stats, acl: [], folder };
  const foreign = stats.dev !== folder?.stats.dev && FOREIGN[statfsSync(path).type];
  if (foreign) throw new Error(`${path} is on ${foreign}, where this kernel does not decide who has access`);
  return { path, stats, acl: readAcl(path), folder };
}

/** Resolves an absolute path one name at a time, as the kernel does. */
export function resolvePath(path: string): ResolvedPath {
  const root = inspect('/');
  const resolved: ResolvedPath = { steps: [], searched: [], target: root };
  const names = path.split('/');
  let links = 0;
  while (names.length > 0) {
    const name = names.shift() as string;
    const here = resolved.target;
    if (!here.stats.isDirectory()) throw new Error(`${here.path} is not a folder`);
    if (name === '') continue;
    resolved.searched.push(here);
    if (name === '..') resolved.target = here.folder ?? root;
    if (name === '.' || name === '..') continue;
    const entry = inspect(join(here.path, name), here);
    resolved.steps.push(entry);
    if (entry.stats.isSymbolicLink()) {
      links++;
      if (links > MAX_SYMLINKS) throw new Error(`${path} is a loop of symlinks`);
      const next = readlinkSync(entry.path);
      names.unshift(...next.split('/'));
      if (next.startsWith('/')) resolved.target = root;
    } else {
      resolved.target = entry;
    }
  }
  return resolved;
}

/** An inode and all that lies below it, without following symlinks. `unlisted` are the folders closed to us. */
export function treeOf(top: Inode): { inodes: Inode[]; unlisted: Inode[] } {
  const inodes = [top];
  const unlisted: Inode[] = [];
  for (const folder of inodes) {
    try {
      for (const name of folder.stats.isDirectory() ? readdirSync(folder.path) : []) {
        if (inodes.length > MAX_ENTRIES) throw new Error(`${top.path} holds over ${MAX_ENTRIES} entries`);
        const entry = unlessGone(() => inspect(join(folder.path, name), folder));
        if (entry) inodes.push(entry);
      }
    } catch (error) {
      if (codeOf(error) === 'EACCES') unlisted.push(folder);
      else if (codeOf(error) !== 'ENOENT') throw error;
    }
  }
  return { inodes, unlisted };
}

/** Gives nothing where a file, or a process in /proc, is not there. */
export function unlessGone<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ESRCH') return undefined;
    throw error;
  }
}
