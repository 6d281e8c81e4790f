import { systemClock } from '../clock.js';
import { attempt } from '../errors.js';
import { digest } from './canonical.js';
import { REVOCATION, type Revocation } from './control.js';
import type { Envelope } from './envelope.js';
import { Floor } from './floor.js';
import { Keyring, type TrustedKey } from './keyring.js';
import type { Signed } from './packet.js';
import { demand, type RefusalCode } from './reasons.js';

interface RevocationStore {
  list<T>(keys: string): T[];
  set(key: string, value: unknown): void;
}

/** All that operators have revoked. It means the same in whatever order it arrives. */
export class Revocations {
  /** Those that an operator's signature proved, by id, for the owner to store and pass on. */
  readonly signed = new Map<string, Signed>();
  readonly keys = new Set<string>();
  readonly decisions = new Set<string>();
  readonly #keyRevokedAt = new Map<string, number>();
  /** Those that rest on the word of a runtime key, by id. */
  readonly #relayed = new Map<string, { revocation: Revocation; runtimeKid: string }>();
  readonly #floor: Floor;

  /** `stored` was verified when it first arrived, and stands even if its signer has since been retired. */
  constructor(
    private readonly operators: () => TrustedKey[],
    stored: readonly Signed[] = [],
    floor = new Floor(systemClock),
  ) {
    this.#floor = floor;
    for (const signed of stored) this.#keep(signed, JSON.parse(signed.body), false);
  }

  /** Those that a node has stored. */
  static load(operators: () => TrustedKey[], store: RevocationStore, floor: Floor): Revocations {
    return new Revocations(operators, store.list('revocation:*'), floor);
  }

  /** A node calls this after it has stopped what the revocation voids, and then syncs the store. */
  static store(signed: Signed, store: RevocationStore): void {
    store.set(`revocation:${Revocations.idOf(signed)}`, signed);
  }

  static idOf(signed: Signed): string {
    return digest(signed.body).slice(0, 16);
  }

  get floor(): number {
    return this.#floor.at;
  }

  /** The ids of all that are in force. */
  ids(): string[] {
    return [...this.signed.keys(), ...this.#relayed.keys()];
  }

  /** Gives the revocation if it is new. Throws a Refusal. */
  add({ body, signature }: Signed): Revocation | undefined {
    if (this.signed.has(Revocations.idOf({ body, signature }))) return undefined;
    const { document } = new Keyring(this.operators()).open(REVOCATION, { body, signature });
    // What an operator revoked before losing the key stands, or a node that hears of the two in the other order
    // could never catch up.
    demand(document.iat <= (this.#keyRevokedAt.get(document.kid) ?? Infinity), 'KEY_REVOKED');
    this.#keep({ body, signature }, document, true);
    if (document.type === 'revoke_key') this.#forgetRelayedBy(document.key);
    return document;
  }

  /**
   * Takes the runtime's word for a revocation whose signer may no longer be listed. Throws a Refusal. A thief of the
   * runtime's key gains nothing that lasts: it is not stored, it never silences an operator's own revocations, and it
   * ends when an operator revokes that key.
   */
  addRelayed(signed: Signed, runtimeKid: string): void {
    const id = Revocations.idOf(signed);
    if (this.signed.has(id)) return;
    const revocation: unknown = attempt(() => JSON.parse(signed.body));
    demand(REVOCATION.conforms(revocation), 'MALFORMED');
    this.#relayed.set(id, { revocation, runtimeKid });
    this.#apply(id, revocation, true);
  }

  /** The issuer's clock may run ahead of the operator's, so the floor reaches `skew` further. */
  voids(envelope: Pick<Envelope, 'kid' | 'decision_id' | 'request_id' | 'iat'>, skew: number): RefusalCode | undefined {
    if (this.keys.has(envelope.kid)) return 'KEY_REVOKED';
    if (this.decisions.has(envelope.decision_id) || this.decisions.has(envelope.request_id)) return 'DECISION_REVOKED';
    return envelope.iat <= this.floor + skew ? 'BELOW_FLOOR' : undefined;
  }

  /** A node calls this at each heartbeat or checkpoint. */
  reviewFloor(): void {
    this.#floor.review();
  }

  #keep(signed: Signed, revocation: Revocation, justArrived: boolean): void {
    const id = Revocations.idOf(signed);
    this.signed.set(id, signed);
    this.#relayed.delete(id);
    this.#apply(id, revocation, justArrived);
    if (revocation.type !== 'revoke_key') return;
    const { key, iat } = revocation;
    this.#keyRevokedAt.set(key, Math.min(iat, this.#keyRevokedAt.get(key) ?? iat));
  }

  #apply(id: string, revocation: Revocation, justArrived: boolean): void {
    if (revocation.type === 'revoke_key') this.keys.add(revocation.key);
    else if (revocation.type === 'revoke_decision') this.decisions.add(revocation.decision_id);
    else this.#floor.raise(id, revocation.iat, justArrived);
  }

  /** The runtime relays the true ones again under its next key. */
  #forgetRelayedBy(kid: string): void {
    const doubted = [...this.#relayed].filter(([, { runtimeKid }]) => runtimeKid === kid);
    if (doubted.length === 0) return;
    for (const [id] of doubted) this.#relayed.delete(id);
    this.keys.clear();
    this.decisions.clear();
    for (const [id, { body }] of this.signed) this.#apply(id, JSON.parse(body), false);
    for (const [id, { revocation }] of this.#relayed) this.#apply(id, revocation, false);
  }
}

/** A revocation only takes authority away, so while no operator can be read, those that were last listed may sign one. */
export function revokersOf(trust: {
  operators(): TrustedKey[];
  listedKeys?(): readonly TrustedKey[];
}): () => TrustedKey[] {
  return () => {
    const operators = trust.operators();
    return operators.length > 0 ? operators : (trust.listedKeys?.().filter(({ role }) => role === 'operator') ?? []);
  };
}
