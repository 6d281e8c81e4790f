// Who there is on this machine, and under which ids each of them can act.
import { lstatSync, readdirSync, readFileSync } from 'node:fs';
import type { Credentials } from './access.js';
import { type Account, accountOf, groupName, groupsOf } from './accounts.js';
import { unlessGone } from './files.js';

export interface Principal {
  name: string;
  uid: number;
  /** What a login gets. */
  login: Credentials;
  /** A login's ids, the same without supplementary groups (which may deny), and those of their running processes. */
  idSets: Credentials[];
}

export interface Process extends Credentials {
  pid: number;
  /** It holds a capability that overrides file permissions, or leads to one that does. */
  privileged: boolean;
}

/** Stands for every user whom nothing names. */
const UNNAMED: Credentials = { uid: -1, gids: [] };
export const EVERYONE: Principal = { name: 'everyone', uid: -1, login: UNNAMED, idSets: [UNNAMED] };

/** CHOWN, DAC_OVERRIDE, DAC_READ_SEARCH, FOWNER, SETGID, SETUID, SYS_MODULE, SYS_RAWIO, SYS_PTRACE, SYS_ADMIN, … */
const OVERRIDING = [0, 1, 2, 3, 6, 7, 16, 17, 19, 21, 27, 31].reduce((mask, bit) => mask | (1n << BigInt(bit)), 0n);
/** Groups whose members can become root on the common distributions. */
const ADMINISTRATIVE = ['sudo', 'wheel', 'admin', 'docker', 'lxd', 'incus-admin', 'libvirt', 'disk'];

/** The processes of users other than root. They keep groups that the user database has dropped, or never had. */
export function runningProcesses(): Process[] {
  const read = (pid: string, file: string) => unlessGone(() => readFileSync(`/proc/${pid}/${file}`, 'latin1'));
  const ownNamespace = read('self', 'uid_map');
  return readdirSync('/proc').flatMap((pid) => {
    if (!/^\d+$/.test(pid)) return [];
    // The folder belongs to the process's effective user, and is far cheaper to look at than its status.
    const owner = unlessGone(() => lstatSync(`/proc/${pid}`).uid);
    const status = owner ? read(pid, 'status') : undefined;
    if (!status) return [];
    const field = (name: string) => new RegExp(`\n${name}:(.*)`).exec(status)?.[1]?.trim() ?? '';
    const ids = (...names: string[]) =>
      [...new Set(names.flatMap((name) => field(name).match(/\d+/g) ?? []))].map(Number);
    if (ids('Uid').includes(0)) return [];
    // Capabilities that were gained in a user namespace of its own give a process nothing over our files.
    const privileged = (BigInt(`0x${field('CapPrm')}`) & OVERRIDING) !== 0n && read(pid, 'uid_map') === ownNamespace;
    return ids('Uid').map((uid) => ({ pid: Number(pid), uid, gids: ids('Gid', 'Groups'), privileged }));
  });
}

export function principalOf(user: Account | number, processes: Process[]): Principal {
  const account = typeof user === 'number' ? (accountOf(user) ?? { name: `${user}`, uid: user }) : user;
  const { name, uid, gid } = account;
  const login = { uid, gids: groupsOf(account) };
  const all = [login, { uid, gids: gid === undefined ? [] : [gid] }, ...processes.filter((each) => each.uid === uid)];
  return { name, uid, login, idSets: [...new Map(all.map((ids) => [`${ids.gids}`, ids])).values()] };
}

/** Says why file permissions do not hold this user, if they do not. */
export function privilegeOf({ uid, idSets }: Principal, processes: Process[]): string | undefined {
  if (uid === 0) return 'is root';
  const groups = [...new Set(idSets.flatMap(({ gids }) => gids))].map(groupName);
  const group = groups.find((name) => ADMINISTRATIVE.includes(name));
  if (group) return `is in the group ${group}, which leads to root`;
  const capable = processes.find((each) => each.uid === uid && each.privileged);
  return capable && `runs process ${capable.pid} with capabilities that override file permissions`;
}
