import { Argument, type Command } from 'commander';
import { InterlockError } from '../../core/errors.js';
import type { Role } from '../../core/protocol/keyring.js';
import { wholeNumber, withDir } from '../options.js';
import { answer, describe, describeGroup, type FolderOptions } from '../verb.js';

/** Far below the year 10000, whose date trust.yaml could not be read back with. */
const MAX_OVERLAP_MINUTES = 5_256_000;

export function define(command: Command): void {
  describeGroup(command, "list, add or rotate Interlock's signing keys", 'interlock key rotate runtime --dir robot');
  const verb = (name: string, summary: string, example: string): Command =>
    withDir(describe(command.command(name), summary, `interlock key ${example} --dir robot`));

  verb('list', 'list the keys in trust.yaml', 'list').action(list);
  verb('add', 'make a key for a new adapter, approver or operator', 'add adapter gripper_adapter')
    .addArgument(new Argument('<role>').choices(['adapter', 'approver', 'operator', 'runtime']))
    .argument('<owner>', "an adapter's id, or a name for the holder")
    .action(add);
  verb('rotate', "replace an owner's key", 'rotate runtime')
    .argument('<owner>', "runtime, operator, approver or an adapter's id")
    .option('--overlap-minutes <n>', 'how long the old key stays valid', wholeNumber, 60)
    .action(rotate);
}

async function list(options: FolderOptions): Promise<void> {
  const { keyId } = await import('../../core/protocol/signing.js');
  const { readTrust } = await import('../../deployment/keys/trust.js');
  const keys = readTrust(options.dir).map((key) => ({ kid: keyId(key.public_key), ...key }));
  const lines = keys.map(({ kid, role, owner, not_after }) => {
    const until = not_after ? `  until ${new Date(not_after).toISOString()}` : '';
    return `${kid}  ${role.padEnd(8)}  ${owner}${until}`;
  });
  answer(options, keys, () => lines.join('\n'));
}

async function add(role: Role, owner: string, options: FolderOptions): Promise<void> {
  const { readTrust } = await import('../../deployment/keys/trust.js');
  // This refuses a folder that is no deployment, before anything is written to it.
  readTrust(options.dir);
  await makeKey(options, role, owner);
}

async function rotate(owner: string, options: FolderOptions & { overlapMinutes: number }): Promise<void> {
  const { readTrust } = await import('../../deployment/keys/trust.js');
  const role = readTrust(options.dir).find((key) => key.owner === owner)?.role;
  if (!role) throw new InterlockError('usage', `no key belongs to "${owner}"; see \`interlock key list\``);
  if (options.overlapMinutes > MAX_OVERLAP_MINUTES) {
    throw new InterlockError('usage', `--overlap-minutes is at most ${MAX_OVERLAP_MINUTES}, which is ten years`);
  }
  await makeKey(options, role, owner, options.overlapMinutes);
}

/** With `overlapMinutes`, the owner's other keys end that long after this command has its turn. */
async function makeKey(options: FolderOptions, role: Role, owner: string, overlapMinutes?: number): Promise<void> {
  const { dir } = options;
  const { addKey } = await import('../../deployment/keys/trust.js');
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
