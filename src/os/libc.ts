// The few calls into Linux's C library that Node does not offer.
import { readdirSync, writeSync } from 'node:fs';
import type { Socket } from 'node:net';
import { getSystemErrorName } from 'node:util';
import koffi from 'koffi';

export const libc = koffi.load('libc.so.6');

/** Opens a place in the file tree without opening its content. */
export const O_PATH = 0o10000000;
const O_CLOEXEC = 0o2000000;
const MFD_CLOEXEC = 1;
const F_SETFD = 2;
const FD_CLOEXEC = 1;
const SOL_SOCKET = 1;
const SO_PEERCRED = 17;

const fcntl = libc.func('int fcntl(int, int, ...)');
const getsockopt = libc.func('int getsockopt(int, int, int, void *, void *)');
const memfdCreate = libc.func('int memfd_create(const char *, uint32_t)');
const pipe2 = libc.func('int pipe2(void *, int)');

/** Passes on a call's result, or throws its errno as Node's own calls do. */
export function checked(result: number, what: string): number {
  if (result >= 0) return result;
  const code = getSystemErrorName(-koffi.errno());
  throw Object.assign(new Error(`${code}: ${what}`), { code });
}

export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException).code;
}

/** The user who made the other end of a Unix socket, as the kernel recorded it. */
export function peerUid(socket: Socket): number | undefined {
  const fd = (socket as Socket & { _handle?: { fd: number } })._handle?.fd ?? -1;
  const pidUidGid = new Uint32Array(3);
  const status = getsockopt(fd, SOL_SOCKET, SO_PEERCRED, pidUidGid, Uint32Array.of(pidUidGid.byteLength));
  return status === 0 ? pidUidGid[1] : undefined;
}

/** A descriptor from which a child can read `content`, and which no other user can see. */
export function memoryFile(content: Buffer): number {
  const fd = checked(memfdCreate('interlock', MFD_CLOEXEC), 'memfd_create');
  writeSync(fd, content, 0, content.length, 0);
  return fd;
}

/** Keeps children from inheriting what this process inherited, or what a native library opened. */
export function closeAllOnExec(): void {
  for (const fd of readdirSync('/proc/self/fd').map(Number)) if (fd > 2) fcntl(fd, F_SETFD, 'int', FD_CLOEXEC);
}

/** A real pipe. Node gives a child sockets, on which `> /dev/stderr` fails. */
export function pipe(): { read: number; write: number } {
  const ends = new Int32Array(2);
  checked(pipe2(ends, O_CLOEXEC), 'pipe');
  return { read: ends[0] as number, write: ends[1] as number };
}
