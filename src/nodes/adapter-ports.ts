import type { Enactor } from '../core/adapter/enactor.js';
import { InterlockError } from '../core/errors.js';
import type { Boundary, Manifest } from '../core/manifest/schema.js';
import type { Link, Receiver } from '../core/protocol/packet.js';
import { type DomainSettings, Domains } from './domains.js';
import { linkTransportOf } from './transports.js';

export interface AdapterLink {
  link: Link;
  /** Whether the two ends can lose each other for good, so that only a new start of the adapter ends a long silence. */
  canStall: boolean;
}

/** Opens an adapter's two sides from the manifest's domains: the link to the runtime, and an enactor for each target. */
export class AdapterPorts {
  readonly #domains: Domains;

  constructor(private readonly settings: DomainSettings & Partial<Enactor> & { id: string }) {
    const { dir, extensions, driver, rosArgs, id } = settings;
    this.#domains = new Domains({ dir, extensions, driver, rosArgs, adapter: id });
  }

  async openEnactor(boundary: Boundary, manifest: Manifest): Promise<Enactor> {
    const domains = await this.#domains.forTarget(boundary, manifest);
    for (const domain of domains) await domain.confirmIdentity?.(boundary);

    const { enact, listeners, lossy, rivals, cancelAll } = this.settings;
    if (enact) return { enact, listeners, lossy, rivals, cancelAll };
    for (const domain of domains) {
      const enactor = await domain.enactor?.(boundary, manifest);
      if (enactor) return enactor;
    }
    const message = `no built-in adapter reaches a ${boundary.target.kind}; write one with runAdapter`;
    throw new InterlockError('usage', message);
  }

  async openLink(manifest: Manifest, receive: Receiver): Promise<AdapterLink> {
    const { id } = this.settings;
    const transport = await linkTransportOf(await this.#domains.transportsFor(manifest), manifest, id);
    const link = await transport.link('adapter', id, manifest, receive);
    return { link, canStall: transport.canStall };
  }

  /** Call it after the link and the enactors are closed. */
  close(): Promise<void> {
    return this.#domains.close();
  }
}
