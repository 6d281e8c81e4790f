// POSIX access control lists, in the kernel's own form: a version, then a tag, permission bits and an id per entry.
import { constants } from 'node:os';
import koffi from 'koffi';
import { checked, libc } from './libc.js';

export const Tag = { owner: 1, user: 2, owningGroup: 4, group: 8, mask: 16, other: 32 } as const;

export interface AclEntry {
  tag: number;
  bits: number;
  id: number;
}

const ATTRIBUTE = 'system.posix_acl_access';
const VERSION = 2;
const NO_ACL = [constants.errno.ENODATA, constants.errno.ENOTSUP];
const lgetxattr = libc.func('long lgetxattr(const char *, const char *, void *, size_t)');
const lsetxattr = libc.func('int lsetxattr(const char *, const char *, const void *, size_t, int)');
const largestAttribute = Buffer.alloc(65_536);

/** Empty when the mode says everything. */
export function readAcl(path: string): AclEntry[] {
  const raw = largestAttribute;
  const size = lgetxattr(path, ATTRIBUTE, raw, raw.length);
  if (size < 0 && NO_ACL.includes(koffi.errno())) return [];
  checked(size, `read the ACL of ${path}`);
  if (raw.readUInt32LE(0) !== VERSION) throw new Error(`the ACL of ${path} has an unknown version`);
  return Array.from({ length: (size - 4) / 8 }, (_, index) => ({
    tag: raw.readUInt16LE(4 + index * 8),
    bits: raw.readUInt16LE(6 + index * 8),
    id: raw.readUInt32LE(8 + index * 8),
  }));
}

/** Lets only the owner and one other user read and write a file. Unlike `chown`, this needs no privilege. */
export function shareWith(path: string, uid: number): void {
  const bits = { owner: 6, user: 6, owningGroup: 0, mask: 6, other: 0 };
  const raw = Buffer.alloc(4 + 5 * 8);
  let at = raw.writeUInt32LE(VERSION);
  for (const [name, granted] of Object.entries(bits)) {
    at = raw.writeUInt16LE(Tag[name as keyof typeof bits], at);
    at = raw.writeUInt16LE(granted, at);
    at = raw.writeUInt32LE(uid, at);
  }
  checked(lsetxattr(path, ATTRIBUTE, raw, raw.length, 0), `set the ACL of ${path}`);
}
