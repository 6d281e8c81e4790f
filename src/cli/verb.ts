import type { Command } from 'commander';
import { printable, printableJson } from '../core/printable.js';
import { print } from './output.js';

/** Each file in `verbs/` exports one of these, and is imported only when its verb is called or listed. */
export type Define = (command: Command) => void;

/** The options of a verb that works on a deployment folder. */
export interface FolderOptions {
  dir: string;
  json?: boolean;
}

/** Gives a command what every verb has: a description, an example under `--help`, and `--json`. */
export function describe(command: Command, description: string, example: string): Command {
  return describeGroup(command, description, example).option('--json', 'print JSON');
}

/** Gives a verb that has subcommands a description, and an example under `--help`. */
export function describeGroup(command: Command, description: string, example: string): Command {
  return command.description(description).addHelpText('after', `\nExample:\n  ${example}`);
}

/** Prints a verb's result. A "no" exits 1. */
export function answer(options: { json?: boolean }, result: unknown, text: () => string, yes = true): void {
  print(options.json ? printableJson(JSON.stringify(result, null, 2)) : printable(text()));
  if (!yes) process.exitCode = 1;
}
