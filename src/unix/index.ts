import { resolve } from 'node:path';
import type { Domain } from '../core/domain.js';
import { InterlockError } from '../core/errors.js';
import { layout } from '../deployment/files.js';
import { UnixPermissions } from './provider.js';
import { SCHEMAS, TARGETS, VALIDATORS } from './schemas.js';

/** Sockets, devices, files and sandboxed processes, protected by Linux's file permissions. */
export function unixDomain(folder: string): Domain {
  const dir = resolve(folder);
  const refuse = (fault: string) => new InterlockError('refused', `${layout.manifest(dir)}: ${fault}`);
  return {
    schema: (name) => SCHEMAS.find(({ shape }) => shape.name === name),
    validators: VALIDATORS,
    providers: [new UnixPermissions(dir)],
    async confirmIdentity({ adapter, target }) {
      if (!Object.hasOwn(TARGETS, target.kind)) return;
      // Under another user, root above all, an action would have more reach than was proven.
      const { accountOf } = await import('../os/accounts.js');
      if (accountOf(adapter.identity)?.uid !== process.geteuid?.()) {
        throw refuse(`the identity of adapter ${adapter.id} is the user ${adapter.identity}. Start it as that user.`);
      }
    },
    async enactor({ target, action_kinds }, { actions }) {
      if (!Object.hasOwn(TARGETS, target.kind)) return undefined;
      const { schema } = TARGETS[target.kind as keyof typeof TARGETS];
      const other = action_kinds.find((kind) => actions[kind]?.schema !== schema);
      if (other)
        throw refuse(`actions.${other}.schema must be ${schema}, unless you write the adapter with runAdapter`);
      const path = resolve(dir, target.resource);
      return target.kind === 'unix_process'
        ? new (await import('./process-enactor.js')).ProcessEnactor(path, dir)
        : new (await import('./write-enactor.js')).WriteEnactor(path, target.options.truncate === true);
    },
  };
}
