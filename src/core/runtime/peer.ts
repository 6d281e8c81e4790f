import type { Clock } from '../clock.js';
import type { Bundle } from '../manifest/bundle.js';
import { type Directive, SILENCE_MS, type Status } from '../protocol/control.js';
import { PROTOCOL_VERSION } from '../protocol/fields.js';
import { maySign } from '../protocol/key-window.js';
import type { Packet } from '../protocol/packet.js';
import { Presence } from '../protocol/presence.js';
import { boundaryFault, type Fault } from '../protocol/reasons.js';
import type { Revocations } from '../protocol/revocations.js';
import { type Signer, seal } from '../protocol/signing.js';
import type { LinkKeys } from './link-keys.js';

type Content<D> = D extends Directive ? Omit<D, 'protocol_version' | 'session_id' | 'iat' | 'kid'> : never;

const REVOCATIONS_PER_HEARTBEAT = 100;

/** The runtime's view of one adapter, from its signed status. */
export class Peer {
  status: Status | undefined;
  /** Why its last status was not believed. */
  rejected = '';
  readonly presence: Presence;
  /** For each bundle that has passed its preflight. */
  readonly keys = new WeakMap<Bundle, LinkKeys>();
  #sequence: number;
  /** Whether this session has had every revocation, which it may have missed while it was away. */
  #briefed = false;
  /** The revocations that were sent in answer to its last status. */
  #sent = new Set<string>();
  /** How far its clock was ahead at its last status, less the time that the status took to arrive. */
  #ahead = 0;
  #revokedKeys: ReadonlySet<string> = new Set();

  constructor(
    readonly id: string,
    private readonly clock: Clock,
    readonly send: (packet: Packet) => void,
  ) {
    this.presence = new Presence(clock);
    // Above anything that an earlier run of the runtime can still have in flight.
    this.#sequence = clock.now() * 1000;
  }

  nextSequence(): number {
    return ++this.#sequence;
  }

  /** Takes a status, and sends what the adapter lacks. */
  heard(status: Status, bundle: Bundle, revocations: Revocations, signer: Signer): void {
    if (this.presence.silent) this.#briefed = false;
    if (this.presence.heard(status.session_id)) this.#briefed = false;
    [this.status, this.rejected, this.#revokedKeys] = [status, '', revocations.keys];
    this.#sequence = Math.max(this.#sequence, status.sequence);
    this.#ahead = status.iat - this.clock.now();
    this.#brief(new Set(status.revocations), revocations, signer);
    if (!this.holds(bundle)) this.offer(bundle);
  }

  holds(bundle: Bundle): boolean {
    return this.status?.policy_digests.includes(bundle.digest) ?? false;
  }

  offer(bundle: Bundle): void {
    this.send({ kind: 'bundle', ...bundle.signed });
  }

  /** Sends nothing once the key has ended. The adapter then hears silence, and stops by itself. */
  direct(content: Content<Directive>, signer: Signer): void {
    const iat = this.clock.now();
    if (!this.status || !maySign(signer, iat)) return;
    const { session_id } = this.status;
    const directive = { protocol_version: PROTOCOL_VERSION, session_id, ...content, iat, kid: signer.kid };
    this.send({ kind: 'control', ...seal('control', directive, signer) });
  }

  /** Why this adapter cannot be given an authorization for a boundary. It is also the boundary's eye on the live graph. */
  fault(boundary: string, bundle: Bundle): Fault | undefined {
    const { status, presence, id } = this;
    const expiry = this.keys.get(bundle)?.expiry(this.clock.now(), presence.silent ? undefined : status?.kid);
    if (expiry) return expiry;
    if (!status || presence.silent) {
      const why = this.rejected
        ? `its status does not verify (${this.rejected})`
        : `it has been silent for ${SILENCE_MS} ms`;
      return boundaryFault(
        'attestation_stale',
        `adapter ${id} is not attesting: ${status || this.rejected ? why : 'it has not started'}`,
      );
    }
    if (this.#revokedKeys.has(status.kid))
      return boundaryFault('identity_mismatch', `the key of adapter ${id} is revoked; rotate it`);
    if (presence.contested) return boundaryFault('identity_mismatch', `two processes run as adapter ${id}; stop one`);
    if (status.bypassed.includes(boundary))
      return boundaryFault('bypass_detected', 'the target has an unexpected writer');
    if (status.fault) return boundaryFault('unhealthy', `adapter ${id}: ${status.fault}`);
    const skew = bundle.manifest.runtime.max_skew_ms;
    if (this.#ahead > skew)
      return boundaryFault('unhealthy', `the clock of adapter ${id} is ahead of the runtime's; synchronize them`);
    if (this.#ahead < -skew - SILENCE_MS)
      return boundaryFault('unhealthy', `the clock of adapter ${id} is behind the runtime's, or its status comes late`);
    if (!this.holds(bundle)) return boundaryFault('invalid', `adapter ${id} has not accepted the live bundle`);
    return this.#briefed ? undefined : boundaryFault('attestation_stale', `adapter ${id} still lacks revocations`);
  }

  /** Sends the revocations that it lacks, and vouches for those that it did not take the last time. */
  #brief(held: ReadonlySet<string>, revocations: Revocations, signer: Signer): void {
    const lacking = [...revocations.signed].filter(([id]) => !held.has(id)).slice(0, REVOCATIONS_PER_HEARTBEAT);
    for (const [id, revocation] of lacking) {
      this.send({ kind: 'control', ...revocation });
      if (this.#sent.has(id)) this.direct({ type: 'relay', revocation }, signer);
    }
    this.#sent = new Set(lacking.map(([id]) => id));
    this.#briefed ||= lacking.length === 0;
  }
}
