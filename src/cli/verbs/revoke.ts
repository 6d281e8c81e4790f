import { InterlockError } from '../../core/errors.js';
import type { Revoked } from '../../deployment/inbox/operator.js';
import { withDir } from '../options.js';
import { answer, type Define, describe } from '../verb.js';

export const define: Define = (command) =>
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
    .action(async (options: { dir: string; json?: boolean; key?: string; decision?: string; all?: boolean }) => {
      const { key, decision, all } = options;
      const asked: (Revoked | false | '' | undefined)[] = [
        key && { type: 'revoke_key', key: key.toLowerCase() },
        decision && { type: 'revoke_decision', decision_id: decision.toLowerCase() },
        all && { type: 'floor' },
      ];
      const [what, ...others] = asked.filter(Boolean) as Revoked[];
      if (!what || others.length > 0) throw new InterlockError('usage', 'give one of --key, --decision and --all');
      const file = (await import('../../deployment/inbox/operator.js')).revoke(options.dir, what);
      const reach =
        'The nodes of this folder take it up at once, and the runtime passes it to adapters on other hosts.';
      answer(options, { ...what, file }, () => `Signed ${file}\n${reach}`);
    });
