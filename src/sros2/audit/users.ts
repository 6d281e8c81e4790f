import { dirname, resolve } from 'node:path';
import { messageOf } from '../../core/errors.js';
import { partiesOf } from '../../core/manifest/parties.js';
import type { Boundary, Manifest } from '../../core/manifest/schema.js';
import { type Credentials, canGain, canReplace, canWrite, READ, SEARCH } from '../../os/access.js';
import { accountOf } from '../../os/accounts.js';
import { type ResolvedPath, resolvePath } from '../../os/files.js';
import { codeOf } from '../../os/libc.js';
import { EVERYONE, type Principal, principalOf, privilegeOf } from '../../os/principals.js';
import { type AuditFault, fault, type Waiver, waiverFor } from './findings.js';
import type { ProtectedFile } from './keys.js';
import { memo } from './memo.js';

export const USER_DATABASE = ['/etc/passwd', '/etc/group'];

/** Checks that no proposer on this host can take a private key or change a trusted file. It caches what it reads. */
export class UserCheck {
  readonly #principals = new Map<string, Principal | null>();
  readonly #exposures = new Map<string, string>();
  readonly #resolved = new Map<string, ResolvedPath>();

  constructor(private readonly manifest: Manifest) {}

  faults(boundary: Boundary, keys: ProtectedFile[], trust: ProtectedFile[], waivers: Waiver[]): AuditFault[] {
    const { manifest } = this;
    const adapter = manifest.isolation[boundary.adapter.isolation];
    const runtime = manifest.isolation[manifest.runtime.isolation ?? ''] ?? adapter;
    return partiesOf(manifest).flatMap(({ id, isolation: { compute, credentials, user } }) => {
      const shared = (problem: string): AuditFault[] => {
        const message = `Proposer ${id} runs on ${compute} with the adapter or the runtime, and ${problem}.`;
        return [fault('shared-user', { file: null }, message, credentials)];
      };
      const neighbours = [adapter, runtime].filter((each) => each?.compute === compute);
      if (neighbours.length === 0) return [];
      if (user === undefined) return shared('declares no Unix user');
      if (neighbours.some((each) => this.#isSameUser(user, each?.user)))
        return shared(`as the same Unix user, ${user}`);
      // On the adapter's own host, which this one cannot see, the declared users are all there is to go by.
      if (runtime?.compute !== compute) {
        return adapter?.user === undefined ? shared('the adapter declares no Unix user') : [];
      }

      const principal = this.#principal(user);
      const isWaived = waiverFor({ code: 'shared-user', subject: credentials }, waivers);
      if (!principal && isWaived) return shared(`there is no user ${user}`);
      // A user who does not exist yet owns nothing and is in no group.
      const who = principal ?? EVERYONE;
      const isAnothers = ({ enclave }: ProtectedFile): boolean => enclave !== credentials;
      const exposures = [
        ...keys.filter(isAnothers).map(({ file }) => this.#exposure(who, file, 'read')),
        ...trust.filter(isAnothers).map(({ file }) => this.#exposure(who, file, 'change')),
      ];
      const reason = privilegeOf(who, []) ?? exposures.find(Boolean);
      if (reason) return shared(`its user ${user} ${reason}`);
      if (principal) return [];
      const advice = `Proposer ${id} must run as ${user}, who is not yet a user of this host.`;
      return [fault('absent-user', { file: null }, advice, credentials)];
    });
  }

  #principal(user: string): Principal | null {
    return memo(this.#principals, user, () => {
      const account = accountOf(user);
      return account ? principalOf(account, []) : null;
    });
  }

  #isSameUser(user: string, other: string | undefined): boolean {
    if (user === other) return true;
    const uid = this.#principal(user)?.uid;
    return uid !== undefined && other !== undefined && this.#principal(other)?.uid === uid;
  }

  /** Says how a user can do that to a file. It is empty if they cannot. */
  #exposure(who: Principal, file: string, act: 'read' | 'change'): string {
    return memo(this.#exposures, `${who.uid} ${file}`, () => {
      // A file that we cannot look at is exposed to whoever can enter the last folder that we can.
      for (let path = resolve(file); ; path = dirname(path)) {
        const attempted = path === resolve(file) ? act : 'enter';
        try {
          const resolved = memo(this.#resolved, path, () => resolvePath(path));
          if (!who.idSets.some((each) => isAllowed(each, attempted, resolved))) return '';
          return attempted === 'enter' ? `can enter ${path}` : `can ${act} ${file}`;
        } catch (error) {
          if (codeOf(error) === 'ENOENT') return '';
          if (codeOf(error) !== 'EACCES') return `may reach ${file} (${messageOf(error)})`;
        }
      }
    });
  }
}

function isAllowed(who: Credentials, act: 'read' | 'change' | 'enter', { steps, target }: ResolvedPath): boolean {
  if (act === 'enter') return canGain(target, who, SEARCH);
  if (act === 'read') return canGain(target, who, READ);
  return canWrite(target, who) || steps.some((step) => canReplace(step, who));
}
