import { once } from 'node:events';
import { type Command, Option } from 'commander';
import type { LogVerdict } from '../../deployment/log-export.js';
import { instant, wholeNumber, withDir } from '../options.js';
import { stdout } from '../output.js';
import type { ShowOptions } from '../show-log.js';
import { answer, describe, describeGroup, type FolderOptions } from '../verb.js';

const CHUNK_CHARACTERS = 1 << 16;
const TYPES = [
  'decision',
  'receipt',
  'deviation',
  'boundary_health',
  'stop',
  'dropped',
  'claim',
  'event',
  'state',
  'checkpoint',
];

export function define(command: Command): void {
  const showExample = '--verdict deny --follow --dir robot';
  describeGroup(command, "read, export or verify the runtime's log", `interlock log show ${showExample}`);
  const verb = (name: string, summary: string, example: string): Command =>
    withDir(describe(command.command(name), summary, `interlock log ${name} ${example}`));

  verb('show', 'show the latest records, or tell one decision from proposal to receipt', showExample)
    .argument('[decision]', "a decision's id")
    .addOption(new Option('--type <type>').choices(TYPES))
    .addOption(new Option('--verdict <verdict>').choices(['allow', 'replace', 'require_approval', 'deny']))
    .option('--proposer <id>')
    .option('--action <kind>')
    .option('--reason <text>', 'a part of the reason')
    .option('--since <time>', 'as 2027-01-31T12:00:00Z', instant)
    .option('--limit <n>', 'the latest n; 50 by default, or all with --since', wholeNumber)
    .option('-f, --follow', 'go on showing new records')
    .action(show);
  verb('export', 'write the log as sealed JSON Lines', '--dir robot > robot.jsonl').action(writeExport);
  verb('verify', 'check an export offline; exit 1 on any edit, removal, reordering or cut', 'robot.jsonl --dir robot')
    .argument('<file>')
    .action(verify);
}

async function show(decision: string | undefined, options: FolderOptions & ShowOptions): Promise<void> {
  const { showDecision, showRecords } = await import('../show-log.js');
  const { openLog } = await import('../../deployment/log-export.js');
  const log = openLog(options.dir);
  if (decision) showDecision(log, decision, options);
  else await showRecords(log, options);
}

async function writeExport({ dir }: FolderOptions): Promise<void> {
  const { exportLog } = await import('../../deployment/log-export.js');
  let chunk = '';
  try {
    for (const line of exportLog(dir)) {
      chunk += `${line}\n`;
      if (chunk.length < CHUNK_CHARACTERS) continue;
      const hasRoom = stdout.write(chunk);
      chunk = '';
      if (!hasRoom) await once(stdout, 'drain');
    }
  } finally {
    // The lines before a failure are written too, without a seal.
    stdout.write(chunk);
  }
}

async function verify(file: string, options: FolderOptions): Promise<void> {
  const { verifyExport } = await import('../../deployment/log-export.js');
  const verdict = verifyExport(file, options.dir);
  answer(options, verdict, () => describeVerdict(file, verdict), verdict.verified);
}

function describeVerdict(file: string, verdict: LogVerdict): string {
  if (!verdict.verified) return `${file}:${verdict.line}: not verified: ${verdict.problem}`;
  const { records, checkpoints, outside_window, first_seq, sealed_at = 0 } = verdict;
  const sealed = `sealed at ${new Date(sealed_at).toISOString()}`;
  const note = outside_window
    ? ` Another ${outside_window} were signed outside their key's window, so only the seal vouches for them.`
    : '';
  return `Verified ${records} records from number ${first_seq}, with ${checkpoints} signed checkpoints, ${sealed}.${note}`;
}
