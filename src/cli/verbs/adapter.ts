import type { Command } from 'commander';
import type { AdapterSettings } from '../../nodes/adapter-session.js';
import { readStartOrder } from '../../nodes/supervisor/protocol.js';
import { interlockArgs, splitRosArgs, withNodeOptions } from '../options.js';
import { describe } from '../verb.js';

export function define(command: Command): void {
  describe(command, 'run an adapter, which enacts what is authorized', 'interlock adapter base_adapter --dir robot');
  withNodeOptions(command)
    .argument('<id>', "the adapter's id in the manifest")
    .option('--reset-clock', 'forget the latest time in the ledger, after correcting a clock that ran ahead')
    .action(run);
}

/** The process that the user starts is a supervisor. It runs this same command line as its one node. */
async function run(id: string, options: AdapterSettings): Promise<void> {
  const order = readStartOrder();
  if (order) {
    const { runSupervisedAdapter } = await import('../../nodes/adapter.js');
    await runSupervisedAdapter({ ...options, id, rosArgs: splitRosArgs().rosArgs }, order);
  } else {
    const { superviseOne } = await import('../../nodes/supervisor/supervisor.js');
    process.exitCode = await superviseOne({ name: id, kind: 'adapter', args: interlockArgs(process.argv.slice(2)) });
  }
}
