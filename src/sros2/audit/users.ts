import { dirname, resolve } from 'node:path';
import { messageOf } from '../../core/errors.js';
import { partiesOf } from '../../core/manifest/parties.js';
import type { Boundary, Manifest } from '../../core/manifest/schema.js';
import { canGain, canReplace, canWrite, READ, SEARCH } from '../../os/access.js';
import { accountOf } from '../../os/accounts.js';
import { type ResolvedPath, resolvePath } from '../../os/files.js';
import { codeOf } from '../../os/libc.js';
import { EVERYONE, type Principal, principalOf, privilegeOf } from '../../os/principals.js';
import { type Fault, fault, type Waiver, waiverFor } from './findings.js';
import type { Guarded } from './keys.js';
import { memo } from './memo.js';

export const USER_DATABASE = ['/etc/passwd', '/etc/group'];

/** Gives a check that no proposer on this host can take a guarded key or change a guarded file. It caches what it reads. */
export function userCheck(
  manifest: Manifest,
): (boundary: Boundary, keys: Guarded[], trust: Guarded[], waivers: Waiver[]) => Fault[] {
  const principals = new Map<string, Principal | null>();
  const answers = new Map<string, string>();
  const routes = new Map<string, ResolvedPath>();
  const principal = (user: string) =>
    memo(principals, user, () => {
      const account = accountOf(user);
      return account ? principalOf(account, []) : null;
    });

  const exposure = (who: Principal, file: string, secret: boolean): string =>
    memo(answers, `${who.uid} ${file}`, () => {
      const may = (test: (guise: Principal['login']) => boolean) => who.guises.some(test);
      // A file that we cannot look at is exposed to whoever can enter the last folder that we can.
      for (let path = resolve(file); ; path = dirname(path)) {
        try {
          const { steps, target } = memo(routes, path, () => resolvePath(path));
          if (path !== resolve(file)) return may((guise) => canGain(target, guise, SEARCH)) ? `can enter ${path}` : '';
          if (secret) return may((guise) => canGain(target, guise, READ)) ? `can read ${file}` : '';
          return may((guise) => canWrite(target, guise) || steps.some((step) => canReplace(step, guise)))
            ? `can change ${file}`
            : '';
        } catch (error) {
          if (codeOf(error) === 'ENOENT') return '';
          if (codeOf(error) !== 'EACCES') return `may reach ${file} (${messageOf(error)})`;
        }
      }
    });

  return (boundary, keys, trust, waivers) => {
    const adapter = manifest.isolation[boundary.adapter.isolation];
    const runtime = manifest.isolation[manifest.runtime.isolation ?? ''] ?? adapter;
    return partiesOf(manifest).flatMap(({ id, isolation: { compute, credentials, user } }) => {
      const neighbours = [adapter, runtime].filter((each) => each?.compute === compute);
      if (neighbours.length === 0) return [];
      let absent = false;
      const problem = (): string | undefined => {
        if (user === undefined) return 'declares no Unix user';
        const who = principal(user);
        const same = neighbours.some(
          (each) => each?.user === user || (each?.user && who && principal(each.user)?.uid === who.uid),
        );
        if (same) return `as the same Unix user, ${user}`;
        // On the adapter's own host, which this one cannot see, the declared users are all there is to go by.
        if (runtime?.compute !== compute)
          return adapter?.user === undefined ? 'the adapter declares no Unix user' : undefined;
        absent = !who;
        if (absent && waiverFor({ code: 'shared-user', subject: credentials }, waivers))
          return `there is no user ${user}`;
        // A user who does not exist yet owns nothing and is in no group.
        const someone = who ?? EVERYONE;
        const others = (files: Guarded[]) => files.filter(({ enclave }) => enclave !== credentials);
        const ways = [
          ...others(keys).map(({ file }) => exposure(someone, file, true)),
          ...others(trust).map(({ file }) => exposure(someone, file, false)),
        ];
        const reason = privilegeOf(someone, []) ?? ways.find(Boolean);
        return reason && `its user ${user} ${reason}`;
      };
      const found = problem();
      const message = `Proposer ${id} runs on ${compute} with the adapter or the runtime, and ${found}.`;
      if (found) return [fault('shared-user', { file: null }, message, credentials)];
      const advice = `Proposer ${id} must run as ${user}, who is not yet a user of this host.`;
      return absent ? [fault('absent-user', { file: null }, advice, credentials)] : [];
    });
  };
}
