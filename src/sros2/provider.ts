import { resolve } from 'node:path';
import type { Provider, Subject, Validation } from '../core/boundary/provider.js';
import { InterlockError } from '../core/errors.js';
import type { Manifest } from '../core/manifest/schema.js';
import { type Configuration, configurationProblems } from './audit/configuration.js';
import { RunningExpiry } from './audit/expiry.js';
import { memo } from './audit/memo.js';
import { Monitor } from './audit/monitor.js';
import { Processes } from './audit/processes.js';

export { checkEnvironment } from './environment.js';

const ID = 'builtin.sros2';
/** The live manifest, and candidates for it. An older one that is asked about again is audited again. */
const MANIFESTS_KEPT = 3;

/**
 * Proves ROS 2 boundaries from an SROS 2 keystore, whose path is relative to `dir`.
 * `at` judges at one fixed time, in milliseconds since 1970, instead of now.
 */
export function sros2Provider(dir: string, at?: number): Provider {
  const base = resolve(dir);
  const manifests = new Map<Manifest, Map<string, Monitor>>();
  let enrolled = new WeakMap<Subject, { monitor: Monitor; key: string }>();

  const enrol = ({ manifest, boundary, configuration: given }: Subject) => {
    const problems = configurationProblems(given);
    if (problems.length > 0) throw new InterlockError('usage', `boundary ${boundary.id}: ${problems.join('; ')}`);
    const configuration = given as unknown as Configuration;
    const keystore = resolve(base, configuration.keystore);
    const superseded = (configuration.superseded ?? []).map((file) => resolve(base, file));
    const monitors = memo(manifests, manifest, () => new Map());
    const monitor = memo(
      monitors,
      JSON.stringify([keystore, superseded]),
      () => new Monitor({ manifest, keystore, superseded, proofs: new Map() }, at),
    );
    const key = JSON.stringify([boundary, configuration]);
    monitor.job.proofs.set(key, { boundary, configuration });
    return { monitor, key };
  };

  const forget = (manifest: Manifest) => {
    for (const monitor of manifests.get(manifest)?.values() ?? []) monitor.close();
    manifests.delete(manifest);
    enrolled = new WeakMap();
  };

  /** Enrols all of a manifest's boundaries at once, so that one reading of a keystore serves them all. */
  const meet = (subject: Subject) => {
    const { manifest } = subject;
    if (!manifests.has(manifest)) {
      for (const old of [...manifests.keys()].slice(0, 1 - MANIFESTS_KEPT)) forget(old);
      for (const boundary of manifest.execution_boundaries) {
        for (const { provider, configuration } of [boundary.protection, boundary.channel_protection ?? []].flat()) {
          if (provider === ID && configurationProblems(configuration).length === 0)
            enrol({ manifest, boundary, configuration });
        }
      }
    }
    const entry = enrol(subject);
    enrolled.set(subject, entry);
    return entry;
  };

  const hosts = new Map<string, Processes>();
  const processesOf = ({ job }: Monitor) => memo(hosts, job.keystore, () => new Processes(job.keystore));
  // These outlast a manifest, since a new bundle restarts no node.
  const expiries = new Map<string, RunningExpiry>();
  const runningExpiryOf = ({ job }: Monitor, { boundary }: Subject) =>
    memo(expiries, `${boundary.id} ${job.keystore}`, () => new RunningExpiry(job.keystore));

  const attest = (subject: Subject): Validation | Promise<Validation> => {
    const { monitor, key } = enrolled.get(subject) ?? meet(subject);
    const answer = monitor.validation(key);
    const judge = (validation: Validation) =>
      processesOf(monitor).judge(
        runningExpiryOf(monitor, subject).judge(validation),
        subject.manifest,
        (subject.configuration as unknown as Configuration).waivers ?? [],
      );
    return answer instanceof Promise ? answer.then(judge) : judge(answer);
  };

  return {
    id: ID,
    version: 1,
    supports: (kind) => /^ros2_(topic|service|action)$/.test(kind),
    validateConfiguration: ({ configuration }) => configurationProblems(configuration),
    preflight: async (subject) => attest(subject),
    attest,
    close() {
      for (const manifest of [...manifests.keys()]) forget(manifest);
    },
  };
}
