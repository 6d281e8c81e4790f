import { fstatSync, writeFileSync } from 'node:fs';
import { Writable } from 'node:stream';

/**
 * Every command prints through this. On a file, `process.stdout` takes a short write for a whole one, so a disk that
 * fills in the last write would go unnoticed.
 */
export const stdout: Writable = fstatSync(1).isFile() ? new Writable({ write: writeWholeChunk }) : process.stdout;

export function print(line: string): void {
  stdout.write(`${line}\n`);
}

function writeWholeChunk(chunk: Buffer, _encoding: string, done: (error?: Error) => void): void {
  let failure: Error | undefined;
  try {
    writeFileSync(1, chunk);
  } catch (error) {
    failure = error as Error;
  }
  done(failure);
}
