import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { ClockWatch } from '../clock.js';
import type { Bundle } from '../manifest/bundle.js';
import { CONTROL, DIRECTIVE, type Directive, HEARTBEAT_MS, isRevocation } from '../protocol/control.js';
import { Floor } from '../protocol/floor.js';
import { readUnverified } from '../protocol/keyring.js';
import type { Authorization, Packet, Signed } from '../protocol/packet.js';
import { Refusal } from '../protocol/reasons.js';
import { Revocations, revokersOf } from '../protocol/revocations.js';
import { Authorizations } from './authorizations.js';
import { AdapterBundles } from './bundles.js';
import { Executors } from './executors.js';
import { Outbox } from './outbox.js';
import type { AdapterParts } from './parts.js';
import { BundlePreparer, type PreparedBundle } from './prepare.js';
import { RuntimePresence } from './runtime-presence.js';
import { sendStatus } from './status.js';

const POLL_MS = 50;
const SHUTDOWN_MS = 2000;

/** Enacts what the runtime authorizes, and stops the target when it does not. It follows the runtime's bundle. */
export class Adapter {
  readonly session = randomUUID();
  readonly #outbox: Outbox;
  readonly #executors: Executors;
  readonly #bundles: AdapterBundles;
  readonly #runtime: RuntimePresence;
  readonly #authorizations: Authorizations;
  /** Made at the first tick, because a start that first stops the targets takes a second and is no stall. */
  #clockWatch: ClockWatch | undefined;
  #heartbeatAt = -Infinity;
  #closed = false;

  static async start(parts: AdapterParts, bundle: Bundle): Promise<Adapter> {
    const { database } = parts.ledger;
    const revocations = Revocations.load(revokersOf(parts), database, new Floor(parts.clock, database));
    const preparer = new BundlePreparer(parts, revocations);
    const adapter = new Adapter(parts, revocations, preparer, await preparer.prepare(bundle));
    adapter.#recoverFromCrash();
    return adapter;
  }

  private constructor(
    private readonly parts: AdapterParts,
    private readonly revocations: Revocations,
    preparer: BundlePreparer,
    first: PreparedBundle,
  ) {
    const { session } = this;
    const outbox = new Outbox(parts, first.signer);
    const executors = new Executors(parts, outbox);
    const bundles = new AdapterBundles({ parts, preparer, revocations, executors, outbox }, first);
    const runtime = new RuntimePresence(parts, executors);
    this.#outbox = outbox;
    this.#executors = executors;
    this.#bundles = bundles;
    this.#runtime = runtime;
    this.#authorizations = new Authorizations({ session, parts, revocations, bundles, runtime, executors, outbox });
  }

  get bundle(): Bundle {
    return this.#bundles.live.bundle;
  }

