import type { Carrier, Entrance } from '../core/domain.js';
import { InterlockError } from '../core/errors.js';
import type { Manifest, Proposer } from '../core/manifest/schema.js';
import type { Driver } from '../ros2/drivers/driver.js';
import { hasRosTarget, proposesOverRos } from '../sros2/names.js';
import type { NodeSettings } from './node.js';

/** Opens each way in and out of a node when it is first needed. */
export class Transports {
  #ros: { key: string; driver: Promise<Driver> } | undefined;
  readonly #entrances = new Map<string, Entrance>();

  /** `adapter` is left out for the runtime. */
  constructor(
    private readonly settings: NodeSettings,
    private readonly adapter?: string,
  ) {}

  /** The node's one ROS 2 node. */
  async driver(manifest: Manifest): Promise<Driver> {
    const { nodeOptions } = await import('../ros2/transports/options.js');
    const { openDriver } = await import('../ros2/drivers/open.js');
    const options = nodeOptions(manifest, this.settings, this.adapter);
    const key = JSON.stringify(options);
    this.#ros ??= { key, driver: openDriver(this.settings.driver, options) };
    if (this.#ros.key === key) return this.#ros.driver;
    throw new InterlockError(
      'refused',
      'the enclave, keystore, domain or namespace changed; restart the nodes for this bundle',
    );
  }

  /** DDS for an adapter with a ROS 2 target, and otherwise a Unix socket. */
  async carrier(manifest: Manifest, adapter: string): Promise<Carrier> {
    return overRos(manifest, adapter)
      ? (await import('../ros2/transports/link.js')).rosCarrier(await this.driver(manifest))
      : (await import('../unix/link.js')).socketCarrier(this.settings.dir);
  }

  async entrance(manifest: Manifest, proposer: Proposer): Promise<Entrance> {
    if (proposesOverRos(manifest, proposer)) {
      return (await import('../ros2/transports/proposals.js')).rosEntrance(await this.driver(manifest));
    }
    const via = proposer.via ?? 'unix';
    const entrance =
      this.#entrances.get(via) ??
      (via === 'http'
        ? (await import('../http/proposals.js')).httpEntrance(this.settings.dir)
        : (await import('../http/socket-proposals.js')).socketEntrance(this.settings.dir));
    this.#entrances.set(via, entrance);
    return entrance;
  }

  async close(): Promise<void> {
    await (await this.#ros?.driver.catch(() => undefined))?.close();
  }
}

export function overRos(manifest: Manifest, adapter: string): boolean {
  return manifest.execution_boundaries.some((boundary) => boundary.adapter.id === adapter && hasRosTarget(boundary));
}
