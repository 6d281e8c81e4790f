import { once } from 'node:events';
import { Option } from 'commander';
import { instant, wholeNumber, withDir } from '../options.js';
import type { ShowOptions } from '../show-log.js';
import { answer, type Define, describe } from '../verb.js';

type Options = { dir: string; json?: boolean };
const logs = () => import('../../deployment/log-export.js');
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

export const define: Define = (command) => {
  command.description("read, export or verify the runtime's log");
  command.addHelpText('after', '\nExample:\n  interlock log show --verdict deny --follow --dir robot');
  const verb = (name: string, summary: string, example: string) =>
    withDir(describe(command.command(name), summary, `interlock log ${name} ${example}`));

  verb(
    'show',
    'show the latest records, or tell one decision from proposal to receipt',
    '--verdict deny --follow --dir robot',
  )
    .argument('[decision]', "a decision's id")
    .addOption(new Option('--type <type>').choices(TYPES))
    .addOption(new Option('--verdict <verdict>').choices(['allow', 'replace', 'require_approval', 'deny']))
    .option('--proposer <id>')
    .option('--action <kind>')
    .option('--reason <text>', 'a part of the reason')
    .option('--since <time>', 'as 2027-01-31T12:00:00Z', instant)
    .option('--limit <n>', 'the latest n; 50 by default, or all with --since', wholeNumber)
    .option('-f, --follow', 'go on showing new records')
    .action(async (decision: string | undefined, options: Options & ShowOptions) => {
      const { showDecision, showRecords } = await import('../show-log.js');
      const log = (await logs()).openLog(options.dir);
      await (decision ? showDecision(log, decision, options) : showRecords(log, options));
    });

  verb('export', 'write the log as sealed JSON Lines', '--dir robot > robot.jsonl').action(async ({ dir }: Options) => {
    let text = '';
    try {
      for (const line of (await logs()).exportLog(dir)) {
        text += `${line}\n`;
        if (text.length < 1 << 16) continue;
        if (!process.stdout.write(text)) await once(process.stdout, 'drain');
        text = '';
      }
    } finally {
      process.stdout.write(text);
    }
  });

  verb('verify', 'check an export offline; exit 1 on any edit, removal, reordering or cut', 'robot.jsonl --dir robot')
    .argument('<file>')
    .action(async (file: string, options: Options) => {
      const verdict = (await logs()).verifyExport(file, options.dir);
      const { verified, records, checkpoints, outside_window, first_seq, sealed_at = 0, line, problem } = verdict;
      const note = outside_window
        ? ` Another ${outside_window} were signed outside their key's window, so only the seal vouches for them.`
        : '';
      const text = () =>
        verified
          ? `Verified ${records} records from number ${first_seq}, with ${checkpoints} signed checkpoints, sealed at ${new Date(sealed_at).toISOString()}.${note}`
          : `${file}:${line}: not verified: ${problem}`;
      answer(options, verdict, text, verified);
    });
};
