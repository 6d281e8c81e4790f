import type { Command } from 'commander';
import { interlockArgs, splitRosArgs, withHttpOptions, withNodeOptions } from '../options.js';
import { describe, type FolderOptions } from '../verb.js';

interface UpOptions extends FolderOptions {
  nodes: string;
  namespace?: string;
  driver?: string;
  httpHost: string;
  httpPort?: number;
}

export function define(command: Command): void {
  describe(command, 'run the runtime and the adapters, and restart any that fails', 'interlock up --dir robot');
  withHttpOptions(withNodeOptions(command))
    .option('--nodes <list>', 'a comma-separated list of: all, runtime, adapters, adapter ids', 'all')
    .option('--namespace <name>', 'refuse to start unless the manifest has this namespace')
    .action(run);
}

async function run({ dir, json, nodes, namespace, driver, httpHost, httpPort }: UpOptions): Promise<void> {
  const { runDeployment } = await import('../../nodes/up.js');
  const http = [...optional('--http-host', httpHost), ...optional('--http-port', httpPort)];
  const common = [
    '--dir',
    dir,
    ...optional('--driver', driver),
    ...(json ? ['--json'] : []),
    ...splitRosArgs().rosArgs,
  ];
  await runDeployment({
    dir,
    json,
    namespace,
    nodes: nodes.split(',').map((name) => name.trim()),
    commands: {
      inspectBundle: interlockArgs(['bundle', 'inspect', '--dir', dir, '--json']),
      runtime: interlockArgs(['runtime', ...http, ...common]),
      adapter: (id) => interlockArgs(['adapter', id, ...common]),
    },
  });
}

function optional(flag: string, value: string | number | undefined): string[] {
  return value === undefined ? [] : [flag, `${value}`];
}
