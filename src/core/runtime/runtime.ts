import { Backlog, type Clock, ClockWatch } from '../clock.js';
import { attempt, messageOf } from '../errors.js';
import { type Bundle, checkSuccession, openBundle, storedBundle } from '../manifest/bundle.js';
import type { Manifest } from '../manifest/schema.js';
import type { Policy } from '../policy/compile.js';
import type { Origin } from '../policy/publishers.js';
import { Floor } from '../protocol/floor.js';
import type { ListedKeys } from '../protocol/key-window.js';
import type { TrustedKey } from '../protocol/keyring.js';
import type { Packet, Signed } from '../protocol/packet.js';
import { boundaryFault, refusalCode } from '../protocol/reasons.js';
import { Revocations, revokersOf } from '../protocol/revocations.js';
import type { Signer } from '../protocol/signing.js';
import type { Log } from '../store/log.js';
import { type ActiveBundle, type Extensions, lastStoredBundle, prepareBundle, storeBundle } from './active-bundle.js';
import { AdapterConnections } from './adapter-connections.js';
import { Approvals } from './approvals.js';
import { Authorizer, type RuntimeState } from './authorizer.js';
import type { BoundaryReport } from './boundary-health.js';
import { NOT_RUNNING } from './decide.js';
import type { Intake, Proposal } from './ports.js';
import { type Attestation, denyUnrecorded, ProposalQueue } from './proposal-queue.js';
import { RateLimits } from './rate-limits.js';
import { type ReceiptSerials, Receipts } from './receipts.js';
import { Recorder } from './recorder.js';
import type { LogRecord } from './records.js';
import { reviewCommands } from './review-commands.js';
import { States } from './states.js';
import { Targets } from './targets.js';

/** How often the owner calls `tick`. */
export const TICK_MS = 25;
const CHECKPOINT_MS = 1000;

export interface RuntimeParts {
  clock: Clock;
  log: Log;
  /** The keys that may sign bundles and revocations. It is asked each time, so that they can be rotated. */
  operators(): TrustedKey[];
  listedKeys?: ListedKeys;
  signerFor(bundle: Bundle): Signer;
  extensionsFor(manifest: Manifest): Promise<Extensions>;
  /** Opens the transports that a proven manifest needs. Throwing refuses its bundle. */
  connect(manifest: Manifest, policy: Policy): Promise<void>;
  /** The bundle has just been activated, and nothing has been decided under it yet. */
  swapped?(policy: Policy): void;
  send(adapter: string, packet: Packet): void;
  /** Sees each record once it is committed. */
  observe(record: LogRecord): void;
  /** The runtime cannot go on, as when its log fails. It has authorized nothing that it could not record. */
  fail(error: unknown): void;
}

/**
 * Decides proposals under the active bundle, and keeps its boundaries, adapters and log in step.
 * Each event from outside is one transaction: calls go down from here and return, and then the log is committed.
 */
export class Runtime implements Intake {
  readonly #state: RuntimeState;
  readonly #authorizer: Authorizer;
  readonly #queue: ProposalQueue;
  readonly #adapters: AdapterConnections;
  readonly #backlog: Backlog;
  readonly #clockWatch: ClockWatch;
  #active: ActiveBundle | undefined;
  #checkpointAt = 0;
  #closed = false;

