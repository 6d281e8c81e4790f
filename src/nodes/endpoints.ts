import { messageOf } from '../core/errors.js';
import { adapterIds } from '../core/manifest/parties.js';
import type { Manifest } from '../core/manifest/schema.js';
import type { Policy } from '../core/policy/compile.js';
import type { Link, Packet } from '../core/protocol/packet.js';
import type { Runtime } from '../core/runtime/runtime.js';
import type { EndpointSpec, LinkTransport, RuntimeEndpoint } from '../core/transports.js';
import type { Report } from '../os/reporter.js';
import type { Domains } from './domains.js';
import { linkTransportOf, proposalTransportOf } from './transports.js';

/** By `keyOf`. */
type Specs = Map<string, EndpointSpec>;

/** Keeps the runtime's links, proposal endpoints, state subscriptions and services in step with its bundles. */
export class Endpoints {
  /** What each prepared bundle needs. */
  readonly #prepared = new WeakMap<Policy, Specs>();
  /** What the live bundle needs. */
  #needed: Specs = new Map();
  readonly #open = new Map<string, { spec: EndpointSpec; endpoint: RuntimeEndpoint }>();
  readonly #links = new Map<string, Link>();

  constructor(
    private readonly domains: Domains,
    private readonly runtime: Runtime,
    private readonly report: Report,
  ) {}

  send(adapter: string, packet: Packet): void {
    this.#links.get(adapter)?.send(packet);
  }

  /**
   * Opens what a bundle needs beside what is open. It closes nothing, because the bundle may still be refused. So an
   * endpoint whose address is in another use is left for `settle`.
   */
  async prepare(policy: Policy): Promise<void> {
    const specs = await this.#specsOf(policy);
    this.#prepared.set(policy, new Map(specs.map((spec) => [keyOf(spec), spec])));
    for (const spec of specs) {
      const blocked = [...this.#open.values()].some((open) => conflict(open.spec, spec));
      if (!blocked) await this.#ensureOpen(spec);
    }
  }

  /** The prepared bundle is live from this moment, so no subscription of the last one may feed its state. */
  activate(policy: Policy): void {
    this.#needed = this.#prepared.get(policy) ?? new Map();
    for (const [key, { endpoint }] of this.#open) {
      if (endpoint.activate && !this.#needed.has(key)) void this.#close(key);
    }
    for (const { endpoint } of this.#open.values()) endpoint.activate?.();
  }

  /** Leaves open exactly what the live bundle needs. Returns whether all of that did open. */
  async settle(): Promise<boolean> {
    const needed = this.#needed;
    for (const key of [...this.#open.keys()]) {
      if (!needed.has(key)) await this.#close(key);
    }
    for (const [key, spec] of needed) {
      if (this.#open.has(key)) continue;
      await this.#ensureOpen(spec).then(
        (endpoint) => endpoint.activate?.(),
        (error) => this.report('endpoint_failed', messageOf(error)),
      );
    }
    return [...needed.keys()].every((key) => this.#open.has(key));
  }

  async close(): Promise<void> {
    for (const key of [...this.#open.keys()]) await this.#close(key);
  }

  async #ensureOpen(spec: EndpointSpec): Promise<RuntimeEndpoint> {
    const key = keyOf(spec);
    const endpoint = this.#open.get(key)?.endpoint ?? (await spec.open());
    this.#open.set(key, { spec, endpoint });
    return endpoint;
  }

  async #close(key: string): Promise<void> {
    const endpoint = this.#open.get(key)?.endpoint;
    this.#open.delete(key);
    for (const [adapter, link] of this.#links) {
      if (link === endpoint) this.#links.delete(adapter);
    }
    await endpoint?.close();
  }

  async #specsOf(policy: Policy): Promise<EndpointSpec[]> {
    const { manifest } = policy;
    const all = await this.domains.transportsFor(manifest);
    const specs: EndpointSpec[] = [];
    for (const id of adapterIds(manifest)) {
      specs.push(this.#linkSpec(await linkTransportOf(all, manifest, id), manifest, id));
    }
    for (const transports of all) {
      specs.push(...((await transports.endpoints?.(policy, this.runtime)) ?? []));
    }
    for (const [id, proposer] of Object.entries(manifest.proposers)) {
      const transport = await proposalTransportOf(all, manifest, proposer);
      specs.push(transport.endpoint(id, manifest, this.runtime));
    }
    return specs;
  }

  #linkSpec(transport: LinkTransport, manifest: Manifest, id: string): EndpointSpec {
    const identity = manifest.execution_boundaries.find(({ adapter }) => adapter.id === id)?.adapter.identity;
    return {
      address: `link ${id}`,
      usage: [transport.name, identity],
      open: async () => {
        const link = await transport.link('runtime', id, manifest, (packets) => this.runtime.receive(id, packets));
        this.#links.set(id, link);
        return link;
      },
    };
  }
}

function keyOf({ address, usage, settings }: EndpointSpec): string {
  return JSON.stringify([address, usage, settings]);
}

function conflict(one: EndpointSpec, other: EndpointSpec): boolean {
  return one.address === other.address && JSON.stringify(one.usage) !== JSON.stringify(other.usage);
}
