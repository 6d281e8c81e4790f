import type { Domain } from '../core/domain.js';
import { InterlockError } from '../core/errors.js';
import type { Manifest } from '../core/manifest/schema.js';
import type { EndpointSpec, Transports } from '../core/transports.js';
import { hasRosTarget, proposesOverRos, usesRos } from '../sros2/names.js';
import type { Driver } from './drivers/driver.js';
import { openDriver } from './drivers/open.js';
import { rosEnactor } from './enactors/index.js';
import { nodeOptions, type RosNodeSettings } from './node-options.js';
import { rosLinkTransport } from './transports/link.js';

/** The part of the ROS 2 domain that needs a driver: its enactors and transports, which share one ROS 2 node. */
export function rosNodeDomain(settings: RosNodeSettings): Domain {
  const node = new RosNode(settings);
  return {
    transports: rosTransports(node),
    async enactor(boundary, manifest) {
      return hasRosTarget(boundary) ? rosEnactor(await node.driver(manifest), manifest, boundary) : undefined;
    },
  };
}

/** What only the runtime uses is imported late, so that an adapter starts sooner. */
function rosTransports(node: RosNode): Transports {
  return {
    proposals: {
      async ros2(manifest) {
        const { rosProposalTransport } = await import('./transports/proposals.js');
        return rosProposalTransport(await node.driver(manifest));
      },
    },
    defaultVia: (manifest, proposer) => (proposesOverRos(manifest, proposer) ? 'ros2' : undefined),
    async link(manifest, adapter) {
      const own = manifest.execution_boundaries.filter((boundary) => boundary.adapter.id === adapter);
      return own.some(hasRosTarget) ? rosLinkTransport(await node.driver(manifest)) : undefined;
    },
    async endpoints(policy, runtime): Promise<EndpointSpec[]> {
      const { manifest } = policy;
      if (!usesRos(manifest)) return [];
      const { stateEndpoint } = await import('./transports/state.js');
      const { pauseEndpoint } = await import('./transports/pause.js');
      const driver = await node.driver(manifest);
      const states = Object.keys(manifest.state).map((name) => stateEndpoint(driver, policy, name, runtime));
      return manifest.runtime.pause_service ? [...states, pauseEndpoint(driver, manifest, runtime)] : states;
    },
    async healthPublisher(manifest, runtime) {
      if (!usesRos(manifest)) return undefined;
      const { rosHealthPublisher } = await import('./transports/health.js');
      return rosHealthPublisher(await node.driver(manifest), runtime);
    },
    close: () => node.close(),
  };
}

/** Joins ROS 2 when it is first needed. It cannot move to another place in the graph afterwards. */
class RosNode {
  #joined: { options: string; driver: Promise<Driver> } | undefined;

  constructor(private readonly settings: RosNodeSettings) {}

  async driver(manifest: Manifest): Promise<Driver> {
    const options = nodeOptions(manifest, this.settings);
    this.#joined ??= { options: JSON.stringify(options), driver: openDriver(this.settings.driver, options) };
    if (this.#joined.options === JSON.stringify(options)) return this.#joined.driver;
    const message = 'the enclave, keystore, domain or namespace changed; restart the nodes for this bundle';
    throw new InterlockError('refused', message);
  }

  async close(): Promise<void> {
    const driver = await this.#joined?.driver.catch(() => undefined);
    await driver?.close();
  }
}
