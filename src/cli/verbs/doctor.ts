import type { Command } from 'commander';
import type { DriverName } from '../../ros2/drivers/driver.js';
import { driverOption, wholeNumber, withDir } from '../options.js';
import { answer, describe } from '../verb.js';

const MAX_WAIT_S = 600;

type Options = { dir: string; driver?: DriverName; wait: number; json?: boolean };

export function define(command: Command): void {
  withDir(describe(command, 'name what is wrong with a set-up, each with its fix', 'interlock doctor --dir robot'))
    .addOption(driverOption('the driver that the nodes use'))
    .option('--wait <seconds>', 'how long to watch the live graph; 0 checks only files and environment', wholeNumber, 5)
    .action(run);
}

async function run(options: Options): Promise<void> {
  const { diagnose } = await import('../doctor/index.js');
  const { placeOf } = await import('../../sros2/report/text.js');
  const findings = await diagnose(options.dir, {
    driver: options.driver,
    waitMs: Math.min(options.wait, MAX_WAIT_S) * 1000,
  });
  const problems = findings.filter(({ blocking }) => blocking).length;
  const paragraphs = findings.map((finding) =>
    [
      `${finding.blocking ? 'problem' : 'note'}: ${finding.code}`,
      placeOf(finding),
      finding.message,
      `Fix: ${finding.fix}`,
    ]
      .filter(Boolean)
      .join('\n  '),
  );
  const total = `${problems || 'No'} problem${problems === 1 ? '' : 's'} found.`;
  answer(options, { ok: problems === 0, findings }, () => [...paragraphs, total].join('\n\n'), problems === 0);
}
