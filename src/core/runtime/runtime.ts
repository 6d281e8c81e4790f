import { randomUUID } from 'node:crypto';
import { Backlog, type Clock, ClockWatch } from '../clock.js';
import { attempt, messageOf } from '../errors.js';
import { type Bundle, checkSuccession, openBundle, storedBundle } from '../manifest/bundle.js';
import type { Manifest } from '../manifest/schema.js';
import type { Policy } from '../policy/compile.js';
import { Decider } from '../policy/decider.js';
import type { Origin } from '../policy/publishers.js';
import { Floor } from '../protocol/floor.js';
import type { ListedKeys } from '../protocol/key-window.js';
import type { TrustedKey } from '../protocol/keyring.js';
import type { Packet, Signed } from '../protocol/packet.js';
import { boundaryFault, refusalCode } from '../protocol/reasons.js';
import { Revocations, revokersOf } from '../protocol/revocations.js';
import type { Signer } from '../protocol/signing.js';
import type { Log } from '../store/log.js';
import { type Extensions, type Regime, regimeOf } from './active-bundle.js';
import { Admission } from './admission.js';
import { Approvals } from './approvals.js';
import type { BoundaryReport } from './boundary-health.js';
import { Dispatcher, refuseOutright } from './dispatcher.js';
import { Fleet } from './fleet.js';
import { Health } from './health.js';
import { Holds } from './holds.js';
import { Journal } from './journal.js';
import { Pipeline } from './pipeline.js';
import type { Intake, Proposal } from './ports.js';
import { Receipts } from './receipts.js';
import type { LogRecord } from './records.js';
import { type ReviewContext, reviewAll } from './reviewer.js';
import { States } from './states.js';
import { Stops } from './stops.js';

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
  /** The bundle has just gone live, and nothing has been decided under it yet. */
  swapped?(policy: Policy): void;
  send(adapter: string, packet: Packet): void;
  /** Sees each record once it is committed. */
  observe(record: LogRecord): void;
  /** The runtime cannot go on, as when its log fails. It has authorized nothing that it could not record. */
  fail(error: unknown): void;
}

/** Decides proposals under the live bundle, and keeps its boundaries, adapters and log in step. */
export class Runtime implements Intake {
  readonly #instance = randomUUID().slice(0, 8);
  readonly #journal: Journal;
  readonly #revocations: Revocations;
  readonly #admission: Admission;
  readonly #states: States;
  readonly #holds: Holds;
  readonly #decider: Decider;
  readonly #review: ReviewContext;
  readonly #backlog: Backlog;
  readonly #approvals: Approvals;
  readonly #receipts: Receipts;
  readonly #stops: Stops;
  readonly #clockWatch: ClockWatch;
  readonly #fleet: Fleet;
  readonly #health: Health;
  readonly #dispatcher: Dispatcher;
  #live: Regime | undefined;
  #checkpointAt = 0;
  #closed = false;

  constructor(private readonly parts: RuntimeParts) {
    const { clock, log } = parts;
    const journal = new Journal(log, clock, parts.observe);
    const floor = new Floor(clock, log.database, 'arrival');
    const revocations = new Revocations(revokersOf(parts), log.database.list('revocation:*'), floor);
    this.#holds = new Holds(journal);
    this.#decider = new Decider(this.#holds.control);
    this.#backlog = new Backlog(clock);
    const shared = { journal, revocations, decider: this.#decider, states: new States(journal) };
    [this.#journal, this.#revocations, this.#states] = [journal, revocations, shared.states];
    this.#clockWatch = new ClockWatch(clock);
    this.#admission = new Admission(journal);
    this.#approvals = new Approvals(log.database);
    this.#stops = new Stops({ ...shared, live: () => this.#regime });
    this.#receipts = new Receipts({
      journal,
      keyring: () => this.#regime.keyring,
      // An adapter may have started, and stopped its targets, under a bundle that this runtime never ran.
      bundle: (digest) => this.#bundleBy(digest) ?? this.bundle,
      deviated: (adapter, fault) => {
        this.#holds.deviated(adapter, fault);
        for (const watch of this.#regime.watches) this.#health.check(watch);
      },
      settled: (outcome, target) => this.#stops.settled(outcome, target),
    });
    this.#health = new Health(journal, this.#stops, this.#holds);
    const more = { instance: this.#instance, receipts: this.#receipts, stops: this.#stops };
    this.#fleet = new Fleet({ ...more, clock, revocations, send: parts.send });
    const pipeline = new Pipeline({
      ...shared,
      ...more,
      admission: this.#admission,
      approvals: this.#approvals,
      health: this.#health,
      holds: this.#holds,
    });
    this.#review = { ...shared, admission: this.#admission, stops: this.#stops, pipeline };
    this.#dispatcher = new Dispatcher({
      ...this.#review,
      approvals: this.#approvals,
      live: () => this.#regime,
      turn: (work) => this.#turn(work),
    });
  }

