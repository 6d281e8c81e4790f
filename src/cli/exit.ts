// How a command ends. Node's own shutdown can wait for good on V8's compiler thread, which in turn waits for a garbage
// collection that the ending thread will never run: https://github.com/nodejs/node/issues/54918
import { setImmediate as nextTurn } from 'node:timers/promises';
import { libc } from '../os/libc.js';
import { stdout } from './output.js';

const exitAtOnce = libc.func('void _exit(int)');

/** Makes a failure to write the output end the command with 2, and say so. */
export function exitOnOutputError(): void {
  stdout.on('error', (error: NodeJS.ErrnoException) => {
    // `interlock log export | head` closes the pipe early, which is no error.
    if (error.code !== 'EPIPE') {
      console.error(`interlock: the output could not be written: ${error.message}`);
      process.exitCode = 2;
    }
    exit();
  });
}

/** Ends the process with `process.exitCode` once its output is written, whatever threads and handles are left. */
export async function endProcess(): Promise<never> {
  for (const stream of [stdout, process.stderr]) {
    if (stream.writableLength > 0) await new Promise((resolve) => stream.write('', resolve));
  }
  // A write that failed says so on a later turn.
  await nextTurn();
  return exit();
}

function exit(): never {
  // This listener is the last, so every other one runs, and Node's shutdown does not.
  process.on('exit', (code) => exitAtOnce(code));
  process.exit();
}
