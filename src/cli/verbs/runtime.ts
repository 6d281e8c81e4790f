import type { Command } from 'commander';
import { InterlockError } from '../../core/errors.js';
import type { BoundaryReport } from '../../core/runtime/boundary-health.js';
import { liveStatus } from '../../http/status/client.js';
import type { RuntimeSettings } from '../../nodes/runtime.js';
import { readStartOrder } from '../../nodes/supervisor/protocol.js';
import { splitRosArgs, withDir, withHttpOptions, withNodeOptions } from '../options.js';
import { answer, describe, type FolderOptions } from '../verb.js';

export function define(command: Command): void {
  describe(command, 'run the runtime, which decides each proposal', 'interlock runtime --dir robot');
  withHttpOptions(withNodeOptions(command)).enablePositionalOptions().action(run);

  const summary = "show a running runtime's boundaries; exit 1 unless all are healthy, 2 if it does not answer";
  withDir(describe(command.command('boundaries'), summary, 'interlock runtime boundaries --dir robot'))
    .option('--url <url>', "the runtime's HTTP address, instead of --dir")
    .action(showBoundaries);
}

async function run(options: RuntimeSettings & { json?: boolean }): Promise<void> {
  const { runRuntime, runSupervisedRuntime } = await import('../../nodes/runtime.js');
  const settings = { ...options, rosArgs: splitRosArgs().rosArgs };
  if (readStartOrder()) await runSupervisedRuntime(settings);
  else await runRuntime(settings);
}

async function showBoundaries(options: FolderOptions & { url?: string }): Promise<void> {
  const status = await liveStatus(options.dir, options.url);
  if (!status) {
    const fix = 'start it first, or restart it if it is stuck';
    throw new InterlockError('unreadable', `no runtime answers for ${options.url ?? options.dir}; ${fix}`);
  }
  const { policy_version, boundaries } = status;
  const lines = [`bundle version ${policy_version}`, ...boundaries.flatMap(describeBoundary)];
  const allHealthy = boundaries.every(({ healthy }) => healthy);
  answer(options, status, () => lines.join('\n'), allHealthy);
}

function describeBoundary(boundary: BoundaryReport): string[] {
  const { id, state, target, adapter, provider, attested_at } = boundary;
  const attested = attested_at ? `attested ${Date.now() - attested_at} ms ago` : 'never attested';
  const lines = [`${id}  ${state}  ${target}  adapter ${adapter}  ${provider}, ${attested}`];
  if (boundary.reason) lines.push(`  ${boundary.reason}: ${boundary.detail}`);
  if (boundary.held) lines.push(`  held: ${boundary.held}`);
  for (const { code, subject, reason } of boundary.waivers) {
    lines.push(`  waived ${code}${subject ? ` for ${subject}` : ''}: ${reason}`);
  }
  return lines;
}
