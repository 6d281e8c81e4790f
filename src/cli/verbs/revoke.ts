import type { Command } from 'commander';
import { InterlockError } from '../../core/errors.js';
import type { Revoked } from '../../deployment/inbox/operator.js';
import { withDir } from '../options.js';
import { answer, describe, type FolderOptions } from '../verb.js';

export function define(command: Command): void {
  withDir(
    describe(
      command,
      'revoke a key, a decision, or all that was issued until now',
      'interlock revoke --all --dir robot',
    ),
  )
    .option('--key <kid>', 'a key, by its id in `interlock key list`')
    .option('--decision <id>', 'a decision that waits for approval, is on its way, or is running')
    .option('--all', 'raise the invalidation floor: void every authorization and approval so far')
    .action(run);
}

async function run(options: FolderOptions & { key?: string; decision?: string; all?: boolean }): Promise<void> {
  const { key, decision, all } = options;
  const asked: Revoked[] = [];
  if (key) asked.push({ type: 'revoke_key', key: key.toLowerCase() });
  if (decision) asked.push({ type: 'revoke_decision', decision_id: decision.toLowerCase() });
  if (all) asked.push({ type: 'floor' });
  const [what] = asked;
  if (!what || asked.length > 1) throw new InterlockError('usage', 'give one of --key, --decision and --all');
  const { revoke } = await import('../../deployment/inbox/operator.js');
  const file = revoke(options.dir, what);
  const reach = 'The nodes of this folder take it up at once, and the runtime passes it to adapters on other hosts.';
  answer(options, { ...what, file }, () => `Signed ${file}\n${reach}`);
}
