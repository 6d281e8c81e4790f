import type { Provider, Subject, Validation } from '../core/boundary/provider.js';
import type { DeploymentPaths } from '../core/domain.js';
import { RequestThread } from '../core/thread.js';
import { isUnixTarget, TARGETS } from './schemas.js';

/** builtin.unix_permissions. Nothing is remembered between proofs: each reads files, accounts and processes afresh. */
export class UnixPermissions implements Provider {
  readonly id = 'builtin.unix_permissions';
  readonly version = 1;
  readonly #thread: RequestThread<Subject, Validation>;

  constructor(paths: DeploymentPaths) {
    this.#thread = new RequestThread(new URL('./proof-thread.js', import.meta.url), paths);
  }

  supports(targetKind: string): boolean {
    return isUnixTarget(targetKind);
  }

  validateConfiguration({ manifest, boundary, configuration }: Subject): string[] {
    const { kind, options } = boundary.target;
    if (!isUnixTarget(kind)) return [`${this.id} protects only a ${Object.keys(TARGETS).join(' or a ')}`];
    const builtIn = TARGETS[kind];
    const { trusted = [] } = configuration;
    const problems = unknownKeys('configuration', configuration, ['trusted']);
    if (!Array.isArray(trusted) || !trusted.every((user) => typeof user === 'string' || Number.isInteger(user))) {
      problems.push('configuration.trusted must be a list of users');
    }
    if (typeof (options.truncate ?? false) !== 'boolean') {
      problems.push('target.options.truncate must be true or false');
    }
    for (const name of boundary.action_kinds) {
      const action = manifest.actions[name];
      // Any other schema is for an adapter of the user's own, with options and limits of its own.
      if (action?.schema !== builtIn.schema) continue;
      problems.push(...unknownKeys('target.options', options, builtIn.options));
      problems.push(...unknownKeys(`actions.${name}.limits`, action.limits, Object.keys(builtIn.limits)));
    }
    return [...new Set(problems)];
  }

  preflight(subject: Subject): Promise<Validation> {
    return this.attest(subject);
  }

  attest({ manifest, boundary, configuration }: Subject): Promise<Validation> {
    return this.#thread.request({ manifest, boundary, configuration });
  }

  close(): void {
    void this.#thread.close();
  }
}

function unknownKeys(place: string, value: object, known: readonly string[]): string[] {
  const hint = known.length > 0 ? `the keys here are ${known.join(', ')}` : 'remove it';
  return Object.keys(value).flatMap((key) => (known.includes(key) ? [] : `${place}.${key} is unknown; ${hint}`));
}
