import { closeSync, openSync, readSync } from 'node:fs';
import { InterlockError, messageOf } from '../core/errors.js';

const CHUNK_BYTES = 1 << 16;
const MAX_LINE_BYTES = 1 << 26;

export function* chunksOf(file: string): Generator<Buffer> {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(file, 'r');
    for (;;) {
      const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
      const length = readSync(descriptor, chunk);
      if (length === 0) return;
      yield chunk.subarray(0, length);
    }
  } catch (error) {
    throw new InterlockError('unreadable', `${file}: ${messageOf(error)}. Check the path`);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** A text file's lines, without their ends or a BOM, in constant memory. */
export function* linesOf(file: string): Generator<string> {
  const decoder = new TextDecoder();
  let pending: Buffer[] = [];
  for (const chunk of chunksOf(file)) {
    const end = chunk.lastIndexOf('\n');
    if (end >= 0) {
      yield* split(decoder.decode(Buffer.concat([...pending, chunk.subarray(0, end)])));
      pending = [];
    }
    pending.push(chunk.subarray(end + 1));
    if (pending.length * CHUNK_BYTES > MAX_LINE_BYTES) {
      throw new InterlockError(
        'unreadable',
        `${file}: a line is longer than ${MAX_LINE_BYTES >> 20} MiB, so it is no log export`,
      );
    }
  }
  yield* split(decoder.decode(Buffer.concat(pending)));
}

const split = (text: string): string[] => text.split('\n').map((line) => line.trimEnd());
