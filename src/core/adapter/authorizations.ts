import { TokenBucket } from '../clock.js';
import { digest } from '../protocol/canonical.js';
import { type Envelope, runtimeInstanceOf } from '../protocol/envelope.js';
import type { Authorization } from '../protocol/packet.js';
import type { RefusalCode } from '../protocol/reasons.js';
import type { Binding } from '../protocol/receipt.js';
import type { Revocations } from '../protocol/revocations.js';
import { RecentSet } from '../recent-set.js';
import type { ActionExecutor } from './action-executor.js';
import type { AdapterBundles } from './bundles.js';
import type { Command, Executors } from './executors.js';
import type { Outbox } from './outbox.js';
import type { AdapterParts } from './parts.js';
import type { RuntimePresence } from './runtime-presence.js';
import {
  type AdapterKnowledge,
  type Refused,
  type Verified,
  verifyAuthorization,
  verifyBeforeEnacting,
} from './verify.js';

/** Receipts a second for messages that have no valid signature or were already used. The rest are only reported. */
const NOISE_RECEIPTS = 20;
const REFUSALS_REMEMBERED = 4096;

interface Dependencies {
  session: string;
  parts: AdapterParts;
  revocations: Revocations;
  bundles: AdapterBundles;
  runtime: RuntimePresence;
  executors: Executors;
  outbox: Outbox;
}

type Accepted = Verified & Command;

/** Takes each authorization through its steps: verify, record as used, sync, verify again, enact. */
export class Authorizations {
  /** Settles once nothing waits for the disk. After a sync has failed it stays set, and nothing more is enacted. */
  syncing: Promise<void> | undefined;
  readonly #waitingForSync: Accepted[] = [];
  readonly #refused = new RecentSet<string>(REFUSALS_REMEMBERED);
  readonly #noiseReceipts: TokenBucket;
  readonly #known: AdapterKnowledge;

  constructor(private readonly dependencies: Dependencies) {
    const { clock, ledger } = dependencies.parts;
    this.#noiseReceipts = new TokenBucket(clock, NOISE_RECEIPTS);
    this.#known = { ...dependencies, ledger, refused: this.#refused };
  }

  /** Authorizations that arrived together share one commit and one sync. Throws if the ledger fails. */
  handle(authorizations: Authorization[]): void {
    const { clock, ledger, syncInBackground, fail } = this.dependencies.parts;
    const accepted: Accepted[] = [];
    for (const sent of authorizations) {
      const now = clock.now();
      const result = verifyAuthorization(sent, this.#known, now);
      if (result.refusal) this.#refuse(sent, result);
      else accepted.push(this.#accept(sent, result, now));
    }
    if (accepted.length === 0) return;
    this.#record(accepted);
    const needsSync = accepted.some(({ action }) => action.action.durability === 'synced');
    // A command that needs no sync still waits behind those that do, to keep their order.
    if (syncInBackground && (needsSync || this.syncing)) {
      this.#waitingForSync.push(...accepted);
      this.syncing ??= this.#syncAndEnact().catch(fail);
      return;
    }
    if (needsSync) ledger.database.sync();
    this.#enact(accepted);
  }

  /** From here on, a copy of this authorization is refused, and so is an older one. */
  #accept(sent: Authorization, verified: Verified, now: number): Accepted {
    const { parts, bundles, executors } = this.dependencies;
    const { envelope, config, use } = verified;
    this.#noteIssuer(envelope);
    if (config !== bundles.live) bundles.activate(config);
    const executor = executors.get(envelope.action) as ActionExecutor;
    executor.sequence = envelope.sequence;
    parts.ledger.claim(use, now);
    return { ...verified, executor, binding: bindingOf(sent, verified), entry: 0 };
  }

  #refuse(sent: Authorization, refused: Refused): void {
    const { parts, outbox } = this.dependencies;
    const { envelope, refusal } = refused;
    if (envelope && refusal === 'DUPLICATE_RUNTIME') this.#noteIssuer(envelope);
    const isNoise = !envelope || refusal === 'REPLAYED';
    // Its receipt will say `refused`, which no later copy may make untrue.
    if (!isNoise) this.#refused.add(envelope.decision_id);
    parts.report('refused', refusal);
    if (isNoise && !this.#noiseReceipts.take()) return;
    outbox.add({ binding: bindingOf(sent, refused), status: 'refused', reason: refusal });
  }

  /** An envelope can arrive before the first sync of the runtime that issued it. */
  #noteIssuer(envelope: Envelope): void {
    const { runtime } = this.dependencies;
    const instance = runtimeInstanceOf(envelope);
    if (instance && instance !== runtime.current) runtime.heardFrom(instance);
  }

  #record(accepted: Accepted[]): void {
    const { clock, ledger } = this.dependencies.parts;
    const now = clock.now();
    ledger.database.write(() => {
      for (const command of accepted) command.entry = ledger.begin(command.binding, now, command.use);
    });
  }

  async #syncAndEnact(): Promise<void> {
    const { parts, outbox } = this.dependencies;
    while (this.#waitingForSync.length > 0) {
      const batch = this.#waitingForSync.splice(0);
      await parts.ledger.database.syncInBackground();
      outbox.signAfter(() => this.#enact(batch));
    }
    this.syncing = undefined;
  }

  #enact(accepted: Accepted[]): void {
    const { parts, executors } = this.dependencies;
    for (const command of accepted) {
      const refusal = verifyBeforeEnacting(command, command.config, this.#known, parts.clock.now());
      if (refusal) this.#refuseRecorded(command, refusal);
      else executors.enact(command);
    }
  }

  #refuseRecorded({ binding, entry }: Command, reason: RefusalCode): void {
    const { parts, outbox } = this.dependencies;
    // A stop that overtakes a command is routine, and has been reported itself.
    if (reason !== 'SUPERSEDED') parts.report('refused', reason);
    outbox.add({ binding, entry, status: 'refused', reason });
  }
}

/** The boundary, the target and the enforcer are the adapter's own knowledge, never the envelope's claim. */
function bindingOf(sent: Authorization, { config, envelope }: Verified | Refused): Binding {
  const action = envelope && config.actions.get(envelope.action);
  const anyAction = action ?? config.actions.values().next().value;
  const body = sent.envelope?.body;
  return {
    enforcer: anyAction?.boundary.adapter.identity as string,
    decision_id: envelope?.decision_id ?? null,
    action: action?.kind ?? null,
    boundary: action?.boundary.id ?? null,
    target: action?.target ?? null,
    authorization_digest: typeof body === 'string' ? digest(body) : null,
    parameters_digest: envelope?.parameters_digest ?? null,
    policy_digest: config.bundle.digest,
  };
}
