import { InterlockError } from '../../core/errors.js';
import type { BoundaryReport } from '../../core/runtime/boundary-health.js';
import { liveStatus } from '../../http/status/client.js';
import type { RuntimeSettings } from '../../nodes/runtime.js';
import { splitRosArgs, wholeNumber, withDir, withNodeOptions } from '../options.js';
import { answer, type Define, describe } from '../verb.js';

export const define: Define = (command) => {
  withNodeOptions(describe(command, 'run the runtime, which decides each proposal', 'interlock runtime --dir robot'))
    .enablePositionalOptions()
    .option('--http-host <address>', 'where to serve the read-only status', '127.0.0.1')
    .option('--http-port <n>', '9466 by default, or any free port if that is taken; 0 for any', wholeNumber)
    .action(async (options: RuntimeSettings & { json?: boolean }) => {
      const { runRuntime } = await import('../../nodes/runtime.js');
      await runRuntime({ ...options, rosArgs: splitRosArgs().rosArgs });
    });

  const summary = "show a running runtime's boundaries; exit 1 unless all are healthy, 2 if it does not answer";
  withDir(describe(command.command('boundaries'), summary, 'interlock runtime boundaries --dir robot'))
    .option('--url <url>', "the runtime's HTTP address, instead of --dir")
    .action(async (options: { dir: string; url?: string; json?: boolean }) => {
      const status = await liveStatus(options.dir, options.url);
      if (!status) {
        const fix = 'start it first, or restart it if it is stuck';
        throw new InterlockError('unreadable', `no runtime answers for ${options.url ?? options.dir}; ${fix}`);
      }
      const { policy_version, boundaries } = status;
      const text = () => [`bundle version ${policy_version}`, ...boundaries.flatMap(linesOf)].join('\n');
      answer(
        options,
        status,
        text,
        boundaries.every(({ healthy }) => healthy),
      );
    });
};

function linesOf({
  id,
  state,
  target,
  adapter,
  provider,
  attested_at,
  reason,
  detail,
  held,
  waivers,
}: BoundaryReport): string[] {
  const attested = attested_at ? `attested ${Date.now() - attested_at} ms ago` : 'never attested';
  return [
    `${id}  ${state}  ${target}  adapter ${adapter}  ${provider}, ${attested}`,
    ...(reason ? [`  ${reason}: ${detail}`] : []),
    ...(held ? [`  held: ${held}`] : []),
    ...waivers.map(({ code, subject, reason }) => `  waived ${code}${subject ? ` for ${subject}` : ''}: ${reason}`),
  ];
}
