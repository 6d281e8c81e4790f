// Starts a program in a bubblewrap sandbox.
import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, existsSync, lstatSync, readlinkSync } from 'node:fs';
import { Socket } from 'node:net';
import type { Readable } from 'node:stream';
import { closeAllOnExec, memoryFile, pipe } from '../libc.js';
import { pathsOverlap } from '../paths.js';
import { seccompFilter } from './seccomp.js';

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

export interface Sandbox {
  /** bwrap, which leads a process group of its own. It has no `pid` if it could not be started. */
  child: ChildProcess;
  stdout: Readable;
  stderr: Readable;
  /** bwrap's own reports as JSON, which the program cannot write to. */
  status: Readable | undefined;
}

export const CODE_FILE = '/tmp/.code';
/** The descriptors that bwrap is started with. */
const Fd = { status: 3, options: 4, seccomp: 5, code: 6, mount: 7 } as const;

const PATH = '/usr/local/bin:/usr/bin:/bin';
const SYSTEM = ['/usr', '/bin', '/sbin', '/lib', '/lib64', '/etc/alternatives', '/etc/ld.so.cache'];

/** Never through the adapter's own PATH, which is not signed. */
export function findBubblewrap(): string | undefined {
  return PATH.split(':')
    .map((folder) => `${folder}/bwrap`)
    .find(existsSync);
}

/** Starts nothing, and returns nothing, on a machine that lacks bwrap or whose processor has no seccomp filter here. */
export function startSandbox(job: SandboxJob): Sandbox | undefined {
  const bwrap = findBubblewrap();
  const filter = seccompFilter();
  if (!bwrap || !filter) return undefined;
  const stdin = memoryFile(Buffer.from(job.stdin));
  // The options travel in a file because they hold `env`, and any user can read a command line.
  const options = memoryFile(Buffer.from(`${optionsOf(job).join('\0')}\0`));
  const seccomp = memoryFile(filter);
  const code = memoryFile(Buffer.from(job.code));
  const stdout = pipe();
  const stderr = pipe();
  try {
    closeAllOnExec();
    const child = spawn(bwrap, ['--args', `${Fd.options}`, '--', ...commandOf(job)], {
      stdio: [stdin, stdout.write, stderr.write, 'pipe', options, seccomp, code, job.mount.fd],
      // In a session of its own, it has no terminal to type into, and there is one group to kill.
      detached: true,
      cwd: '/',
      env: {},
    });
    const status = child.pid ? (child.stdio[Fd.status] as Readable) : undefined;
    return { child, stdout: new Socket({ fd: stdout.read }), stderr: new Socket({ fd: stderr.read }), status };
  } catch (error) {
    closeSync(stdout.read);
    closeSync(stderr.read);
    throw error;
  } finally {
    for (const fd of [stdin, options, seccomp, code, stdout.write, stderr.write]) closeSync(fd);
  }
}

/** What the program gets to see. */
function optionsOf({ cwd, env, mount, hidden }: SandboxJob): string[] {
  const system = SYSTEM.filter(existsSync).flatMap((path) =>
    lstatSync(path).isSymbolicLink() ? ['--symlink', readlinkSync(path), path] : ['--ro-bind', path, path],
  );
  return [
    ['--unshare-all', '--unshare-user', '--cap-drop', 'ALL', '--die-with-parent'],
    ['--seccomp', Fd.seccomp, '--json-status-fd', Fd.status],
    system,
    SYSTEM.some((path) => pathsOverlap(path, hidden)) ? ['--tmpfs', hidden] : [],
    ['--proc', '/proc', '--remount-ro', '/proc', '--dev', '/dev', '--tmpfs', '/tmp'],
    ['--ro-bind-data', Fd.code, CODE_FILE],
    [mount.writable ? '--bind-fd' : '--ro-bind-fd', Fd.mount, mount.path],
    ['--remount-ro', '/', '--chdir', cwd],
    Object.entries({ LANG: 'C.UTF-8', ...env, PATH, HOME: '/tmp' }).flatMap((variable) => ['--setenv', ...variable]),
  ].flatMap((group) => group.map(String));
}

/** `setsid` keeps the program's signals to its own group away from bwrap. A program that is not found exits 127. */
function commandOf({ argv, limits }: SandboxJob): string[] {
  const ceilings = [`--data=${limits.memory_bytes}`, `--fsize=${limits.file_bytes}`, `--nproc=${limits.processes}`];
  return ['setsid', 'prlimit', ...ceilings, '--core=0', '--', ...argv];
}
