import type { Command } from 'commander';
import { withDir } from '../options.js';
import { answer, describe, type FolderOptions } from '../verb.js';

const SUMMARY = 'stop every target, and deny every proposal until `interlock resume`';

export function define(command: Command): void {
  withDir(describe(command, SUMMARY, 'interlock pause --dir robot')).action(run);
}

async function run(options: FolderOptions): Promise<void> {
  const { pause } = await import('../../deployment/inbox/orders.js');
  const paused = await pause(options.dir);
  const text = (): string =>
    paused
      ? 'Paused. Nothing moves until `interlock resume`.'
      : `No runtime answers for ${options.dir}. The next one to run from there starts paused.`;
  answer(options, { paused }, text, paused);
}
