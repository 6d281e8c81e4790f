import { constants } from 'node:fs';
import { type FileHandle, open, realpath, stat } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Enactment, EnactmentFailure, type Enactor } from '../core/adapter/enactor.js';
import type { JsonObject } from '../core/protocol/canonical.js';
import { codeOf } from '../os/libc.js';
import { MAX_TIME_MS, TARGETS, type Write } from './schemas.js';
import { dial } from './sockets.js';

const { O_WRONLY, O_NONBLOCK, O_NOCTTY, O_APPEND, O_TRUNC } = constants;
const WRITING = O_WRONLY | O_NONBLOCK | O_NOCTTY;
const RETRY_MS = 2;

/** Writes to a socket, a device, a FIFO or a file, one value after another. It never creates the target. */
export class WriteEnactor implements Enactor {
  /** Settles when the last value has been written, or has failed. */
  #queue: Promise<unknown> = Promise.resolve();
  /** A device stays open, because opening a serial port resets many controllers. */
  #device?: { handle: FileHandle; identity: string };

  constructor(
    private readonly path: string,
    private readonly truncate: boolean,
  ) {}

  enact(value: JsonObject, { limits, signal }: Enactment): Promise<{ bytes_written: number }> {
    const { text, bytes } = value as Write;
    const data = Buffer.concat([Buffer.from(text), Buffer.from(bytes)]);
    // The time runs from now, so a value that has waited too long behind others is not written late.
    const deadline = performance.now() + Math.min(limits.time_ms ?? TARGETS.unix_path.limits.time_ms, MAX_TIME_MS);
    const done = this.#queue.then(() => this.#write(data, signal, deadline));
    this.#queue = done.catch(() => {});
    return done;
  }

  async close(): Promise<void> {
    await this.#queue;
    await this.#closeDevice();
  }

  async #write(data: Buffer, signal: AbortSignal, deadline: number): Promise<{ bytes_written: number }> {
    const result = { bytes_written: 0 };
    const throwIfStopped = (): void => {
      if (signal.aborted) throw new EnactmentFailure('CANCELLED', result);
      if (performance.now() >= deadline) throw new EnactmentFailure('TIME_LIMIT', result);
    };
    const writeAll = async (handle: FileHandle): Promise<void> => {
      while (result.bytes_written < data.length) {
        try {
          const { bytesWritten } = await handle.write(data, result.bytes_written);
          result.bytes_written += bytesWritten;
        } catch (error) {
          if (codeOf(error) !== 'EAGAIN') throw error;
          await sleep(RETRY_MS);
          throwIfStopped();
        }
      }
    };
    try {
      const stats = await stat(this.path);
      throwIfStopped();
      if (stats.isSocket()) {
        await writeToSocket(await realpath(this.path), data, signal, deadline);
        result.bytes_written = data.length;
      } else if (stats.isFile()) {
        const file = await open(this.path, WRITING | (this.truncate ? O_TRUNC : O_APPEND));
        await writeAll(file).finally(() => file.close());
      } else {
        await writeAll(await this.#openDevice(`${stats.dev}:${stats.ino}`));
      }
      return result;
    } catch (error) {
      if (error instanceof EnactmentFailure) throw error;
      await this.#closeDevice();
      throw new EnactmentFailure('WRITE_FAILED', { ...result, errno: codeOf(error) ?? '' });
    }
  }

  async #openDevice(identity: string): Promise<FileHandle> {
    if (this.#device?.identity !== identity) await this.#closeDevice();
    this.#device ??= { handle: await open(this.path, WRITING), identity };
    return this.#device.handle;
  }

  async #closeDevice(): Promise<void> {
    const device = this.#device;
    this.#device = undefined;
    await device?.handle.close().catch(() => {});
  }
}

/** One connection for each value, so the server sees where it ends. How much of a broken one arrived is unknown. */
async function writeToSocket(path: string, data: Buffer, signal: AbortSignal, deadline: number): Promise<void> {
  const socket = await dial(path);
  await new Promise<void>((resolve, reject) => {
    const end = (failure?: string): void => {
      clearTimeout(timer);
      signal.removeEventListener('abort', cancel);
      socket.destroy();
      if (failure) reject(new EnactmentFailure(failure, undefined, 'unknown'));
      else resolve();
    };
    const cancel = (): void => end('CANCELLED');
    const timer = setTimeout(end, deadline - performance.now(), 'TIME_LIMIT');
    signal.addEventListener('abort', cancel);
    if (signal.aborted) cancel();
    else socket.write(data, (error) => end(error ? 'WRITE_FAILED' : undefined));
  });
}
