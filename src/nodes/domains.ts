import { resolve } from 'node:path';
import type { Domain } from '../core/domain.js';
import type { Manifest } from '../core/manifest/schema.js';

/** Each domain, with the providers, target kinds and schemas that call for it. */
const DOMAINS: { names: RegExp; load(dir: string, at?: number): Promise<Domain> }[] = [
  {
    names: /^(builtin\.sros2$|ros2_|\w+\/(msg|srv|action)\/)/,
    load: async (dir, at) => (await import('../ros2/index.js')).rosDomain(dir, at),
  },
  {
    names: /^(builtin\.unix_permissions$|unix[_/])/,
    load: async (dir) => (await import('../unix/index.js')).unixDomain(dir),
  },
  {
    names: /^(builtin\.kubernetes_rbac$|kubernetes[_/])/,
    load: async (dir) => (await import('../kubernetes/index.js')).kubernetesDomain(dir),
  },
];

/** Imports each domain when a manifest first needs it, so that nobody pays at start-up for one they do not use. */
export class Domains {
  readonly #loaded = new Map<RegExp, Domain>();

  /** `own` are a library user's, and come first. `at` judges proofs at another time than now. */
  constructor(
    private readonly dir: string,
    private readonly own: Domain[] = [],
    private readonly at?: number,
  ) {}

  async for(manifest: Manifest): Promise<Domain[]> {
    const used = [
      ...[manifest.actions, manifest.state].flatMap((section) => Object.values(section).map(({ schema }) => schema)),
      ...manifest.execution_boundaries.flatMap(({ target, protection, channel_protection }) => [
        target.kind,
        protection.provider,
        channel_protection?.provider ?? '',
      ]),
    ];
    for (const { names, load } of DOMAINS) {
      if (this.#loaded.has(names) || !used.some((name) => names.test(name))) continue;
      this.#loaded.set(names, await load(resolve(this.dir), this.at));
    }
    return [...this.own, ...this.#loaded.values()];
  }

  close(): void {
    for (const domain of this.#loaded.values()) for (const provider of domain.providers ?? []) provider.close?.();
  }
}

/** Runs `work` with a manifest's domains, and closes them afterwards. */
export async function withDomains<T>(
  settings: { dir: string; extensions?: Domain[]; at?: number },
  manifest: Manifest,
  work: (domains: Domain[]) => T | Promise<T>,
): Promise<T> {
  const domains = new Domains(settings.dir, settings.extensions, settings.at);
  try {
    return await work(await domains.for(manifest));
  } finally {
    domains.close();
  }
}