  get bundle(): Bundle | undefined {
    return this.#live?.bundle;
  }

  get policy(): Policy | undefined {
    return this.#live?.policy;
  }

  /** The last bundle that was live, in this run or an earlier one. */
  lastGood(): Signed | undefined {
    return this.#journal.log.database.get<Signed>('bundle');
  }

  /** Proves a bundle and makes it live while commands flow. If it throws, the live bundle stays. One call at a time. */
  async activate(signed: Signed): Promise<void> {
    const { operators } = this.parts;
    try {
      const last = this.lastGood();
      const bundle = openBundle(signed, operators(), last?.body === signed.body ? undefined : this.#revocations.keys);
      if (bundle.digest === this.bundle?.digest) return;
      if (last) checkSuccession(storedBundle(last), bundle);
      const extensions = await this.parts.extensionsFor(bundle.manifest);
      const regime = await regimeOf(bundle, extensions, this.parts, this.#revocations, this.#fleet);
      await this.parts.connect(bundle.manifest, regime.policy);
      await this.#fleet.stage(regime, async () => {
        await Promise.all(regime.watches.map(({ monitor }) => monitor.baseline()));
        this.#swap(regime);
      });
    } catch (error) {
      this.#journal.event('bundle_refused', messageOf(error));
      throw error;
    } finally {
      if (!this.#closed) this.#journal.commit();
    }
  }

  boundaries(): BoundaryReport[] {
    const reports = this.#live?.watches.map((watch) => watch.report()) ?? [];
    const actions = [...(this.policy?.actions.values() ?? [])];
    return reports.map((report) => {
      const reads = actions.filter(({ target }) => target === report.target).flatMap(({ reads }) => reads);
      return { ...report, held: this.#holds.describe(report.target) ?? this.#states.describe(reads) };
    });
  }

  propose(proposals: Proposal[]): void {
    const ran = this.#turn(() => {
      this.#dispatcher.take(proposals.map((one) => ({ ...one, sentAt: this.#backlog.sentAt(one.sentAt) })));
      return true;
    });
    if (!ran) for (const proposal of proposals) refuseOutright(proposal, 'runtime: not_running');
  }

  hasRoom(proposer: string): boolean {
    return this.#admission.hasRoom(proposer);
  }

