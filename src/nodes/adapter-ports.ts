import type { Enactor } from '../core/adapter/enactor.js';
import { InterlockError } from '../core/errors.js';
import type { Boundary, Manifest } from '../core/manifest/schema.js';
import type { Link, Receiver } from '../core/protocol/packet.js';
import { hasRosTarget } from '../sros2/names.js';
import { Domains } from './domains.js';
import type { NodeSettings } from './node.js';
import { overRos, Transports } from './transports.js';

export interface AdapterLink {
  link: Link;
  /** Whether the two ends can lose each other for good, so that only a new start of the adapter ends a long silence. */
  canStall: boolean;
}

/** Opens an adapter's two sides from the manifest's domains: the link to the runtime, and an enactor for each target. */
export class AdapterPorts {
  readonly #domains: Domains;
  readonly #transports: Transports;

  constructor(private readonly settings: NodeSettings & Partial<Enactor> & { id: string }) {
    this.#domains = new Domains(settings.dir, settings.extensions);
    this.#transports = new Transports(settings, settings.id);
  }

  async openEnactor(boundary: Boundary, manifest: Manifest): Promise<Enactor> {
    const { enact, listeners, lossy, rivals, cancelAll } = this.settings;
    if (!hasRosTarget(boundary))
      for (const domain of await this.#domains.for(manifest)) await domain.confirmIdentity?.(boundary);
    if (enact) return { enact, listeners, lossy, rivals, cancelAll };
    if (hasRosTarget(boundary)) {
      const { rosEnactor } = await import('../ros2/enactors/index.js');
      return rosEnactor(await this.#transports.driver(manifest), manifest, boundary);
    }
    for (const domain of await this.#domains.for(manifest)) {
      const enactor = await domain.enactor?.(boundary, manifest);
      if (enactor) return enactor;
    }
    throw new InterlockError(
      'usage',
      `no built-in adapter reaches a ${boundary.target.kind}; write one with runAdapter`,
    );
  }

  async openLink(manifest: Manifest, receive: Receiver): Promise<AdapterLink> {
    const { id } = this.settings;
    const carrier = await this.#transports.carrier(manifest, id);
    return { link: await carrier.link('adapter', id, manifest, receive), canStall: overRos(manifest, id) };
  }

  /** Call it after the link and the enactors are closed. */
  async close(): Promise<void> {
    try {
      await this.#transports.close();
    } finally {
      this.#domains.close();
    }
  }
}
