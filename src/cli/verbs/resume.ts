import { InterlockError } from '../../core/errors.js';
import { withDir } from '../options.js';
import { answer, type Define, describe } from '../verb.js';

const SUMMARY = 'end a pause or a takeover, and clear a deviation';
const NOTHING = 'Nothing was resumed. If the robot stays stopped, `interlock doctor` says why.';

export const define: Define = (command) =>
  withDir(describe(command, SUMMARY, 'interlock resume --dir robot'))
    .option('--forget <state...>', 'also go on without the publishers that these states have lost')
    .action(async (options: { dir: string; json?: boolean; forget?: string[] }) => {
      const { dir, forget = [] } = options;
      if (forget.length > 0) {
        const { state } = (await import('../../deployment/bundles/read.js')).readBundle(dir).manifest;
        const unknown = forget.find((name) => !Object.hasOwn(state, name));
        if (unknown) throw new InterlockError('usage', `there is no state "${unknown}"; use ${Object.keys(state)}`);
      }
      const { ended } = await (await import('../../deployment/inbox/orders.js')).resume(dir, forget);
      const text = () => (ended.length > 0 ? `Resumed. This ends ${ended.join(', and ')}.` : NOTHING);
      answer(options, { ended }, text);
    });
