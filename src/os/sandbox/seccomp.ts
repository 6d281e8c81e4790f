// The system calls that namespaces alone would leave open to a sandboxed program, as a classic BPF filter.
import { constants } from 'node:os';

interface Ban {
  /** Its number on x86-64 and, where it exists there, on AArch64. */
  call: [number, number?];
  /** Bans it only when this argument passes this test against this value. */
  when?: [argument: number, test: number, value: number];
}

// BPF operations.
const LOAD = 0x20;
const EQUALS = 0x15;
const AT_LEAST = 0x35;
const HAS_ANY = 0x45;
const RETURN = 0x06;

// What a filter returns: SECCOMP_RET_ALLOW, SECCOMP_RET_ERRNO and SECCOMP_RET_KILL_PROCESS.
const ALLOW = 0x7fff_0000;
const FAIL = 0x0005_0000;
const KILL = 0x8000_0000;

// Offsets in `struct seccomp_data`.
const NUMBER_AT = 0;
const ARCH_AT = 4;
const ARGUMENTS_AT = 16;

/** The setuid and setgid bits of a mode. */
const SET_ID = 0o6000;
const CLONE_NEWUSER = 0x1000_0000;
const AF_VSOCK = 40;
/** The calls of the x32 ABI have numbers from here on, and would get past the bans. */
const X32 = 0x4000_0000;

const ARCHES: Record<string, { audit: number; column: 0 | 1 }> = {
  x64: { audit: 0xc000_003e, column: 0 },
  arm64: { audit: 0xc000_00b7, column: 1 },
};

const BANS: Record<string, Ban> = {
  // A setuid file left in the scope would make the proposer the adapter's user, outside the sandbox.
  chmod: { call: [90], when: [1, HAS_ANY, SET_ID] },
  fchmod: { call: [91, 52], when: [1, HAS_ANY, SET_ID] },
  fchmodat: { call: [268, 53], when: [2, HAS_ANY, SET_ID] },
  fchmodat2: { call: [452, 452], when: [2, HAS_ANY, SET_ID] },
  creat: { call: [85], when: [1, HAS_ANY, SET_ID] },
  open: { call: [2], when: [2, HAS_ANY, SET_ID] },
  openat: { call: [257, 56], when: [3, HAS_ANY, SET_ID] },
  mknod: { call: [133], when: [1, HAS_ANY, SET_ID] },
  mknodat: { call: [259, 33], when: [2, HAS_ANY, SET_ID] },
  // A new user namespace would bring capabilities back.
  clone: { call: [56, 220], when: [0, HAS_ANY, CLONE_NEWUSER] },
  unshare: { call: [272, 97], when: [0, HAS_ANY, CLONE_NEWUSER] },
  // A filter cannot see the arguments of these. Programs fall back on the calls above.
  openat2: { call: [437, 437] },
  clone3: { call: [435, 435] },
  io_uring_setup: { call: [425, 425] },
  // The way to a hypervisor, and the adapter's keyrings, lie outside every namespace.
  socket: { call: [41, 198], when: [0, EQUALS, AF_VSOCK] },
  add_key: { call: [248, 217] },
  request_key: { call: [249, 218] },
  keyctl: { call: [250, 219] },
  // The sandbox ends when its first process is killed, so that one must stay as it is.
  ptrace: { call: [101, 117] },
  process_vm_writev: { call: [311, 271] },
};

/** An operation, its constant, and how many instructions to skip when its test holds and when it fails. */
type Instruction = [code: number, constant: number, ifTrue?: number, ifFalse?: number];

/** Nothing on a processor whose call numbers are not listed. */
export function seccompFilter(): Buffer | undefined {
  const arch = ARCHES[process.arch];
  if (!arch) return undefined;
  const program: Instruction[] = [
    [LOAD, ARCH_AT],
    [EQUALS, arch.audit, 1, 0],
    [RETURN, KILL],
    [LOAD, NUMBER_AT],
    [AT_LEAST, X32, 0, 1],
    [RETURN, KILL],
  ];
  for (const { call, when } of Object.values(BANS)) {
    const number = call[arch.column];
    if (number === undefined) continue;
    const ban = instructionsFor(when);
    program.push([EQUALS, number, 0, ban.length], ...ban);
  }
  program.push([RETURN, ALLOW]);
  const words = program.flatMap(([code, constant, ifTrue = 0, ifFalse = 0]) => [
    code | (ifTrue << 16) | (ifFalse << 24),
    constant,
  ]);
  return Buffer.from(Uint32Array.from(words).buffer);
}

function instructionsFor(when: Ban['when']): Instruction[] {
  if (!when) return [[RETURN, FAIL | constants.errno.ENOSYS]];
  const [argument, test, value] = when;
  return [
    [LOAD, ARGUMENTS_AT + 8 * argument],
    [test, value, 0, 1],
    [RETURN, FAIL | constants.errno.EPERM],
    [RETURN, ALLOW],
  ];
}