  dropped(proposer: string, cause: string, count: number, action?: string): void {
    this.#admission.drop(proposer, cause, count);
    this.#turn(({ policy }) => {
      this.#dispatcher.shed(proposer, action ? [action] : (policy.manifest.proposers[proposer]?.actions ?? []), cause);
    });
  }

  observe(state: string, value: unknown, sentAt?: number, origin: Origin = { publisher: '' }): void {
    const { clock } = this.parts;
    const skew = this.bundle?.manifest.runtime.max_skew_ms ?? 0;
    const transitMs = sentAt === undefined ? 0 : Math.max(0, clock.now() - sentAt - skew);
    this.#states.of(state)?.observe(value, clock.elapsed(), { ...origin, ageMs: (origin.ageMs ?? 0) + transitMs });
  }

  /** How many publishers of a state are alive. `mismatch` says why there is another that cannot be heard. */
  countPublishers(state: string, alive: number, mismatch?: string): void {
    this.#states.of(state)?.count(alive, this.parts.clock.elapsed(), mismatch);
  }

  /** Counts messages of a state that were not read. Rules that read it deny meanwhile. */
  unreadable(state: string, cause: string, count: number): void {
    this.#admission.drop(`state.${state}`, cause, count);
    const publishers = this.#states.of(state);
    if (cause === 'rate_limited') publishers?.skipped();
    else publishers?.unreadable(this.parts.clock.elapsed(), `had a message that was not read (${cause})`);
  }

  /** How old a request that is read now may be. */
  ageOf(sentAt: number | undefined): number {
    const now = this.parts.clock.now();
    return now - (this.#backlog.sentAt(sentAt) ?? now);
  }

  /** Stops every target, and denies every proposal until `resume`. Returns whether that is on record. */
  pause(by: string): boolean {
    const done = this.#turn(() => {
      this.#stops.haltAll('PAUSED', { reason: 'operator: paused', detail: `by ${by}` });
      this.#holds.pause(by);
      return true;
    });
    return done ?? false;
  }

  /** Ends a pause and every takeover, and says what it ended. */
  resume(by: string): string[] | undefined {
    return this.#turn(() => this.#holds.resume(by));
  }

  /** On an operator's word, clears deviations and forgets the silent publishers of `states`. Says what it cleared. */
  clear(states: string[] = []): string[] | undefined {
    return this.#turn(({ watches }) => {
      const forgotten = states.filter((state) => this.#states.of(state)?.forgetSilent(this.parts.clock.elapsed()));
      const publishers = forgotten.map((state) => `the lost publishers of state.${state}`);
      for (const what of publishers) this.#journal.event('cleared', what);
      const deviations = this.#holds.clearDeviations();
      for (const watch of watches) this.#health.check(watch);
      return [...deviations, ...publishers];
    });
  }

  cancel(proposer: string, decisionId: string): void {
    this.#turn(() => this.#dispatcher.cancel(proposer, decisionId));
  }

  /** Takes what arrived on one adapter's link. */
  receive(adapter: string, packets: Packet[]): void {
    this.#turn((regime) => {
      for (const packet of packets) {
        if (packet.kind === 'receipt') this.#receipts.receive(adapter, packet);
        else if (packet.kind === 'status') this.#fleet.heartbeat(adapter, packet, regime);
      }
      if (packets.some(({ kind }) => kind === 'status')) this.#stops.repeat(adapter);
    });
  }

  approve(signed: Signed): void {
    this.#turn(({ keyring }) => {
      try {
        this.#approvals.grant(signed, keyring);
      } catch (error) {
        this.#journal.event('approval_refused', refusalCode(error));
      }
    });
  }

  /** Throws a Refusal unless an operator signed it. */
  revoke(signed: Signed): void {
    const revocation = this.#revocations.add(signed);
    if (!revocation) return;
    this.#fleet.broadcast({ kind: 'control', ...signed });
    this.#journal.event('revocation', revocation.type, signed);
    this.#journal.log.database.set(`revocation:${Revocations.idOf(signed)}`, signed);
    this.#journal.commit();
    this.#journal.log.database.sync();
  }

  tick(): void {
    this.#turn((regime) => {
      this.#backlog.tick();
      const anomaly = this.#clockWatch.anomaly();
      if (anomaly) {
        this.#journal.event(anomaly.event, anomaly.detail);
        const fault = boundaryFault('attestation_stale', anomaly.detail);
        this.#health.distrust(regime.watches, fault);
        // An advisory boundary stays usable, but what moves through it is about to be forgotten.
        for (const item of this.#stops.running()) {
          if (item.basis.question.action.safe_action) this.#stops.end(item, 'BOUNDARY_UNHEALTHY', fault);
        }
        this.#decider.forget();
      }
      for (const watch of regime.watches) {
        this.#health.check(watch);
        watch.monitor.poll();
      }
      reviewAll(this.#review, regime);
      this.#dispatcher.reviewApprovals();
      this.#states.save();
      if (this.parts.clock.elapsed() - this.#checkpointAt < CHECKPOINT_MS) return;
      this.#receipts.sweep();
      this.#revocations.reviewFloor();
      this.#fleet.offerToSilent(regime);
      const marks = this.#checkpoint(regime);
      // An adapter may forget a receipt only once it is on this disk.
      if (marks)
        this.#journal.log.database.syncInBackground().then(() => (this.#fleet.acknowledged = marks), this.#fail);
    });
  }

  /** Stops every target and signs the log. */
  close(): void {
    this.#turn((regime) => {
      this.#stops.haltAll('RUNTIME_SHUTDOWN', { reason: 'runtime: shutdown', detail: '' });
      this.#journal.event('stopped', '');
      this.#checkpoint(regime);
    });
    this.#closed = true;
  }

  get #regime(): Regime {
    return this.#live as Regime;
  }

  /** Does one piece of work and commits it. Any error in it ends the runtime: going on could authorize unrecorded. */
  #turn<T>(work: (regime: Regime) => T): T | undefined {
    if (this.#closed || !this.#live) return undefined;
    try {
      const result = work(this.#live);
      this.#holds.save();
      this.#journal.commit();
      return result;
    } catch (error) {
      this.#fail(error);
      return undefined;
    }
  }

  readonly #fail = (error: unknown): void => {
    if (this.#closed) return;
    this.#closed = true;
    attempt(() => this.#stops.haltAll('RUNTIME_FAILED', { reason: 'runtime: failed', detail: '' }));
    this.parts.fail(error);
  };

  #swap(regime: Regime): void {
    const { bundle, policy } = regime;
    const { database } = this.#journal.log;
    if (!this.#live) {
      this.#holds.started(this.#instance);
      this.#clockWatch.anomaly();
    }
    // The new bundle has no way to the adapter of an action kind that it drops.
    for (const item of this.#stops.running()) {
      if (policy.actions.has(item.envelope.action)) continue;
      this.#stops.end(item, 'DENIED', { reason: 'proposal: not_permitted', detail: 'the new bundle drops its kind' });
    }
    database.set(`bundle:${bundle.digest}`, bundle.signed);
    database.set('bundle', bundle.signed);
    database.sync();
    this.#journal.event(
      'bundle_activated',
      `version ${bundle.manifest.version}, digest ${bundle.digest}`,
      bundle.signed,
    );
    this.#approvals.reconsider(regime.keyring);
    this.#admission.configure(bundle.manifest);
    this.#states.configure(policy);
    this.#live = regime;
    this.parts.swapped?.(policy);
    for (const watch of regime.watches) this.#health.check(watch);
  }

  #bundleBy(digest: string): Bundle | undefined {
    if (digest === this.bundle?.digest) return this.bundle;
    const signed = this.#journal.log.database.get<Signed>(`bundle:${digest}`);
    return signed && storedBundle(signed);
  }

  /** Signs the log if it has grown, and then gives the receipts that it holds. */
  #checkpoint({ signer, bundle }: Regime): Map<string, number> | undefined {
    const { log, clock } = this.#journal;
    this.#checkpointAt = clock.elapsed();
    this.#admission.flush();
    log.database.checkIntact();
    if (!log.unsigned) return undefined;
    const marks = this.#receipts.marks();
    log.checkpoint(signer, clock.now(), bundle.manifest.runtime.log_max_mb * 2 ** 20, () =>
      log.database.set('receipts', marks),
    );
    this.#states.checkpointed();
    return new Map(marks);
  }
}
