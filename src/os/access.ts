// Linux's permission checks, without I/O.
import { Tag } from './acl.js';
import type { Inode, ResolvedPath } from './files.js';

/** The ids that a process acts under. */
export interface Credentials {
  uid: number;
  gids: number[];
}

export const READ = 4;
export const WRITE = 2;
export const SEARCH = 1;
export const STICKY = 0o1000;

/** Whether the mode and the ACL, as they are now, grant all of `wanted`. The first class that matches decides. */
function grants({ stats, acl }: Inode, { uid, gids }: Credentials, wanted: number): boolean {
  const covers = (bits: number) => (bits & wanted) === wanted;
  if (uid === 0) return true;
  if (uid === stats.uid) return covers(stats.mode >> 6);
  // With an ACL the group bits are its mask, and Linux ignores an ACL whose mask is empty.
  const mask = (stats.mode >> 3) & 7;
  const entries = acl.length > 0 && mask !== 0 ? acl : [{ tag: Tag.owningGroup, bits: mask, id: 0 }];
  const named = entries.find(({ tag, id }) => tag === Tag.user && id === uid);
  if (named) return covers(named.bits & mask);
  const groups = entries.filter(({ tag, id }) =>
    tag === Tag.owningGroup ? gids.includes(stats.gid) : tag === Tag.group && gids.includes(id),
  );
  return groups.length > 0 ? groups.some(({ bits }) => covers(bits & mask)) : covers(stats.mode);
}

/** Whether opening this very path works now. */
export function opens({ searched, target }: ResolvedPath, who: Credentials, wanted: number): boolean {
  return searched.every((folder) => grants(folder, who, SEARCH)) && grants(target, who, wanted);
}

/** Whether `who` can get this access by any name of the inode, after a `chmod` of whatever they own. */
export function canGain(inode: Inode, who: Credentials, wanted: number): boolean {
  const { stats, folder } = inode;
  if (stats.isSymbolicLink() || (who.uid !== stats.uid && !grants(inode, who, wanted))) return false;
  // A hard link may lie anywhere, so the folders above this name protect nothing.
  return !folder || (!stats.isDirectory() && stats.nlink > 1) || canGain(folder, who, SEARCH);
}

/** Whether `who` can change a file's content, or add to a folder. */
export function canWrite(inode: Inode, who: Credentials): boolean {
  return canGain(inode, who, inode.stats.isDirectory() ? WRITE | SEARCH : WRITE);
}

/** Whether `who` can move an entry aside, and put their own in its place. */
export function canReplace({ stats, folder }: Inode, who: Credentials): boolean {
  if (!folder || !canWrite(folder, who)) return false;
  return !(folder.stats.mode & STICKY) || [0, stats.uid, folder.stats.uid].includes(who.uid);
}
