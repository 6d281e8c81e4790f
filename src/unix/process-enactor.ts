import { closeSync, fstatSync, lstatSync, openSync, readlinkSync, realpathSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { type Enactment, EnactmentFailure, type Enactor } from '../core/adapter/enactor.js';
import type { JsonObject } from '../core/protocol/canonical.js';
import { withinScope } from '../core/protocol/envelope.js';
import { O_PATH } from '../os/libc.js';
import { pathsOverlap } from '../os/paths.js';
import { CODE_FILE } from '../os/sandbox/bubblewrap.js';
import { type JobResult, runJob } from './run-job.js';
import { type ExecutionRequest, isLoaderVariable, requestProblem, TARGETS } from './schemas.js';

const MAX_RUNNING = 8;

/** Runs execution requests under the folder `target`, each in a sandbox that holds only what the request names. */
export class ProcessEnactor implements Enactor {
  #running = 0;

  constructor(
    private readonly target: string,
    private readonly dir: string,
  ) {}

  async enact(value: JsonObject, { scope, limits, signal }: Enactment): Promise<JobResult> {
    const request = value as ExecutionRequest;
    const { mode, code, content, cwd, path, env } = request;
    // The runtime has checked these, but a signature is no reason to skip them.
    if (Object.keys(env).some(isLoaderVariable)) throw new EnactmentFailure('ENVIRONMENT_REFUSED');
    if (requestProblem(request)) throw new EnactmentFailure('REQUEST_INVALID');
    if (!withinScope(cwd || path, scope)) throw new EnactmentFailure('OUT_OF_SCOPE');
    if (this.#running >= MAX_RUNNING) throw new EnactmentFailure('BUSY');
    if (signal.aborted) throw new EnactmentFailure('CANCELLED');

    // A file that is not there yet cannot be mounted, so our own program gets its folder and creates just that file.
    const creating = mode === 'write' && !lstatSync(path, { throwIfNoEntry: false });
    const mounted = creating ? dirname(path) : cwd || path;
    const hidden = realpathSync(this.dir);
    const fd = this.#open(mounted, creating || cwd !== '', hidden);
    this.#running++;
    try {
      const mount = { fd, path: mounted, writable: mode !== 'read' };
      const job = { argv: argvOf(request, creating), code, stdin: content, cwd: cwd || '/', env, mount, hidden };
      return await runJob({ ...job, limits: { ...TARGETS.unix_process.limits, ...limits } }, signal);
    } finally {
      this.#running--;
      closeSync(fd);
    }
  }

  /** Opens first and then asks the kernel what was opened, so a symlink cannot be put in between check and use. */
  #open(path: string, folder: boolean, deployment: string): number {
    if (!withinScope(path, [this.target])) throw new EnactmentFailure('OUT_OF_SCOPE');
    let fd: number | undefined;
    try {
      const expected = join(realpathSync(this.target), relative(this.target, path));
      if (pathsOverlap(expected, deployment)) throw new EnactmentFailure('OUT_OF_SCOPE');
      fd = openSync(expected, O_PATH);
      if (readlinkSync(`/proc/self/fd/${fd}`) !== expected) throw new EnactmentFailure('SYMLINK_REFUSED');
      const stats = fstatSync(fd);
      const rightType = folder ? stats.isDirectory() : stats.isFile();
      if (!rightType) throw new EnactmentFailure('WRONG_FILE_TYPE');
      return fd;
    } catch (error) {
      if (fd !== undefined) closeSync(fd);
      throw error instanceof EnactmentFailure ? error : new EnactmentFailure('PATH_UNAVAILABLE');
    }
  }
}

function argvOf({ mode, argv, path }: ExecutionRequest, creating: boolean): string[] {
  switch (mode) {
    case 'code':
      return [...(argv.length > 0 ? argv : ['sh']), CODE_FILE];
    case 'read':
      return ['cat', path];
    case 'write':
      return [
        'dd',
        `of=${path}`,
        'bs=64K',
        'status=none',
        'oflag=nofollow',
        creating ? 'conv=excl,fsync' : 'conv=fsync',
      ];
    default:
      return argv;
  }
}
