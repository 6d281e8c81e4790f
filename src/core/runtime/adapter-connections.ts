import { setTimeout as sleep } from 'node:timers/promises';
import type { Clock } from '../clock.js';
import { InterlockError } from '../errors.js';
import type { Bundle } from '../manifest/bundle.js';
import { adapterIds } from '../manifest/parties.js';
import { STATUS, type Status } from '../protocol/control.js';
import type { Keyring } from '../protocol/keyring.js';
import type { Packet, Signed } from '../protocol/packet.js';
import { demand, refusalCode } from '../protocol/reasons.js';
import type { Revocations } from '../protocol/revocations.js';
import type { Signer } from '../protocol/signing.js';
import { AdapterConnection } from './adapter-connection.js';

const STAGING_MS = 5000;
const STAGING_POLL_MS = 25;

interface BundleAndKeyring {
  bundle: Bundle;
  keyring: Keyring;
}

/** The connections to all adapters. It verifies their statuses, and brings them each new bundle. */
export class AdapterConnections {
  readonly #connections = new Map<string, AdapterConnection>();
  /** The bundle that is about to be activated. */
  #staged: BundleAndKeyring | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly revocations: Revocations,
    private readonly send: (adapter: string, packet: Packet) => void,
  ) {}

  of(id: string): AdapterConnection {
    const connection =
      this.#connections.get(id) ??
      new AdapterConnection(id, this.clock, this.revocations, (packet) => this.send(id, packet));
    this.#connections.set(id, connection);
    return connection;
  }

  broadcast(packet: Packet): void {
    for (const connection of this.#connections.values()) connection.send(packet);
  }

  /** Gives the status if a key of this adapter signed it. */
  receiveStatus(id: string, signed: Signed, active: BundleAndKeyring & { signer: Signer }): Status | undefined {
    const { bundle, keyring } = this.#staged ?? active;
    let status: Status;
    try {
      const { document, owner } = keyring.open(STATUS, signed);
      demand(owner === id, 'UNKNOWN_KEY');
      status = document;
    } catch (error) {
      this.of(id).reject(refusalCode(error), bundle);
      return undefined;
    }
    this.of(id).accept(status, bundle, active.signer);
    return status;
  }

  /**
   * Waits until each adapter that is not silent has the next bundle.
   * It is offered to all who lack it until `unstage`.
   */
  async stage(next: BundleAndKeyring): Promise<void> {
    const { bundle } = next;
    this.#staged = next;
    for (const connection of this.#lacking(bundle)) connection.offer(bundle);
    for (let waited = 0; this.#lacking(bundle).length > 0; waited += STAGING_POLL_MS) {
      if (waited > STAGING_MS) {
        const names = this.#lacking(bundle).map(({ id }) => id);
        throw new InterlockError('refused', `adapter ${names} did not accept the bundle; see its output`);
      }
      await sleep(STAGING_POLL_MS);
    }
  }

  unstage(): void {
    this.#staged = undefined;
  }

  /** An adapter whose key has ended sends no status, so it cannot ask for the bundle that has its next key. */
  offerToSilent(bundle: Bundle): void {
    for (const connection of this.#namedIn(bundle)) {
      if (connection.silent) connection.offer(bundle);
    }
  }

  #lacking(bundle: Bundle): AdapterConnection[] {
    return this.#namedIn(bundle).filter((connection) => !connection.silent && !connection.hasBundle(bundle));
  }

  #namedIn(bundle: Bundle): AdapterConnection[] {
    return adapterIds(bundle.manifest).map((id) => this.of(id));
  }
}
