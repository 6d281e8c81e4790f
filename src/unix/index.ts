import { resolve } from 'node:path';
import type { DeploymentPaths, Domain } from '../core/domain.js';
import { InterlockError } from '../core/errors.js';
import { UnixPermissions } from './provider.js';
import { isUnixTarget, SCHEMAS, TARGETS, VALIDATORS } from './schemas.js';

/** Sockets, devices, files and sandboxed processes, protected by Linux's file permissions. */
export function unixDomain(paths: DeploymentPaths): Domain {
  const refuse = (fault: string): InterlockError => new InterlockError('refused', `${paths.manifest}: ${fault}`);
  return {
    schema: (name) => SCHEMAS.find(({ shape }) => shape.name === name),
    validators: VALIDATORS,
    providers: [new UnixPermissions(paths)],
    async confirmIdentity({ adapter, target }) {
      if (!isUnixTarget(target.kind)) return;
      // Under another user, root above all, an action would have more reach than was proven.
      const { accountOf } = await import('../os/accounts.js');
      if (accountOf(adapter.identity)?.uid !== process.geteuid?.()) {
        throw refuse(`the identity of adapter ${adapter.id} is the user ${adapter.identity}. Start it as that user.`);
      }
    },
    async enactor({ target, action_kinds }, { actions }) {
      if (!isUnixTarget(target.kind)) return undefined;
      const { schema } = TARGETS[target.kind];
      const other = action_kinds.find((kind) => actions[kind]?.schema !== schema);
      if (other) {
        throw refuse(`actions.${other}.schema must be ${schema}, unless you write the adapter with runAdapter`);
      }
      const path = resolve(paths.dir, target.resource);
      if (target.kind === 'unix_process') {
        const { ProcessEnactor } = await import('./process-enactor.js');
        return new ProcessEnactor(path, paths.dir);
      }
      const { WriteEnactor } = await import('./write-enactor.js');
      return new WriteEnactor(path, target.options.truncate === true);
    },
  };
}
