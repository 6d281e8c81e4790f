import type { Clock } from '../clock.js';
import type { Bundle } from '../manifest/bundle.js';
import { type Directive, SILENCE_MS, type Status } from '../protocol/control.js';
import { PROTOCOL_VERSION } from '../protocol/fields.js';
import { maySign } from '../protocol/key-window.js';
import type { Packet } from '../protocol/packet.js';
import { Presence } from '../protocol/presence.js';
import { boundaryFault, type Fault, type RefusalCode } from '../protocol/reasons.js';
import type { Revocations } from '../protocol/revocations.js';
import { type Signer, seal } from '../protocol/signing.js';

/** A directive without the fields that `sendDirective` fills in. */
type DirectiveContent<D> = D extends Directive ? Omit<D, 'protocol_version' | 'session_id' | 'iat' | 'kid'> : never;

const REVOCATIONS_PER_STATUS = 100;

/** The runtime's side of the link to one adapter, and what it knows of that adapter from its signed status. */
export class AdapterConnection {
  /** Its last status that verified. */
  status: Status | undefined;
  /** Why its last status did not verify, if it did not. */
  #rejection: RefusalCode | undefined;
  readonly #presence: Presence;
  #sequence: number;
  /** Whether this session has had every revocation, which it may have missed while it was away. */
  #hasRevocations = false;
  /** The ids of the revocations that were sent in answer to its last status. */
  #sentRevocations = new Set<string>();
  /** How far its clock was ahead at its last status, less the time that the status took to arrive. */
  #clockAheadMs = 0;

  constructor(
    readonly id: string,
    private readonly clock: Clock,
    private readonly revocations: Revocations,
    readonly send: (packet: Packet) => void,
  ) {
    this.#presence = new Presence(clock);
    // This is above any number that an earlier run of the runtime can still have in flight.
    this.#sequence = clock.now() * 1000;
  }

  get silent(): boolean {
    return this.#presence.silent;
  }

  /** The id of the key that it signs with, unless it is silent. */
  get keyInUse(): string | undefined {
    return this.silent ? undefined : this.status?.kid;
  }

  /** Authorizations and stops are numbered together, so that the adapter can tell which came later. */
  nextSequence(): number {
    this.#sequence++;
    return this.#sequence;
  }

  /** Takes a verified status, and sends the revocations and the bundle that the adapter lacks. */
  accept(status: Status, bundle: Bundle, signer: Signer): void {
    const wasSilent = this.silent;
    const newSession = this.#presence.heard(status.session_id);
    if (wasSilent || newSession) this.#hasRevocations = false;
    this.status = status;
    this.#rejection = undefined;
    this.#sequence = Math.max(this.#sequence, status.sequence);
    this.#clockAheadMs = status.iat - this.clock.now();
    this.#sendRevocations(new Set(status.revocations), signer);
    if (!this.hasBundle(bundle)) this.offer(bundle);
  }

  /** A status did not verify. */
  reject(code: RefusalCode, bundle: Bundle): void {
    this.#rejection = code;
    // The adapter may have been away while its key was rotated.
    if (code.includes('KEY')) this.offer(bundle);
  }

  hasBundle(bundle: Bundle): boolean {
    return this.status?.policy_digests.includes(bundle.digest) ?? false;
  }

  offer(bundle: Bundle): void {
    this.send({ kind: 'bundle', ...bundle.signed });
  }

  /** Sends nothing once the runtime's key has ended. The adapter then hears silence, and stops by itself. */
  sendDirective(content: DirectiveContent<Directive>, signer: Signer): void {
    const iat = this.clock.now();
    if (!this.status || !maySign(signer, iat)) return;
    const { session_id } = this.status;
    const directive = { protocol_version: PROTOCOL_VERSION, session_id, ...content, iat, kid: signer.kid };
    this.send({ kind: 'control', ...seal('control', directive, signer) });
  }

  /** Why this adapter cannot be given an authorization for a boundary. */
  fault(boundary: string, bundle: Bundle): Fault | undefined {
    const { status, id } = this;
    const skew = bundle.manifest.runtime.max_skew_ms;
    if (!status || this.silent) {
      return boundaryFault('attestation_stale', `adapter ${id} is not attesting: ${this.#whySilent()}`);
    }
    if (this.revocations.keys.has(status.kid)) {
      return boundaryFault('identity_mismatch', `the key of adapter ${id} is revoked; rotate it`);
    }
    if (this.#presence.contested) {
      return boundaryFault('identity_mismatch', `two processes run as adapter ${id}; stop one`);
    }
    if (status.bypassed.includes(boundary)) {
      return boundaryFault('bypass_detected', 'the target has an unexpected writer');
    }
    if (status.fault) return boundaryFault('unhealthy', `adapter ${id}: ${status.fault}`);
    if (this.#clockAheadMs > skew) {
      return boundaryFault('unhealthy', `the clock of adapter ${id} is ahead of the runtime's; synchronize them`);
    }
    if (this.#clockAheadMs < -skew - SILENCE_MS) {
      return boundaryFault('unhealthy', `the clock of adapter ${id} is behind the runtime's, or its status comes late`);
    }
    if (!this.hasBundle(bundle)) return boundaryFault('invalid', `adapter ${id} has not accepted the live bundle`);
    if (!this.#hasRevocations) return boundaryFault('attestation_stale', `adapter ${id} still lacks revocations`);
    return undefined;
  }

  #whySilent(): string {
    if (this.#rejection) return `its status does not verify (${this.#rejection})`;
    return this.status ? `it has been silent for ${SILENCE_MS} ms` : 'it has not started';
  }

  #sendRevocations(held: ReadonlySet<string>, signer: Signer): void {
    const lacking = [...this.revocations.signed].filter(([id]) => !held.has(id)).slice(0, REVOCATIONS_PER_STATUS);
    for (const [id, revocation] of lacking) {
      this.send({ kind: 'control', ...revocation });
      // It did not take this one the last time, perhaps because it no longer lists the signer. So the runtime vouches.
      if (this.#sentRevocations.has(id)) this.sendDirective({ type: 'relay', revocation }, signer);
    }
    this.#sentRevocations = new Set(lacking.map(([id]) => id));
    if (lacking.length === 0) this.#hasRevocations = true;
  }
}
