import type { Command } from 'commander';
import { InterlockError } from '../../core/errors.js';
import { withDir } from '../options.js';
import { answer, describe, type FolderOptions } from '../verb.js';

const SUMMARY = 'end a pause or a takeover, and clear a deviation';
const NOTHING = 'Nothing was resumed. If the robot stays stopped, `interlock doctor` says why.';

export function define(command: Command): void {
  withDir(describe(command, SUMMARY, 'interlock resume --dir robot'))
    .option('--forget <state...>', 'also go on without the publishers that these states have lost')
    .action(run);
}

async function run(options: FolderOptions & { forget?: string[] }): Promise<void> {
  const { dir, forget = [] } = options;
  if (forget.length > 0) {
    const { readBundle } = await import('../../deployment/bundles/read.js');
    const { state } = readBundle(dir).manifest;
    const unknown = forget.find((name) => !Object.hasOwn(state, name));
    if (unknown) throw new InterlockError('usage', `there is no state "${unknown}"; use ${Object.keys(state)}`);
  }
  const { resume } = await import('../../deployment/inbox/orders.js');
  const { ended } = await resume(dir, forget);
  const text = (): string => (ended.length > 0 ? `Resumed. This ends ${ended.join(', and ')}.` : NOTHING);
  answer(options, { ended }, text);
}
