// Runs a job in its sandbox, and holds it to its limits.
import { createHash } from 'node:crypto';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { EnactmentFailure } from '../core/adapter/enactor.js';
import { type SandboxJob, startSandbox } from '../os/sandbox/bubblewrap.js';
import { MAX_TIME_MS, type TARGETS } from './schemas.js';

/** Two of these fit in a receipt, even if every byte needs an escape. */
const MAX_EXCERPT_BYTES = 8192;

type Job = SandboxJob & { limits: typeof TARGETS.unix_process.limits };

export type JobResult = Record<string, string | number>;

interface OutputSummary {
  digest: string;
  bytes: number;
  excerpt: string;
  /** Its start, whatever the excerpt's limit, in case it is an error message of bwrap's own. */
  first: string;
}

export async function runJob(job: Job, signal: AbortSignal): Promise<JobResult> {
  const sandbox = startSandbox(job);
  if (!sandbox) throw new EnactmentFailure('SANDBOX_UNAVAILABLE');
  const { child, stdout, stderr } = sandbox;
  let stopped: string | undefined;
  const stop = (reason: string): void => {
    stopped ??= reason;
    // The sandbox's first process is in bwrap's group, and the kernel ends all the others with it.
    if (child.pid && child.exitCode === null && child.signalCode === null) process.kill(-child.pid, 'SIGKILL');
  };
  const cancel = (): void => stop('CANCELLED');
  const timer = setTimeout(stop, Math.min(job.limits.time_ms, MAX_TIME_MS), 'TIME_LIMIT');
  signal.addEventListener('abort', cancel);

  let room = job.limits.output_bytes;
  const withinLimit = (chunk: Buffer): Buffer => {
    if (chunk.length > room) stop('OUTPUT_LIMIT');
    const part = chunk.subarray(0, room);
    room -= part.length;
    return part;
  };
  const excerptBytes = Math.min(job.limits.excerpt_bytes, MAX_EXCERPT_BYTES);
  const [status, output, errors] = await Promise.all([
    sandbox.status ? text(sandbox.status) : '',
    summarise(stdout, withinLimit, excerptBytes),
    summarise(stderr, withinLimit, excerptBytes),
    new Promise((resolve) => child.on('error', resolve).on('close', resolve)),
  ]).finally(() => {
    clearTimeout(timer);
    signal.removeEventListener('abort', cancel);
  });

  // bwrap reports an exit code only for a program that it started, on a descriptor that the program never has.
  const exit = /"exit-code": *(\d+)/.exec(status)?.[1];
  if (!stopped && !exit && !child.signalCode) {
    throw new EnactmentFailure('SANDBOX_UNAVAILABLE', { detail: errors.first });
  }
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

async function summarise(
  stream: Readable,
  withinLimit: (chunk: Buffer) => Buffer,
  excerptBytes: number,
): Promise<OutputSummary> {
  const hash = createHash('sha256');
  const head = Buffer.alloc(MAX_EXCERPT_BYTES);
  let bytes = 0;
  for await (const chunk of stream) {
    const part = withinLimit(chunk);
    hash.update(part);
    if (bytes < head.length) part.copy(head, bytes);
    bytes += part.length;
  }
  const start = (length: number): string => head.toString('utf8', 0, Math.min(bytes, length));
  return { digest: hash.digest('hex'), bytes, excerpt: start(excerptBytes), first: start(512) };
}
