import { Argument } from 'commander';
import { InterlockError } from '../../core/errors.js';
import type { Role } from '../../core/protocol/keyring.js';
import { wholeNumber, withDir } from '../options.js';
import { answer, type Define, describe } from '../verb.js';

/** Far below the year 10000, whose date trust.yaml could not be read back with. */
const MOST_OVERLAP_MINUTES = 5_256_000;

type Options = { dir: string; json?: boolean; overlapMinutes: number };
const trust = () => import('../../deployment/keys/trust.js');

/** With `overlapMinutes`, the owner's other keys end that long after this command has its turn. */
async function makeKey(options: Options, role: Role, owner: string, overlapMinutes?: number): Promise<void> {
  const { dir } = options;
  const { addKey } = await trust();
  const { changeFolder } = await import('../../deployment/folder-lock.js');
  const { kid, retireAt } = await changeFolder(dir, () => {
    const retireAt = overlapMinutes === undefined ? undefined : Date.now() + overlapMinutes * 60_000;
    return { kid: addKey(dir, role, owner, retireAt), retireAt };
  });
  const next = role === 'operator' ? 'Copy trust.yaml to each host.' : 'It takes effect with the next bundle.';
  const lines = [`Made key ${kid} for ${owner}. ${next}`];
  if (retireAt !== undefined && (role === 'runtime' || role === 'adapter'))
    lines.push(
      `The old key ends at ${new Date(retireAt).toISOString()}, and the robot stops unless that bundle is live.`,
    );
  answer(options, { kid, role, owner }, () => lines.join('\n'));
}

export const define: Define = (command) => {
  command.description("list, add or rotate Interlock's signing keys");
  command.addHelpText('after', '\nExample:\n  interlock key rotate runtime --dir robot');
  const verb = (name: string, summary: string, example: string) =>
    withDir(describe(command.command(name), summary, `interlock key ${name} ${example}--dir robot`));

  verb('list', 'list the keys in trust.yaml', '').action(async (options: Options) => {
    const { keyId } = await import('../../core/protocol/signing.js');
    const keys = (await trust()).readTrust(options.dir).map((key) => ({ kid: keyId(key.public_key), ...key }));
    const until = (time?: number) => (time ? `  until ${new Date(time).toISOString()}` : '');
    answer(options, keys, () =>
      keys.map((key) => `${key.kid}  ${key.role.padEnd(8)}  ${key.owner}${until(key.not_after)}`).join('\n'),
    );
  });

  verb('add', 'make a key for a new adapter, approver or operator', 'adapter gripper_adapter ')
    .addArgument(new Argument('<role>').choices(['adapter', 'approver', 'operator', 'runtime']))
    .argument('<owner>', "an adapter's id, or a name for the holder")
    .action(async (role: Role, owner: string, options: Options) => {
      (await trust()).readTrust(options.dir);
      await makeKey(options, role, owner);
    });

  verb('rotate', "replace an owner's key", 'runtime ')
    .argument('<owner>', "runtime, operator, approver or an adapter's id")
    .option('--overlap-minutes <n>', 'how long the old key stays valid', wholeNumber, 60)
    .action(async (owner: string, options: Options) => {
      const role = (await trust()).readTrust(options.dir).find((key) => key.owner === owner)?.role;
      if (!role) throw new InterlockError('usage', `no key belongs to "${owner}"; see \`interlock key list\``);
      if (options.overlapMinutes > MOST_OVERLAP_MINUTES)
        throw new InterlockError('usage', `--overlap-minutes is at most ${MOST_OVERLAP_MINUTES}, which is ten years`);
      await makeKey(options, role, owner, options.overlapMinutes);
    });
};
