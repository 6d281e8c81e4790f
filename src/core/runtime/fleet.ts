import { setTimeout as sleep } from 'node:timers/promises';
import type { Clock } from '../clock.js';
import { InterlockError } from '../errors.js';
import { STATUS, type Status } from '../protocol/control.js';
import type { Packet, Signed } from '../protocol/packet.js';
import { demand, refusalCode } from '../protocol/reasons.js';
import type { Revocations } from '../protocol/revocations.js';
import type { Regime } from './active-bundle.js';
import { Peer } from './peer.js';
import type { Receipts } from './receipts.js';
import type { Stops } from './stops.js';

const STAGING_MS = 5000;
const STAGING_POLL_MS = 25;

export interface FleetContext {
  instance: string;
  clock: Clock;
  revocations: Revocations;
  receipts: Receipts;
  stops: Stops;
  send(adapter: string, packet: Packet): void;
}

/** The runtime's adapters: it answers their heartbeats, and brings them bundles and revocations. */
export class Fleet {
  /** The last receipt of each adapter that is on this disk, and that the adapter may therefore forget. */
  acknowledged = new Map<string, number>();
  readonly #peers = new Map<string, Peer>();
  #staged: Regime | undefined;

  constructor(private readonly context: FleetContext) {}

  peer(id: string): Peer {
    const { clock, send } = this.context;
    if (!this.#peers.has(id)) this.#peers.set(id, new Peer(id, clock, (packet) => send(id, packet)));
    return this.#peers.get(id) as Peer;
  }

  broadcast(packet: Packet): void {
    for (const peer of this.#peers.values()) peer.send(packet);
  }

  /** Waits until each adapter that is present holds the bundle, and goes on offering it until `goLive` is done. */
  async stage(regime: Regime, goLive: () => Promise<void>): Promise<void> {
    const { bundle, watches } = regime;
    const peers = [...new Set(watches.map(({ peer }) => peer))];
    const lagging = () => peers.filter((peer) => !peer.presence.silent && !peer.holds(bundle));
    this.#staged = regime;
    try {
      for (const peer of lagging()) peer.offer(bundle);
      for (let waited = 0; lagging().length > 0; waited += STAGING_POLL_MS) {
        const names = lagging().map(({ id }) => id);
        if (waited > STAGING_MS)
          throw new InterlockError('refused', `adapter ${names} did not accept the bundle; see its output`);
        await sleep(STAGING_POLL_MS);
      }
      await goLive();
    } finally {
      this.#staged = undefined;
    }
  }

  /** An adapter whose key has ended sends no status, so it cannot ask for the bundle that has its next one. */
  offerToSilent({ bundle, watches }: Regime): void {
    for (const peer of new Set(watches.map(({ peer }) => peer))) if (peer.presence.silent) peer.offer(bundle);
  }

  heartbeat(adapter: string, signed: Signed, live: Regime): void {
    const { instance, revocations, receipts, stops } = this.context;
    const [peer, newest] = [this.peer(adapter), this.#staged ?? live];
    let status: Status;
    try {
      const { document, owner } = newest.keyring.open(STATUS, signed);
      demand(owner === adapter, 'UNKNOWN_KEY');
      status = document;
    } catch (error) {
      peer.rejected = refusalCode(error);
      // It may have been away while its key was rotated.
      if (peer.rejected.includes('KEY')) peer.offer(newest.bundle);
      return;
    }
    peer.heard(status, newest.bundle, revocations, live.signer);
    receipts.heard(adapter);
    for (const decisionId of status.running) {
      receipts.extend(decisionId);
      stops.stillRunning(decisionId);
    }
    const received = receipts.skipTo(adapter, status.acknowledged);
    const acknowledged = this.acknowledged.get(adapter) ?? 0;
    peer.direct({ type: 'sync', instance, policy_digest: live.bundle.digest, received, acknowledged }, live.signer);
  }
}
