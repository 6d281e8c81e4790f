import { type Credentials, canGain, canReplace, canWrite, SEARCH } from '../os/access.js';
import { accountOf, groupName } from '../os/accounts.js';
import { type Inode, type ResolvedPath, resolvePath, treeOf } from '../os/files.js';
import type { Principal } from '../os/principals.js';

/** A path, and for a folder all that lies below it. */
export type Place = ResolvedPath & ReturnType<typeof treeOf>;

export function placeAt(path: string): Place {
  const resolved = resolvePath(path);
  return { ...resolved, ...treeOf(resolved.target) };
}

/** The first way in which a user could change what is found at a place. */
export function wayIn(place: Place, { idSets }: Principal): { how: string; inode: Inode } | undefined {
  const first = (inodes: Inode[], test: (inode: Inode, who: Credentials) => boolean): Inode | undefined =>
    inodes.find((inode) => idSets.some((ids) => test(inode, ids)));
  const written = first(place.inodes, canWrite);
  if (written) return { how: 'can write', inode: written };
  const replaced = first(place.steps, canReplace);
  if (replaced) return { how: `can replace ${replaced.path} in`, inode: replaced.folder as Inode };
  const entered = first(place.unlisted, (inode, who) => canGain(inode, who, SEARCH));
  return entered && { how: 'can enter a folder that this user cannot look into,', inode: entered };
}

export function describeInode({ path, stats, acl }: Inode): string {
  const facts = [
    `owner ${accountOf(stats.uid)?.name}`,
    `group ${groupName(stats.gid)}`,
    `mode ${(stats.mode & 0o7777).toString(8).padStart(4, '0')}`,
    ...(acl.length > 0 ? ['with an ACL'] : []),
    ...(!stats.isDirectory() && stats.nlink > 1 ? [`${stats.nlink} hard links`] : []),
  ];
  return `${path} (${facts.join(', ')})`;
}
