import type { Command } from 'commander';
import { answer, describe } from '../verb.js';

const MAX_SHOWN = 100;

export function define(command: Command): void {
  describe(
    command,
    'Fail if a new keystore allows anything that the old one did not',
    'interlock diff deployed keystore',
  )
    .argument('<old>', 'the keystore as it was')
    .argument('<new>', 'the keystore as it will be')
    .action(run);
}

async function run(old: string, next: string, options: { json?: boolean }): Promise<void> {
  const { diffKeystores } = await import('../../sros2/diff/diff.js');
  const { MODELS } = await import('../../sros2/documents/models.js');
  const widenings = await diffKeystores(old, next);
  const widened = widenings.length > 0;
  const text = (): string => {
    if (!widened) return `${next} allows nothing that ${old} did not.`;
    const lines = widenings.slice(0, MAX_SHOWN).map(({ message, models, file, line }) => {
      const titles = MODELS.filter(({ name }) => models.includes(name)).map(({ title }) => title);
      const under = titles.length < MODELS.length ? ` (${titles.join(', ')})` : '';
      return `  ${message}${under}\n    ${file}${line ? `:${line}` : ''}`;
    });
    if (widenings.length > MAX_SHOWN) lines.push(`  and ${widenings.length - MAX_SHOWN} more, which --json lists`);
    return [`${next} allows more than ${old}:`, ...lines].join('\n');
  };
  answer(options, { widened, widenings }, text, !widened);
}
