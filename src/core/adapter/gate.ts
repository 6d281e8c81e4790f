import { type Clock, TokenBucket } from '../clock.js';
import { digest } from '../protocol/canonical.js';
import { ENVELOPE, type Envelope } from '../protocol/envelope.js';
import type { Authorization } from '../protocol/packet.js';
import { demand, type RefusalCode, refusalCode } from '../protocol/reasons.js';
import type { Binding } from '../protocol/receipt.js';
import type { Ledger } from '../store/ledger.js';
import type { Lane } from './lane.js';
import type { Ending, Outbox } from './outbox.js';
import type { Terms } from './terms.js';
import { type Verified, verify } from './verify.js';

/** Receipts a second for messages that have no valid signature or were already consumed. The rest are only reported. */
const NOISE_RECEIPTS = 20;
const REFUSALS_REMEMBERED = 4096;

export interface GateContext {
  session: string;
  clock: Clock;
  ledger: Ledger;
  outbox: Outbox;
  /** The terms that a message claims to be under. */
  termsFor(body: unknown): Terms;
  /** Gives the lane of a verified envelope. Throws a Refusal if the adapter can take none. */
  laneFor(envelope: Envelope, terms: Terms): Lane;
  /** The decisions that are still being enacted. */
  running(): string[];
  /** Enacts through the lane, and gives the ending unless it comes later. */
  enact(lane: Lane, ...enactment: Parameters<Lane['enact']>): Ending | undefined;
  /** Runs what follows a sync on another thread. Without it, the gate waits for the disk itself. */
  afterSync?(work: () => void): void;
  report(event: string, detail: string): void;
}

interface Admitted extends Verified {
  envelope: Envelope;
  terms: Terms;
  binding: Binding;
  lane: Lane;
  entry: number;
}

/** Takes authorizations through verification, consumption, enactment and receipt. Enactment is at most once. */
export class Gate {
  readonly #noise: TokenBucket;
  /** Decisions whose receipt says `refused`, which no later copy may make untrue. */
  readonly #refused = new Set<string>();
  /** What is consumed and waits for the next sync, and the sync that is under way. */
  #unsynced: Admitted[] = [];
  syncing: Promise<void> | undefined;

  constructor(private readonly context: GateContext) {
    this.#noise = new TokenBucket(context.clock, NOISE_RECEIPTS);
  }

  /** Authorizations that arrived together share one commit and one sync. Throws if the ledger fails. */
  pass(authorizations: Authorization[]): void {
    const { ledger, afterSync } = this.context;
    const endings: Ending[] = [];
    const admitted: Admitted[] = [];
    for (const authorization of authorizations) {
      const item = this.#admit(authorization, endings);
      if (item) admitted.push(item);
    }
    if (admitted.length > 0) this.#consume(admitted);
    const synced = admitted.some(({ route }) => route.action.durability === 'synced');
    if (afterSync && (synced || this.syncing)) {
      this.#unsynced.push(...admitted.splice(0));
      if (!this.syncing) this.#syncInBackground(afterSync);
    } else if (synced) ledger.database.sync();
    this.#enact(admitted, endings);
  }

  #syncInBackground(afterSync: (work: () => void) => void): void {
    const batch = this.#unsynced;
    this.#unsynced = [];
    const next = () => {
      this.syncing = undefined;
      this.#enact(batch, []);
      if (this.#unsynced.length > 0) this.#syncInBackground(afterSync);
    };
    const failed = (error: unknown) => () => {
      throw error;
    };
    this.syncing = this.context.ledger.database
      .syncInBackground()
      .then(() => next, failed)
      .then(afterSync);
  }

  #enact(admitted: Admitted[], endings: Ending[]): void {
    const { clock, ledger, outbox, enact } = this.context;
    for (const { envelope, terms, value, binding, lane, entry } of admitted) {
      // The disk may have been slow, or the process paused, since the envelope was verified.
      const voided = terms.revocations.voids(envelope, terms.bundle.manifest.runtime.max_skew_ms);
      const refusal = clock.now() < envelope.exp ? voided : 'EXPIRED';
      const ending = refusal ? this.#refuse(binding, refusal, entry) : enact(lane, envelope, value, binding, entry);
      if (ending) endings.push(ending);
    }
    ledger.database.guard(() => outbox.issue(endings));
  }

  #admit(sent: Authorization, endings: Ending[]): Admitted | undefined {
    const { session, clock, ledger } = this.context;
    const terms = this.context.termsFor(sent.envelope?.body);
    let envelope: Envelope | undefined;
    try {
      envelope = terms.keyring.open(ENVELOPE, sent.envelope).document;
      const now = clock.now();
      const { route, value, use } = verify(envelope, sent, terms, { session, now, latest: ledger.marks.latest });
      const lane = this.context.laneFor(envelope, terms);
      demand(!ledger.used(use) && !this.#refused.has(use.decisionId), 'REPLAYED');
      demand(envelope.sequence > lane.sequence, 'SUPERSEDED');
      ledger.claim(use, now);
      lane.sequence = envelope.sequence;
      return { route, value, use, envelope, terms, lane, binding: bindingOf(terms, sent, envelope), entry: 0 };
    } catch (error) {
      const code = envelope && this.#answeredBefore(envelope) ? 'REPLAYED' : refusalCode(error);
      const ending = this.#refuse(bindingOf(terms, sent, envelope), code);
      if ((envelope && code !== 'REPLAYED') || this.#noise.take()) endings.push(ending);
      return undefined;
    }
  }

  /** Notes a refusal. A copy is only ever REPLAYED: any other reason would pass for the end of the original. */
  #answeredBefore({ nonce, decision_id }: Envelope): boolean {
    const { ledger, running } = this.context;
    const refused = this.#refused;
    if (refused.has(decision_id) || ledger.used({ nonce, decisionId: decision_id })) return true;
    if (running().includes(decision_id)) return true;
    if (refused.add(decision_id).size > REFUSALS_REMEMBERED) refused.delete(refused.values().next().value as string);
    return false;
  }

  #consume(admitted: Admitted[]): void {
    const { clock, ledger } = this.context;
    const now = clock.now();
    ledger.database.write(() => {
      for (const item of admitted) item.entry = ledger.begin(item.binding, now, item.use);
    });
  }

  #refuse(binding: Binding, reason: RefusalCode, entry?: number): Ending {
    this.context.report('refused', reason);
    return { binding, entry, status: 'refused', reason };
  }
}

/** The boundary, the target and the enforcer are the adapter's own knowledge, never the envelope's claim. */
function bindingOf({ routes, bundle }: Terms, sent: Authorization, envelope: Envelope | undefined): Binding {
  const route = envelope && routes.get(envelope.action);
  const body = sent.envelope?.body;
  return {
    enforcer: (route ?? routes.values().next().value)?.boundary.adapter.identity as string,
    decision_id: envelope?.decision_id ?? null,
    action: route?.kind ?? null,
    boundary: route?.boundary.id ?? null,
    target: route?.target ?? null,
    authorization_digest: typeof body === 'string' ? digest(body) : null,
    parameters_digest: envelope?.parameters_digest ?? null,
    policy_digest: bundle.digest,
  };
}
