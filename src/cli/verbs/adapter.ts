import type { AdapterSettings } from '../../nodes/adapter.js';
import { splitRosArgs, withNodeOptions } from '../options.js';
import { type Define, describe } from '../verb.js';

export const define: Define = (command) =>
  withNodeOptions(
    describe(command, 'run an adapter, which enacts what is authorized', 'interlock adapter base_adapter --dir robot'),
  )
    .argument('<id>', "the adapter's id in the manifest")
    .option('--reset-clock', 'forget the latest time in the ledger, after correcting a clock that ran ahead')
    .action(async (id: string, options: AdapterSettings) => {
      const { runAdapter } = await import('../../nodes/adapter.js');
      await runAdapter({ ...options, id, rosArgs: splitRosArgs().rosArgs });
    });
