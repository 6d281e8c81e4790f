import { Argument, type Command } from 'commander';
import type { Operation } from '../../sros2/grants.js';
import { type SourceFlags, sourceOptions, withSourceFlags } from '../dds-options.js';
import { answer, describe } from '../verb.js';

export function define(command: Command): void {
  withSourceFlags(
    describe(
      command,
      'List the enclaves that can use a topic, service or action, each with its deciding rule.',
      'interlock who-can publish /cmd_vel --keystore keystore',
    ),
  )
    .addArgument(new Argument('<operation>').choices(['publish', 'subscribe', 'request', 'reply', 'call', 'execute']))
    .argument('<name>', 'the ROS 2 name, such as /cmd_vel')
    .requiredOption('--keystore <path>', 'an SROS 2 keystore, or an unsigned policy file')
    .action(run);
}

async function run(
  operation: Operation,
  name: string,
  options: SourceFlags & { keystore: string; json?: boolean },
): Promise<void> {
  const { whoCan } = await import('../../sros2/audit/audit.js');
  const { permittedText } = await import('../../sros2/report/text.js');
  const result = await whoCan(options.keystore, operation, name, sourceOptions(options));
  const question = `${operation} ${name} in domain ${options.domain ?? 0}`;
  answer(options, result, () => permittedText(question, result), result.enclaves.length > 0);
  if (result.findings.some(({ code }) => code === 'unreadable' || code === 'partial-export')) process.exitCode = 2;
}
