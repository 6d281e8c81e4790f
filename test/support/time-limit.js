// Mocha cannot time a test out while it waits for a process synchronously. Importing this file gives every spawnSync
// and execFileSync a limit, unless the call has its own.
import childProcess from 'node:child_process';
import { syncBuiltinESMExports } from 'node:module';
import { parseArgs } from 'node:util';

const { values } = parseArgs({ options: { timeout: { type: 'string', default: '60000' } }, strict: false });

/** The time that mocha gives one test. It is 0, for none, in a benchmark. */
export const TEST_MS = 'describe' in globalThis ? Number(values.timeout) : 0;

for (const name of ['spawnSync', 'execFileSync']) {
  const original = childProcess[name];
  childProcess[name] = (command, ...rest) => {
    const [args, options] = Array.isArray(rest[0]) ? rest : [[], rest.at(-1)];
    const limit = options?.timeout === undefined ? { timeout: 2 * TEST_MS, killSignal: 'SIGKILL' } : {};
    return original(command, args, { ...options, ...limit });
  };
}
syncBuiltinESMExports();
