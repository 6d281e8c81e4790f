// Runs a job in its sandbox, and holds it to its limits.
import { type ChildProcess, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { closeSync } from 'node:fs';
import { Socket } from 'node:net';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { EnactmentFailure } from '../core/adapter/enactor.js';
import { closeAllOnExec, memoryFile, pipe } from '../os/libc.js';
import { commandOf, Fd, findBubblewrap, optionsOf, type SandboxJob } from '../os/sandbox/bubblewrap.js';
import { seccompFilter } from '../os/sandbox/seccomp.js';
import { MAX_TIME_MS, type TARGETS } from './schemas.js';

/** Two of these fit in a receipt, even if every byte needs an escape. */
const MAX_EXCERPT_BYTES = 8192;

type Job = SandboxJob & { limits: typeof TARGETS.unix_process.limits };

export type Result = Record<string, string | number>;

export async function supervise(job: Job, signal: AbortSignal): Promise<Result> {
  const { child, stdout, stderr } = launch(job);
  let stopped: string | undefined;
  const stop = (reason: string) => {
    stopped ??= reason;
    // The sandbox's first process is in bwrap's group, and the kernel ends all the others with it.
    if (child.pid && child.exitCode === null && child.signalCode === null) process.kill(-child.pid, 'SIGKILL');
  };
  const cancel = () => stop('CANCELLED');
  const timer = setTimeout(stop, Math.min(job.limits.time_ms, MAX_TIME_MS), 'TIME_LIMIT');
  signal.addEventListener('abort', cancel);

  let room = job.limits.output_bytes;
  const admit = (chunk: Buffer) => {
    if (chunk.length > room) stop('OUTPUT_LIMIT');
    const part = chunk.subarray(0, room);
    room -= part.length;
    return part;
  };
  const excerptBytes = Math.min(job.limits.excerpt_bytes, MAX_EXCERPT_BYTES);
  const [status, output, errors] = await Promise.all([
    child.pid ? text(child.stdio[Fd.status] as Readable) : '',
    summarise(stdout, admit, excerptBytes),
    summarise(stderr, admit, excerptBytes),
    new Promise((resolve) => child.on('error', resolve).on('close', resolve)),
  ]).finally(() => {
    clearTimeout(timer);
    signal.removeEventListener('abort', cancel);
  });

  // bwrap reports an exit code only for a program that it started, on a descriptor that the program never has.
  const exit = /"exit-code": *(\d+)/.exec(status)?.[1];
  if (!stopped && !exit && !child.signalCode)
    throw new EnactmentFailure('SANDBOX_UNAVAILABLE', { detail: errors.first });
  const result = {
    ...(exit && { exit_status: Number(exit) }),
    output_digest: output.digest,
    output_bytes: output.bytes,
    error_digest: errors.digest,
    error_bytes: errors.bytes,
    ...(excerptBytes > 0 && { output: output.excerpt, error: errors.excerpt }),
  };
  if (!exit || stopped === 'OUTPUT_LIMIT') throw new EnactmentFailure(stopped ?? 'SANDBOX_KILLED', result);
  return result;
}

function launch(job: Job): { child: ChildProcess; stdout: Readable; stderr: Readable } {
  const [bwrap, filter] = [findBubblewrap(), seccompFilter()];
  if (!bwrap || !filter) throw new EnactmentFailure('SANDBOX_UNAVAILABLE');
  // The options travel in a file because they hold `env`, and any user can read a command line.
  const contents = [job.stdin, `${optionsOf(job).join('\0')}\0`, filter, job.code];
  const files = contents.map((content) => memoryFile(Buffer.from(content)));
  const [stdin, options, seccomp, code] = files;
  const [output, errors] = [pipe(), pipe()];
  try {
    closeAllOnExec();
    const child = spawn(bwrap, ['--args', `${Fd.options}`, '--', ...commandOf(job)], {
      stdio: [stdin, output.write, errors.write, 'pipe', options, seccomp, code, job.mount.fd],
      // A session of its own: no terminal to type into, and one group to kill.
      detached: true,
      cwd: '/',
      env: {},
    });
    return { child, stdout: new Socket({ fd: output.read }), stderr: new Socket({ fd: errors.read }) };
  } catch (error) {
    files.push(output.read, errors.read);
    throw error;
  } finally {
    for (const fd of [...files, output.write, errors.write]) closeSync(fd);
  }
}

async function summarise(stream: Readable, admit: (chunk: Buffer) => Buffer, excerptBytes: number) {
  const hash = createHash('sha256');
  const head = Buffer.alloc(MAX_EXCERPT_BYTES);
  let bytes = 0;
  for await (const chunk of stream) {
    const part = admit(chunk);
    hash.update(part);
    if (bytes < head.length) part.copy(head, bytes);
    bytes += part.length;
  }
  const start = (length: number) => head.toString('utf8', 0, Math.min(bytes, length));
  return { digest: hash.digest('hex'), bytes, excerpt: start(excerptBytes), first: start(512) };
}
