#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { Command, CommanderError } from 'commander';
import { InterlockError, messageOf } from '../core/errors.js';
import { printable } from '../core/printable.js';
import { endProcess, letThreadsEnd, watchOutput } from './exit.js';
import { splitRosArgs } from './options.js';
import type { Define } from './verb.js';

const VERBS =
  'demo init bundle key up runtime adapter doctor audit who-can can diff keystore policy pause resume approve revoke log'.split(
    ' ',
  );

const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
const program = new Command('interlock')
  .description('Govern an untrusted planner, and prove that it has no other path to the actuator.')
  .version(version)
  .enablePositionalOptions()
  .exitOverride();

letThreadsEnd();
watchOutput();

try {
  const called = VERBS.filter((verb) => verb === process.argv[2]);
  for (const verb of called.length > 0 ? called : VERBS) {
    const { define }: { define: Define } = await import(`./verbs/${verb}.js`);
    define(program.command(verb));
  }
  await program.parseAsync(splitRosArgs().own);
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else {
    const code = error instanceof InterlockError ? error.code : 'unreadable';
    if (process.argv.includes('--json')) console.log(JSON.stringify({ error: { code, message: messageOf(error) } }));
    console.error(`interlock: ${printable(messageOf(error))}`);
    process.exitCode = code === 'refused' ? 1 : 2;
  }
}
await endProcess();