  receive(packets: Packet[]): void {
    if (this.#closed) return;
    this.#outbox.signAfter(() => {
      // Stops and revocations go first, so that they overtake what they are meant to stop.
      const authorizations: Authorization[] = [];
      for (const packet of packets) {
        if (packet.kind === 'authorization') authorizations.push(packet);
        else if (packet.kind === 'control') this.#receiveControl(packet);
        else if (packet.kind === 'bundle') void this.#receiveBundle(packet);
      }
      this.#authorizations.handle(authorizations);
    });
  }

  /** Throws a Refusal unless an operator signed it. */
  revoke(signed: Signed): void {
    const revocation = this.revocations.add(signed);
    if (!revocation) return;
    const skew = this.bundle.manifest.runtime.max_skew_ms;
    this.#outbox.signAfter(() => this.#executors.stopWhere((envelope) => this.revocations.voids(envelope, skew)));
    const { database } = this.parts.ledger;
    Revocations.store(signed, database);
    database.sync();
    this.parts.report('revocation', revocation.type);
  }

  /** Runs the watchdogs and the heartbeat. Returns the milliseconds until it should be called again. */
  tick(): number {
    let nextMs = POLL_MS;
    if (this.#closed) return nextMs;
    this.#outbox.signAfter(() => {
      this.#clockWatch ??= new ClockWatch(this.parts.clock);
      const anomaly = this.#clockWatch.anomaly();
      if (anomaly) {
        this.parts.report(anomaly.event, anomaly.detail);
        this.#executors.stop(anomaly.event.toUpperCase());
      }
      if (this.#runtime.silent) this.#executors.stopWhere(() => 'RUNTIME_SILENT');
      nextMs = Math.min(nextMs, this.#executors.watch());
      if (this.parts.clock.elapsed() - this.#heartbeatAt >= HEARTBEAT_MS - POLL_MS) this.#heartbeat();
    });
    this.#executors.reportAlive();
    return Math.max(0, nextMs);
  }

  /** Whether a target that an earlier run may have left moving is out of reach. */
  missesTarget(): boolean {
    return this.#executors.all().some((executor) => executor.interrupted && executor.subscriptionCount === 0);
  }

  /** Stops every target, even one at rest. Returns whether each was there to hear it. */
  stop(cause: string): boolean {
    let stoppedAll = false;
    this.#outbox.signAfter(() => {
      stoppedAll = this.#executors.stopReachable(cause);
      this.#executors.storeOwedCancels();
    });
    return stoppedAll;
  }

  /** Stops every target, and gives enactments in progress a moment to end. */
  async close(cause = 'SHUTDOWN'): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    this.#outbox.signAfter(() => this.#executors.stop(cause, { evenAtRest: true }));
    const running = this.#executors.all().flatMap((executor) => [...executor.running.values()]);
    const ended = Promise.all([...running, this.#authorizations.syncing]);
    await Promise.race([ended, sleep(SHUTDOWN_MS, undefined, { ref: false })]);
    await this.#bundles.close();
  }

  /** What the ledger holds without a receipt was accepted just before a crash. It may or may not have happened. */
  #recoverFromCrash(): void {
    const unfinished = this.parts.ledger.unfinished();
    this.#executors.recover(unfinished.flatMap(({ binding }) => binding.action ?? []));
    this.#outbox.issue(
      unfinished.map(({ id, binding }) => ({ entry: id, binding, status: 'unknown', reason: 'CRASH' })),
    );
  }

  /** A control message says in its `type` whether it is an operator's revocation or the runtime's directive. */
  #receiveControl({ body, signature }: Signed): void {
    const signed = { body, signature };
    try {
      const claimed = readUnverified(CONTROL, signed);
      if (isRevocation(claimed)) {
        this.revoke(signed);
        return;
      }
      // A stop names no bundle, so after a key rotation only its key shows that it is under the staged one.
      const { live, staged } = this.#bundles;
      const { keyring } = staged && !live.keyring.has(claimed.kid) ? staged : live;
      this.#obey(keyring.open(DIRECTIVE, signed).document);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.parts.report('control_refused', error.code);
    }
  }

  #obey(directive: Directive): void {
    if (directive.session_id !== this.session) return;
    if (directive.type === 'stop') {
      const executor = this.#executors.get(directive.action);
      if (directive.decision_id === null) executor?.stopBefore(directive.sequence, directive.cause);
      else executor?.cancel(directive.decision_id, directive.cause);
    } else if (directive.type === 'relay') {
      this.revocations.addRelayed(directive.revocation, directive.kid);
      // It is stored for good only if its own signature holds.
      this.revoke(directive.revocation);
    } else {
      this.#runtime.heardFrom(directive.instance);
      this.#bundles.synced(directive.policy_digest);
      this.#outbox.synced(directive.received, directive.acknowledged);
    }
  }

  async #receiveBundle({ body, signature }: Signed): Promise<void> {
    const accepted = await this.#bundles.stage({ body, signature });
    // The runtime is waiting to hear of it, so the next tick sends a heartbeat.
    if (accepted) this.#heartbeatAt = -Infinity;
  }

  #heartbeat(): void {
    const { session, parts, revocations } = this;
    this.#heartbeatAt = parts.clock.elapsed();
    for (const executor of this.#executors.all()) executor.stopIfBypassed();
    // A receipt must reach the runtime before the status in which its decision is no longer running.
    this.#outbox.flush();
    parts.ledger.database.checkIntact();
    parts.ledger.prune(this.bundle.manifest.runtime.max_skew_ms);
    revocations.reviewFloor();
    this.#executors.storeOwedCancels();
    sendStatus({
      session,
      parts,
      revocations,
      bundles: this.#bundles,
      executors: this.#executors,
      runtime: this.#runtime,
    });
  }
}
