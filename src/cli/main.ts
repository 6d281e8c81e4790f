#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { Command, CommanderError } from 'commander';
import { errorCodeOf, messageOf } from '../core/errors.js';
import { printable } from '../core/printable.js';
import { endProcess, exitOnOutputError } from './exit.js';
import { splitRosArgs } from './options.js';
import { print, stdout } from './output.js';
import type { Define } from './verb.js';

const VERBS = [
  ...['demo', 'init', 'bundle', 'key', 'up', 'runtime', 'adapter', 'doctor'],
  ...['audit', 'who-can', 'can', 'diff', 'keystore', 'policy'],
  ...['pause', 'resume', 'approve', 'revoke', 'log'],
];

async function run(): Promise<void> {
  const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
  const program = new Command('interlock')
    .description('Govern an untrusted planner, and prove that it has no other path to the actuator.')
    .version(version)
    .enablePositionalOptions()
    .configureOutput({ writeOut: (text) => stdout.write(text) })
    .exitOverride();
  // Only the verb that is called is loaded. The help, and the message for an unknown verb, need them all.
  const called = VERBS.find((verb) => verb === process.argv[2]);
  for (const verb of called ? [called] : VERBS) {
    const { define }: { define: Define } = await import(`./verbs/${verb}.js`);
    define(program.command(verb));
  }
  await program.parseAsync(splitRosArgs().own);
}

/** Prints an error, and gives the exit code for it. */
function explain(error: unknown): number {
  // Commander has printed its own message, and also throws after --help and --version.
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  const code = errorCodeOf(error);
  const message = messageOf(error);
  if (process.argv.includes('--json')) print(JSON.stringify({ error: { code, message } }));
  console.error(`interlock: ${printable(message)}`);
  return code === 'refused' ? 1 : 2;
}

exitOnOutputError();
try {
  await run();
} catch (error) {
  process.exitCode = explain(error);
}
await endProcess();
