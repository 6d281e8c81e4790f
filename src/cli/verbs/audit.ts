import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { InterlockError } from '../../core/errors.js';
import type { Audit } from '../../sros2/audit/audit.js';
import type { Waiver } from '../../sros2/audit/findings.js';
import { repeated, type SourceFlags, sourceOptions, withSourceFlags } from '../dds-options.js';
import { answer, describe } from '../verb.js';

const MEDIA = ['topic', 'service', 'action'] as const;

interface Options extends SourceFlags, Partial<Record<(typeof MEDIA)[number], string>> {
  dir?: string;
  adapter?: string;
  proposer?: string[];
  waive?: Waiver[];
  sarif?: string;
  html?: string;
  json?: boolean;
}

export function define(command: Command): void {
  describe(
    command,
    'Prove that only the adapter can reach a target, from an SROS 2 keystore or for every boundary of a deployment.',
    'interlock audit keystore --topic /cmd_vel --adapter /base_adapter --proposer /planner',
  )
    .argument('[keystore]', 'an SROS 2 keystore, or an unsigned policy file')
    .option('--topic <name>', 'the target, if it is a topic', once)
    .option('--service <name>', 'the target, if it is a service', once)
    .option('--action <name>', 'the target, if it is an action', once)
    .option('--adapter <enclave>', 'the one enclave that may reach the target', once)
    .option('--proposer <enclave>', 'an untrusted enclave (repeatable)', repeated)
    .option('--waive <code:enclave:reason>', 'accept a finding (repeatable)', addWaiver);
  const dir = new Option('--dir <folder>', 'audit a deployment as its manifest says, instead');
  withSourceFlags(command)
    .addOption(dir.conflicts([...MEDIA, 'adapter', 'proposer', 'waive', 'superseded']))
    .option('--sarif <file>', 'also write the findings as SARIF')
    .option('--html <file>', 'also write a report as one HTML page')
    .action(run);
}

async function run(source: string | undefined, options: Options, command: Command): Promise<void> {
  const { dir } = options;
  let audits: Audit[];
  if (dir === undefined) {
    audits = [await auditSource(source, options)];
  } else {
    if (source !== undefined || command.getOptionValueSource('domain') === 'cli') {
      throw new InterlockError('usage', 'with --dir, the manifest gives the keystore and the domain');
    }
    const { auditDeployment } = await import('../../nodes/audit.js');
    audits = await auditDeployment(dir, options.at);
  }
  await writeReports(audits, source ?? join(dir ?? '', 'manifest.yaml'), options);
  const { summaryOf } = await import('../../sros2/report/summary.js');
  const { auditText } = await import('../../sros2/report/text.js');
  const yes = audits.length > 0 && audits.every(({ proven, policyHolds }) => proven || policyHolds);
  answer(options, summaryOf(audits), () => auditText(audits), yes);
}

async function writeReports(audits: Audit[], source: string, { sarif, html }: Options): Promise<void> {
  if (sarif) {
    const { sarifOf } = await import('../../sros2/report/sarif.js');
    writeFileSync(sarif, `${JSON.stringify(sarifOf(audits, source), null, 2)}\n`);
  }
  if (html) {
    const { htmlOf } = await import('../../sros2/report/html.js');
    writeFileSync(html, htmlOf(audits));
  }
}

async function auditSource(source: string | undefined, options: Options): Promise<Audit> {
  const { adapter, proposer: proposers, waive: waivers } = options;
  const [medium, another] = MEDIA.filter((each) => options[each] !== undefined);
  if (source === undefined) throw new InterlockError('usage', 'give a keystore, a policy file or --dir');
  if (!medium || another)
    throw new InterlockError('usage', 'give the target with one of --topic, --service and --action');
  if (adapter === undefined || !proposers)
    throw new InterlockError('usage', 'give the enclaves with --adapter and --proposer');
  const { audit } = await import('../../sros2/audit/audit.js');
  return audit(
    source,
    { medium, name: options[medium] as string, adapter, proposers, waivers },
    sourceOptions(options),
  );
}

/** Keeping only the last of several would prove less than was asked. */
function once(value: string, earlier: string | undefined): string {
  if (earlier !== undefined) throw new InvalidArgumentError('Give it once, and run another audit for the other.');
  return value;
}

function addWaiver(text: string, earlier: Waiver[] = []): Waiver[] {
  const [code = '', enclave = '', ...reason] = text.split(':');
  if (reason.length === 0)
    throw new InvalidArgumentError("Write it like 'other-writer:/teleop:the operator may drive'.");
  return [...earlier, { code: code.trim(), enclave: enclave.trim(), reason: reason.join(':').trim() }];
}
