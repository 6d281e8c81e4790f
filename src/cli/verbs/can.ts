import { Argument, type Command } from 'commander';
import { atOption, domainOption, repeated } from '../dds-options.js';
import { answer, describe } from '../verb.js';

interface Options {
  ddsTopic: string;
  permissions: string;
  governance?: string;
  subject: string;
  domain: number;
  partition?: string[];
  at?: number;
  json?: boolean;
}

export function define(command: Command): void {
  describe(
    command,
    'Say whether one permissions document allows an endpoint, under the specification, Cyclone DDS and Fast DDS.',
    'interlock can publish --dds-topic rt/cmd_vel --permissions permissions.p7s --subject CN=/planner --domain 0',
  )
    .addArgument(new Argument('<operation>').choices(['publish', 'subscribe']))
    .requiredOption('--dds-topic <name>', 'the DDS name, such as rt/cmd_vel')
    .requiredOption('--permissions <file>', 'XML or S/MIME; its signature is not checked')
    .option('--governance <file>', "the peer's governance, XML or S/MIME")
    .requiredOption('--subject <name>', "the certificate's subject, such as CN=/planner")
    .addOption(domainOption('the DDS domain').makeOptionMandatory())
    .option('--partition <name>', 'a partition of the endpoint (repeatable)', repeated)
    .addOption(atOption())
    .action(run);
}

async function run(operation: 'publish' | 'subscribe', options: Options): Promise<void> {
  const { readGovernance, readPermissions } = await import('../../sros2/documents/files.js');
  const { can } = await import('../../sros2/documents/evaluate.js');
  const { answerText } = await import('../../sros2/report/text.js');
  const { ddsTopic: topic, subject, domain, partition: partitions, at = Date.now() } = options;
  const permissions = readPermissions(options.permissions);
  const governance = options.governance === undefined ? undefined : readGovernance(options.governance);
  const result = can(permissions, { operation, topic, subject, domain, partitions, at }, governance);
  const documents = governance ? [permissions, governance] : [permissions];
  const notes = documents.flatMap(({ file, irregularities }) =>
    irregularities.map((irregularity) => ({ file, ...irregularity })),
  );
  const text = (): string =>
    answerText(`${subject} ${result.allowed ? 'can' : 'cannot'} ${operation} ${topic}`, result, notes);
  answer(options, { ...result, notes }, text, result.allowed);
}
