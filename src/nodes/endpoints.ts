import type { Closable } from '../core/domain.js';
import { messageOf } from '../core/errors.js';
import { adapterIds, partiesOf } from '../core/manifest/parties.js';
import type { Policy } from '../core/policy/compile.js';
import { convertedFields } from '../core/policy/readings.js';
import type { Link, Packet } from '../core/protocol/packet.js';
import type { Runtime } from '../core/runtime/runtime.js';
import type { Report } from '../os/reporter.js';
import { proposesOverRos, usesRos } from '../sros2/names.js';
import { overRos, type Transports } from './transports.js';

type Endpoint = Closable & { activate?(): void };

interface Wanted {
  /** All that the endpoint depends on. It is opened anew when this changes. */
  key: string;
  /** What it occupies, and as what. A seat has one use at a time, so a change of use waits for its bundle to be live. */
  seat: string;
  use: string;
  open(): Promise<Endpoint>;
}

/** Keeps the runtime's links, entrances and state subscriptions in step with its bundles. */
export class Endpoints {
  readonly #open = new Map<string, Wanted & { endpoint: Endpoint }>();
  readonly #links = new Map<string, Link>();

  constructor(
    private readonly transports: Transports,
    private readonly runtime: Runtime,
    private readonly report: Report,
  ) {}

  send(adapter: string, packet: Packet): void {
    this.#links.get(adapter)?.send(packet);
  }

  /** Opens what a bundle needs beside what is open. It closes nothing, because the bundle may still be refused. */
  async prepare(policy: Policy): Promise<void> {
    // Refuses a manifest that would need another ROS 2 node.
    if (usesRos(policy.manifest)) await this.transports.driver(policy.manifest);
    for (const wanted of this.#wanted(policy)) {
      const taken = [...this.#open.values()].some(({ seat, use }) => seat === wanted.seat && use !== wanted.use);
      if (!taken) await this.#ensure(wanted);
    }
  }

  /** The bundle is live from this moment, so no subscription of the last one may feed its state. */
  activate(policy: Policy): void {
    const keys = new Set([...this.#wanted(policy)].map(({ key }) => key));
    for (const { key, endpoint } of this.#open.values()) if (!keys.has(key) && endpoint.activate) this.#close(key);
    for (const { endpoint } of this.#open.values()) endpoint.activate?.();
  }

  /** Leaves open exactly what the live bundle needs. Returns whether all of that did open. */
  async settle(policy: Policy): Promise<boolean> {
    const wanted = [...this.#wanted(policy)];
    const keys = new Set(wanted.map(({ key }) => key));
    for (const key of [...this.#open.keys()]) if (!keys.has(key)) await this.#close(key);
    for (const missing of wanted.filter(({ key }) => !this.#open.has(key))) {
      await this.#ensure(missing).then(
        (endpoint) => endpoint.activate?.(),
        (error) => this.report('endpoint_failed', messageOf(error)),
      );
    }
    return wanted.every(({ key }) => this.#open.has(key));
  }

  async close(): Promise<void> {
    for (const key of [...this.#open.keys()]) await this.#close(key);
  }

  async #ensure(wanted: Wanted): Promise<Endpoint> {
    const endpoint = this.#open.get(wanted.key)?.endpoint ?? (await wanted.open());
    this.#open.set(wanted.key, { ...wanted, endpoint });
    return endpoint;
  }

  async #close(key: string): Promise<void> {
    const endpoint = this.#open.get(key)?.endpoint;
    this.#open.delete(key);
    for (const [adapter, link] of this.#links) if (link === endpoint) this.#links.delete(adapter);
    await endpoint?.close();
  }

  *#wanted(policy: Policy): Generator<Wanted> {
    const { transports, runtime } = this;
    const { manifest } = policy;
    for (const id of adapterIds(manifest)) {
      const identity = manifest.execution_boundaries.find(({ adapter }) => adapter.id === id)?.adapter.identity;
      yield wanted(`link ${id}`, [overRos(manifest, id), identity], [], async () => {
        const carrier = await transports.carrier(manifest, id);
        const link = await carrier.link('runtime', id, manifest, (packets) => runtime.receive(id, packets));
        this.#links.set(id, link);
        return link;
      });
    }
    for (const [name, state] of Object.entries(manifest.state)) {
      const fields = convertedFields(policy, name);
      const lease = state.on_change && state.max_age_ms;
      const settings = [name, state.options, lease, fields, manifest.runtime.max_skew_ms];
      yield wanted(`state ${state.topic}`, state.schema, settings, async () => {
        const { followState } = await import('../ros2/transports/state.js');
        return followState(await transports.driver(manifest), manifest, name, fields, runtime);
      });
    }
    for (const { id, proposer, isolation } of partiesOf(manifest)) {
      const open = async () => (await transports.entrance(manifest, proposer)).admit(id, manifest, runtime);
      const actions = proposer.actions.map((kind) => [kind, manifest.actions[kind]?.schema]);
      if (proposesOverRos(manifest, proposer)) yield wanted(`ros2 ${id}`, [proposer.options, actions], [], open);
      else if (proposer.via === 'http') yield wanted(`http ${id}`, proposer.options.host ?? '', proposer.options, open);
      else yield wanted(`unix ${id}`, isolation.user, [], open);
    }
    if (manifest.runtime.pause_service && usesRos(manifest)) {
      yield wanted('pause', '', [], async () => {
        const { servePause } = await import('../ros2/transports/pause.js');
        return servePause(await transports.driver(manifest), manifest, runtime);
      });
    }
  }
}

function wanted(seat: string, use: unknown, settings: unknown, open: Wanted['open']): Wanted {
  return { key: JSON.stringify([seat, use, settings]), seat, use: JSON.stringify(use), open };
}
