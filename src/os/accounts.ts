// Users and groups, asked of the C library so that directory services count as they do at login.
import koffi from 'koffi';
import { libc } from './libc.js';

export interface Account {
  name: string;
  uid: number;
  /** The primary group. A bare number that has no account has none. */
  gid?: number;
}

const Passwd = koffi.struct({ name: 'str', password: 'void *', uid: 'uint32', gid: 'uint32', rest: 'void *[3]' });
const Group = koffi.struct({ name: 'str', password: 'void *', gid: 'uint32', members: 'void *' });
const lookup = (name: string, key: string): ReturnType<typeof libc.func> =>
  libc.func(name, 'int', [key, 'void *', 'void *', 'size_t', 'void *']);
const getpwnam = lookup('getpwnam_r', 'str');
const getpwuid = lookup('getpwuid_r', 'uint32');
const getgrgid = lookup('getgrgid_r', 'uint32');
const getpwent = libc.func('int getpwent_r(void *, void *, size_t, void *)');
const setpwent = libc.func('void setpwent()');
const endpwent = libc.func('void endpwent()');
const getgrouplist = libc.func('int getgrouplist(const char *, uint32_t, void *, void *)');

const ENOENT = 2;
const NO_ID = 0xffff_ffff;
const record = Buffer.alloc(64);
const strings = Buffer.alloc(1 << 20);
const groups = new Uint32Array(65_536);

/** Calls one of the `get…_r` functions, which all end in the same four parameters. */
function find(type: typeof Passwd, call: (...values: unknown[]) => number, ...key: unknown[]): Account | undefined {
  const found = new BigUint64Array(1);
  const errno = call(...key, record, strings, strings.length, found);
  if (errno !== 0 && errno !== ENOENT) throw new Error(`the user database gave error ${errno}`);
  if (found[0] === 0n) return undefined;
  const { name, uid, gid } = koffi.decode(record, type);
  return { name, uid, gid };
}

/** A user by name or number. A number needs no account. */
export function accountOf(user: string | number): Account | undefined {
  if (!/^\d+$/.test(`${user}`)) return `${user}`.includes('\0') ? undefined : find(Passwd, getpwnam, user);
  const uid = Number(user);
  return uid < NO_ID ? (find(Passwd, getpwuid, uid) ?? { name: `${uid}`, uid }) : undefined;
}

export function allAccounts(): Account[] {
  const accounts: Account[] = [];
  setpwent();
  try {
    for (;;) {
      const account = find(Passwd, getpwent);
      if (!account) return accounts;
      accounts.push(account);
    }
  } finally {
    endpwent();
  }
}

/** The primary and supplementary groups that a login would get. */
export function groupsOf({ name, gid }: Account): number[] {
  if (gid === undefined) return [];
  const count = getgrouplist(name, gid, groups, Int32Array.of(groups.length));
  if (count < 0) throw new Error(`${name} is in too many groups`);
  return [...groups.subarray(0, count)];
}

export function groupName(gid: number): string {
  return find(Group, getgrgid, gid)?.name ?? `${gid}`;
}