  constructor(private readonly parts: RuntimeParts) {
    const { clock, log } = parts;
    const recorder = new Recorder(log, clock, parts.observe);
    const floor = new Floor(clock, log.database, 'arrival');
    const revocations = Revocations.load(revokersOf(parts), log.database, floor);
    const targets = new Targets(recorder, clock);
    this.#state = {
      clock,
      recorder,
      revocations,
      targets,
      rateLimits: new RateLimits(recorder, clock),
      states: new States(recorder, clock),
      approvals: new Approvals(log.database),
      receipts: new Receipts(recorder, clock, targets),
    };
    this.#authorizer = new Authorizer(this.#state);
    this.#queue = new ProposalQueue(this.#state, this.#authorizer);
    this.#adapters = new AdapterConnections(clock, revocations, parts.send);
    this.#backlog = new Backlog(clock);
    this.#clockWatch = new ClockWatch(clock);
  }

  get bundle(): Bundle | undefined {
    return this.#active?.bundle;
  }

  get policy(): Policy | undefined {
    return this.#active?.policy;
  }

  /** The last bundle that was active, in this run or an earlier one. */
  lastGood(): Signed | undefined {
    return lastStoredBundle(this.parts.log.database);
  }

  boundaries(): BoundaryReport[] {
    const { states, targets } = this.#state;
    const actions = [...(this.policy?.actions.values() ?? [])];
    return (this.#active?.boundaries ?? []).map((boundary) => {
      const report = boundary.report();
      const reads = actions.filter(({ target }) => target === report.target).flatMap(({ reads }) => reads);
      return { ...report, held: targets.latches.describe(report.target) ?? states.describe(reads) };
    });
  }

  // From proposers. `Intake` describes these.

  propose(proposals: Proposal[]): void {
    const taken = this.#transact((active) => {
      const dated = proposals.map((proposal) => ({ ...proposal, sentAt: this.#backlog.sentAt(proposal.sentAt) }));
      this.#resumeAfter(this.#queue.take(active, dated));
      return true;
    });
    if (taken) return;
    for (const proposal of proposals) denyUnrecorded(proposal, NOT_RUNNING);
  }

  hasRoom(proposer: string): boolean {
    return this.#state.rateLimits.hasRoom(proposer);
  }

  dropped(proposer: string, cause: string, count: number, action?: string): void {
    this.#state.rateLimits.countDropped(proposer, cause, count);
    this.#transact((active) => {
      const kinds = action ? [action] : (active.policy.manifest.proposers[proposer]?.actions ?? []);
      this.#queue.dropped(active, proposer, kinds, cause);
    });
  }

  cancel(proposer: string, decisionId: string): void {
    this.#transact((active) => this.#queue.cancel(active, proposer, decisionId));
  }

  /** How old a request that is read now may be. */
  ageOf(sentAt: number | undefined): number {
    const now = this.parts.clock.now();
    return now - (this.#backlog.sentAt(sentAt) ?? now);
  }

  // From the publishers of state.

  observe(state: string, value: unknown, sentAt?: number, origin: Origin = { publisher: '' }): void {
    const { clock, states } = this.#state;
    const skew = this.bundle?.manifest.runtime.max_skew_ms ?? 0;
    const transitMs = sentAt === undefined ? 0 : Math.max(0, clock.now() - sentAt - skew);
    states.of(state)?.observe(value, clock.elapsed(), { ...origin, ageMs: (origin.ageMs ?? 0) + transitMs });
  }

  /** How many publishers of a state are alive. `mismatch` says why there is another that cannot be heard. */
  countPublishers(state: string, alive: number, mismatch?: string): void {
    this.#state.states.of(state)?.count(alive, this.parts.clock.elapsed(), mismatch);
  }

  /** Counts messages of a state that were not read. Rules that read it deny meanwhile. */
  unreadable(state: string, cause: string, count: number): void {
    const { clock, rateLimits, states } = this.#state;
    rateLimits.countDropped(`state.${state}`, cause, count);
    const publishers = states.of(state);
    if (cause === 'rate_limited') publishers?.skipped();
    else publishers?.unreadable(clock.elapsed(), `had a message that was not read (${cause})`);
  }

  // From adapters.

  /** Takes what arrived on one adapter's link. */
  receive(adapter: string, packets: Packet[]): void {
    const { receipts, targets } = this.#state;
    this.#transact((active) => {
      for (const packet of packets) {
        if (packet.kind === 'receipt') receipts.receive(active, adapter, packet);
        else if (packet.kind === 'status') this.#answerStatus(active, adapter, packet);
      }
      if (packets.some(({ kind }) => kind === 'status')) targets.repeatStops(adapter);
    });
  }

  // From operators and approvers.

  /**
   * Proves a bundle and activates it while commands flow. If it throws, the active bundle stays.
   * One call at a time.
   */
  async activate(signed: Signed): Promise<void> {
    const { parts } = this;
    const { recorder, revocations } = this.#state;
    try {
      const last = this.lastGood();
      // The last good bundle may be activated again even if its signer has since been revoked.
      const revokedKeys = last?.body === signed.body ? undefined : revocations.keys;
      const bundle = openBundle(signed, parts.operators(), revokedKeys);
      if (bundle.digest === this.bundle?.digest) return;
      if (last) checkSuccession(storedBundle(last), bundle);
      const extensions = await parts.extensionsFor(bundle.manifest);
      const next = await prepareBundle(bundle, extensions, parts, revocations, this.#adapters);
      await parts.connect(bundle.manifest, next.policy);
      await this.#adapters.stage(next);
      await Promise.all(next.boundaries.map(({ monitor }) => monitor.baseline()));
      this.#switchTo(next);
    } catch (error) {
      recorder.event('bundle_refused', messageOf(error));
      throw error;
    } finally {
      this.#adapters.unstage();
      if (!this.#closed) recorder.commit();
    }
  }

  /** Stops every target, and denies every proposal until `resume`. Returns whether that is on record. */
  pause(by: string): boolean {
    const recorded = this.#transact(() => {
      this.#state.targets.pause(by);
      return true;
    });
    return recorded ?? false;
  }

  /** Ends a pause and every takeover, and says what it ended. */
  resume(by: string): string[] | undefined {
    return this.#transact(() => this.#state.targets.latches.resume(by));
  }

  /** Clears deviations, and forgets the silent publishers of the named states. Says what it cleared. */
  clear(names: string[] = []): string[] | undefined {
    const { states, targets } = this.#state;
    return this.#transact(() => {
      const publishers = states.forgetSilentPublishers(names);
      const deviations = targets.clearDeviations();
      return [...deviations, ...publishers];
    });
  }

  approve(signed: Signed): void {
    const { approvals, recorder } = this.#state;
    this.#transact(({ keyring }) => {
      try {
        approvals.grant(signed, keyring);
      } catch (error) {
        recorder.event('approval_refused', refusalCode(error));
      }
    });
  }

  /** Throws a Refusal unless an operator signed it. The adapters hear of it before it goes to the disk. */
  revoke(signed: Signed): void {
    const { recorder, revocations } = this.#state;
    const { database } = this.parts.log;
    const revocation = revocations.add(signed);
    if (!revocation) return;
    this.#adapters.broadcast({ kind: 'control', ...signed });
    recorder.event('revocation', revocation.type, { signed });
    Revocations.store(signed, database);
    recorder.commit();
    database.sync();
  }

  // From the process that owns the runtime.

  tick(): void {
    const { clock, states, targets } = this.#state;
    this.#transact((active) => {
      this.#checkClock();
      for (const boundary of active.boundaries) {
        targets.updateHealth(boundary);
        boundary.monitor.poll();
      }
      reviewCommands(active, this.#state, this.#authorizer);
      this.#resumeAfter(this.#queue.reviewApprovals(active));
      states.save();
      if (clock.elapsed() - this.#checkpointAt >= CHECKPOINT_MS) this.#everySecond(active);
    });
  }

  /** Stops every target and signs the log. */
  close(): void {
    const { recorder, targets } = this.#state;
    this.#transact((active) => {
      targets.stopAll('RUNTIME_SHUTDOWN', { reason: 'runtime: shutdown', detail: '' });
      recorder.event('stopped', '');
      this.#checkpoint(active);
    });
    this.#closed = true;
  }

  /**
   * Does one piece of work and commits it. Gives nothing unless the runtime is running and the work is committed.
   * Any error ends the runtime, since going on could authorize what is not on record.
   */
  #transact<T>(work: (active: ActiveBundle) => T): T | undefined {
    if (this.#closed || !this.#active) return undefined;
    try {
      const result = work(this.#active);
      this.#state.targets.latches.save();
      this.#state.recorder.commit();
      return result;
    } catch (error) {
      this.#fail(error);
      return undefined;
    }
  }

  #fail(error: unknown): void {
    if (this.#closed) return;
    this.#closed = true;
    attempt(() => this.#state.targets.stopAll('RUNTIME_FAILED', { reason: 'runtime: failed', detail: '' }));
    this.parts.fail(error);
  }

  /** When an attestation finishes, the proposals that waited for it are decided in a transaction of their own. */
  #resumeAfter(attestations: Attestation[]): void {
    for (const attestation of attestations) {
      attestation.finished.then(() => {
        this.#transact((active) => this.#resumeAfter(this.#queue.attested(active, attestation)));
      });
    }
  }

  #answerStatus(active: ActiveBundle, adapter: string, signed: Signed): void {
    const { receipts, recorder, targets } = this.#state;
    const status = this.#adapters.receiveStatus(adapter, signed, active);
    if (!status) return;
    for (const decisionId of status.running) targets.repeatGoalStop(decisionId);
    const progress = receipts.heard(adapter, status);
    const sync = { instance: recorder.instance, policy_digest: active.bundle.digest, ...progress };
    this.#adapters.of(adapter).sendDirective({ type: 'sync', ...sync }, active.signer);
  }

  #switchTo(next: ActiveBundle): void {
    const { approvals, rateLimits, recorder, states, targets } = this.#state;
    const { bundle, policy } = next;
    if (!this.#active) {
      targets.latches.recordStart();
      // This resets the stall detector, since the time that the start took is no stall.
      this.#clockWatch.anomaly();
    }
    targets.stopKindsDroppedBy(policy);
    storeBundle(this.parts.log.database, bundle);
    const detail = `version ${bundle.manifest.version}, digest ${bundle.digest}`;
    recorder.event('bundle_activated', detail, { signed: bundle.signed });
    approvals.reconsider(next.keyring);
    rateLimits.configure(bundle.manifest);
    states.configure(policy);
    targets.configure(next);
    this.#active = next;
    this.parts.swapped?.(policy);
    targets.updateAllHealth();
  }

  #checkClock(): void {
    this.#backlog.tick();
    const anomaly = this.#clockWatch.anomaly();
    if (!anomaly) return;
    this.#state.recorder.event(anomaly.event, anomaly.detail);
    this.#state.targets.distrustClock(boundaryFault('attestation_stale', anomaly.detail));
  }

  #everySecond(active: ActiveBundle): void {
    const { receipts, revocations } = this.#state;
    receipts.settleOverdue();
    revocations.reviewFloor();
    this.#adapters.offerToSilent(active.bundle);
    const serials = this.#checkpoint(active);
    if (!serials) return;
    // An adapter may forget a receipt only once it is on this disk.
    this.parts.log.database.syncInBackground().then(
      () => receipts.acknowledge(serials),
      (error) => this.#fail(error),
    );
  }

  /** Signs the log if it has grown, and then gives the last receipt of each adapter that it holds. */
  #checkpoint({ signer, bundle }: ActiveBundle): ReceiptSerials | undefined {
    const { clock, log } = this.parts;
    const { rateLimits, receipts, states } = this.#state;
    this.#checkpointAt = clock.elapsed();
    rateLimits.recordDropped();
    log.database.checkIntact();
    if (!log.unsigned) return undefined;
    const serials = receipts.serials();
    const maxBytes = bundle.manifest.runtime.log_max_mb * 2 ** 20;
    log.checkpoint(signer, clock.now(), maxBytes, () => receipts.save(serials));
    states.checkpointed();
    return serials;
  }
}
