// The one place where domains are wired in. Each is imported when a manifest first needs it.
import { resolve } from 'node:path';
import type { Domain } from '../core/domain.js';
import type { Boundary, Manifest } from '../core/manifest/schema.js';
import type { ProposalTransport, Transports } from '../core/transports.js';
import { layout, pathsOf } from '../deployment/files.js';
import type { RosNodeSettings } from '../ros2/node-options.js';

export interface DomainSettings extends RosNodeSettings {
  /** A library user's own domains. They come before the built-in ones. */
  extensions?: Domain[];
  /** Judges proofs at this time instead of now. */
  at?: number;
}

type Loader = (settings: DomainSettings) => Promise<Domain>;

/** Each domain, with the providers, target kinds and schemas that call for it. Loading one joins no network. */
const DOMAINS: { names: RegExp; load: Loader }[] = [
  {
    names: /^(builtin\.sros2$|ros2_|\w+\/(msg|srv|action)\/)/,
    load: async ({ dir, at }) => (await import('../ros2/index.js')).rosDomain(resolve(dir), at),
  },
  {
    names: /^(builtin\.unix_permissions$|unix[_/])/,
    load: async ({ dir }) => (await import('../unix/index.js')).unixDomain(pathsOf(dir)),
  },
  {
    names: /^(builtin\.kubernetes_rbac$|kubernetes[_/])/,
    load: async ({ dir }) => (await import('../kubernetes/index.js')).kubernetesDomain(resolve(dir)),
  },
];

interface Network {
  /** The kinds of target that are on this network. No other domain is asked about them. */
  targets: RegExp;
  /** The keys of its `transports.proposals`. */
  vias: string[];
  carriesState: boolean;
  load: Loader;
}

/**
 * The transports and enactors of each domain that has a network of its own. Only a running node loads them. They are
 * apart from the rest of their domain, so that an adapter that must stop a target waits for no auditor to load.
 */
const NETWORKS: Network[] = [
  {
    targets: /^ros2_/,
    vias: ['ros2'],
    carriesState: true,
    load: async (settings) => (await import('../ros2/node-domain.js')).rosNodeDomain(settings),
  },
];

/** HTTP and Unix sockets, which serve whatever no network does. */
function localTransports(dir: string): Transports {
  let unix: Promise<ProposalTransport> | undefined;
  let http: Promise<ProposalTransport> | undefined;
  return {
    proposals: {
      unix() {
        unix ??= import('../http/proposals/unix.js').then((module) => module.socketProposalTransport(dir));
        return unix;
      },
      http() {
        http ??= import('../http/proposals/tcp.js').then((module) => module.httpProposalTransport(dir));
        return http;
      },
    },
    defaultVia: () => 'unix',
    async link(_manifest, adapter) {
      const { socketLinkTransport } = await import('../unix/link.js');
      return socketLinkTransport(layout.linkSocket(dir, adapter));
    },
  };
}

/** The domains of one node or command. */
export class Domains {
  readonly #own: Domain[];
  readonly #ownTransports: Transports[];
  readonly #local: Transports;
  readonly #loaded = new Map<Loader, Promise<Domain>>();

  constructor(private readonly settings: DomainSettings) {
    this.#own = settings.extensions ?? [];
    this.#ownTransports = transportsOf(this.#own);
    this.#local = localTransports(settings.dir);
  }

  /** The domains whose schemas, transforms and providers a manifest may use. */
  async for(manifest: Manifest): Promise<Domain[]> {
    const used = namesIn(manifest);
    const needed = DOMAINS.filter(({ names }) => used.some((name) => names.test(name)));
    return [...this.#own, ...(await this.#loadAll(needed))];
  }

  /** The domains that an adapter asks about a boundary's identity and enactor. */
  forTarget(boundary: Boundary, manifest: Manifest): Promise<Domain[]> {
    const networks = NETWORKS.filter(({ targets }) => targets.test(boundary.target.kind));
    return networks.length > 0 ? this.#loadAll(networks) : this.for(manifest);
  }

  /** The transports of a node that runs a manifest, in the order in which they are asked. */
  async transportsFor(manifest: Manifest): Promise<Transports[]> {
    const networks = await this.#loadAll(NETWORKS.filter((network) => isOn(network, manifest)));
    return [...this.#ownTransports, ...transportsOf(networks), this.#local];
  }

  /** Every `via` that a proposer may give. */
  vias(): string[] {
    const others = [this.#local, ...this.#ownTransports].flatMap(({ proposals }) => Object.keys(proposals ?? {}));
    return [...NETWORKS.flatMap(({ vias }) => vias), ...others];
  }

  /** Closes the built-in domains. A user's own are the user's to close. */
  async close(): Promise<void> {
    const results = await Promise.allSettled(this.#loaded.values());
    const domains = results.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
    try {
      for (const transports of transportsOf(domains)) await transports.close?.();
    } finally {
      for (const provider of domains.flatMap(({ providers }) => providers ?? [])) provider.close?.();
    }
  }

  #loadAll(entries: { load: Loader }[]): Promise<Domain[]> {
    const domains = entries.map(({ load }) => {
      const domain = this.#loaded.get(load) ?? load(this.settings);
      this.#loaded.set(load, domain);
      return domain;
    });
    return Promise.all(domains);
  }
}

/** Runs `work` with a manifest's domains, and closes them afterwards. */
export async function withDomains<T>(
  settings: DomainSettings,
  manifest: Manifest,
  work: (domains: Domain[]) => T | Promise<T>,
): Promise<T> {
  const domains = new Domains(settings);
  try {
    return await work(await domains.for(manifest));
  } finally {
    await domains.close();
  }
}

function transportsOf(domains: Domain[]): Transports[] {
  return domains.flatMap(({ transports }) => transports ?? []);
}

function namesIn({ actions, state, execution_boundaries }: Manifest): string[] {
  return [
    ...[...Object.values(actions), ...Object.values(state)].map(({ schema }) => schema),
    ...execution_boundaries.flatMap(({ target, protection, channel_protection }) => [
      target.kind,
      protection.provider,
      channel_protection?.provider ?? '',
    ]),
  ];
}

function isOn(network: Network, { execution_boundaries, proposers, state }: Manifest): boolean {
  return (
    execution_boundaries.some(({ target }) => network.targets.test(target.kind)) ||
    Object.values(proposers).some(({ via }) => via !== undefined && network.vias.includes(via)) ||
    (network.carriesState && Object.keys(state).length > 0)
  );
}
