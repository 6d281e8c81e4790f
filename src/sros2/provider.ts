import { resolve } from 'node:path';
import type { Provider, Subject, Validation } from '../core/boundary/provider.js';
import { InterlockError } from '../core/errors.js';
import type { Manifest } from '../core/manifest/schema.js';
import { ProofCache } from './audit/cache.js';
import { type Configuration, configurationProblems } from './audit/configuration.js';
import { RunningExpiry } from './audit/expiry.js';
import { memo } from './audit/memo.js';
import { RosProcesses } from './audit/processes.js';

export { checkEnvironment } from './environment.js';

const ID = 'builtin.sros2';
/** The live manifest, and candidates for it. An older one that is asked about again is audited again. */
const MANIFESTS_KEPT = 3;

/** Where the proof of one boundary is kept. */
interface CachedProof {
  cache: ProofCache;
  key: string;
}

/**
 * Proves ROS 2 boundaries from an SROS 2 keystore, whose path is relative to `dir`.
 * `at` judges at one fixed time, in milliseconds since 1970, instead of now.
 */
export function sros2Provider(dir: string, at?: number): Provider {
  const caches = new ProofCaches(resolve(dir), at);
  // These outlast a manifest, since a new bundle restarts no node.
  const processes = new Map<string, RosProcesses>();
  const expiries = new Map<string, RunningExpiry>();

  /** Adds what the files cannot show: the credentials and the users of the nodes that are running. */
  function withRunningNodes(onDisk: Validation, subject: Subject, keystore: string): Validation {
    const { waivers = [] } = subject.configuration as unknown as Configuration;
    const expiry = memo(expiries, `${subject.boundary.id} ${keystore}`, () => new RunningExpiry(keystore));
    const running = memo(processes, keystore, () => new RosProcesses(keystore));
    return running.judge(expiry.judge(onDisk), subject.manifest, waivers);
  }

  function attest(subject: Subject): Validation | Promise<Validation> {
    const { cache, key } = caches.proofOf(subject);
    const complete = (onDisk: Validation): Validation => withRunningNodes(onDisk, subject, cache.job.keystore);
    const answer = cache.validation(key);
    return answer instanceof Promise ? answer.then(complete) : complete(answer);
  }

  return {
    id: ID,
    version: 1,
    supports: (kind) => /^ros2_(topic|service|action)$/.test(kind),
    validateConfiguration: ({ configuration }) => configurationProblems(configuration),
    preflight: async (subject) => attest(subject),
    attest,
    close: () => caches.keepLatest(0),
  };
}

/** One cache for each keystore of each recent manifest. */
class ProofCaches {
  readonly #byManifest = new Map<Manifest, Map<string, ProofCache>>();
  #bySubject = new WeakMap<Subject, CachedProof>();

  constructor(
    private readonly dir: string,
    private readonly at?: number,
  ) {}

  proofOf(subject: Subject): CachedProof {
    if (!this.#byManifest.has(subject.manifest)) this.#addManifest(subject.manifest);
    return memo(this.#bySubject, subject, () => this.#add(subject));
  }

  keepLatest(count: number): void {
    for (const manifest of this.#byManifest.keys()) {
      if (this.#byManifest.size > count) this.#byManifest.delete(manifest);
    }
    this.#bySubject = new WeakMap();
  }

  /** Adds all of a manifest's boundaries at once, so that one reading of a keystore serves them all. */
  #addManifest(manifest: Manifest): void {
    this.keepLatest(MANIFESTS_KEPT - 1);
    for (const boundary of manifest.execution_boundaries) {
      for (const { provider, configuration } of [boundary.protection, boundary.channel_protection ?? []].flat()) {
        if (provider !== ID || configurationProblems(configuration).length > 0) continue;
        this.#add({ manifest, boundary, configuration });
      }
    }
  }

  #add({ manifest, boundary, configuration: given }: Subject): CachedProof {
    const problems = configurationProblems(given);
    if (problems.length > 0) throw new InterlockError('usage', `boundary ${boundary.id}: ${problems.join('; ')}`);
    const configuration = given as unknown as Configuration;
    const keystore = resolve(this.dir, configuration.keystore);
    const superseded = (configuration.superseded ?? []).map((file) => resolve(this.dir, file));
    const cache = memo(
      memo(this.#byManifest, manifest, () => new Map()),
      JSON.stringify([keystore, superseded]),
      () => new ProofCache({ manifest, keystore, superseded, proofs: new Map() }, this.at),
    );
    const key = JSON.stringify([boundary, configuration]);
    cache.job.proofs.set(key, { boundary, configuration });
    return { cache, key };
  }
}
