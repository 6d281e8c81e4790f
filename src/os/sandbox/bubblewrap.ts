// What a sandboxed program gets to see, as a bubblewrap command.
import { existsSync, lstatSync, readlinkSync } from 'node:fs';
import { overlap } from '../paths.js';

export interface SandboxJob {
  argv: string[];
  /** Readable at `CODE_FILE`. */
  code: string;
  stdin: string;
  cwd: string;
  env: Record<string, string>;
  /** The only part of the host, beyond its programs, that is there: an open descriptor and where it appears. */
  mount: { fd: number; path: string; writable: boolean };
  /** A folder that stays out of sight, even where it lies among the system's programs. */
  hidden: string;
  limits: { memory_bytes: number; file_bytes: number; processes: number };
}

export const CODE_FILE = '/tmp/.code';
/** The descriptors that bwrap is started with. */
export const Fd = { status: 3, options: 4, seccomp: 5, code: 6, mount: 7 } as const;

const PATH = '/usr/local/bin:/usr/bin:/bin';
const SYSTEM = ['/usr', '/bin', '/sbin', '/lib', '/lib64', '/etc/alternatives', '/etc/ld.so.cache'];

/** Never through the adapter's own PATH, which is not signed. */
export function findBubblewrap(): string | undefined {
  return PATH.split(':')
    .map((folder) => `${folder}/bwrap`)
    .find(existsSync);
}

export function optionsOf({ cwd, env, mount, hidden }: SandboxJob): string[] {
  const system = SYSTEM.filter(existsSync).flatMap((path) =>
    lstatSync(path).isSymbolicLink() ? ['--symlink', readlinkSync(path), path] : ['--ro-bind', path, path],
  );
  return [
    ['--unshare-all', '--unshare-user', '--cap-drop', 'ALL', '--die-with-parent'],
    ['--seccomp', Fd.seccomp, '--json-status-fd', Fd.status],
    system,
    SYSTEM.some((path) => overlap(path, hidden)) ? ['--tmpfs', hidden] : [],
    ['--proc', '/proc', '--remount-ro', '/proc', '--dev', '/dev', '--tmpfs', '/tmp'],
    ['--ro-bind-data', Fd.code, CODE_FILE],
    [mount.writable ? '--bind-fd' : '--ro-bind-fd', Fd.mount, mount.path],
    ['--remount-ro', '/', '--chdir', cwd],
    Object.entries({ LANG: 'C.UTF-8', ...env, PATH, HOME: '/tmp' }).flatMap((variable) => ['--setenv', ...variable]),
  ].flatMap((group) => group.map(String));
}

/** `setsid` keeps the program's signals to its own group away from bwrap. A program that is not found exits 127. */
export function commandOf({ argv, limits }: SandboxJob): string[] {
  const ceilings = [`--data=${limits.memory_bytes}`, `--fsize=${limits.file_bytes}`, `--nproc=${limits.processes}`];
  return ['setsid', 'prlimit', ...ceilings, '--core=0', '--', ...argv];
}
