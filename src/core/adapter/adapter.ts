import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { ClockWatch } from '../clock.js';
import { messageOf } from '../errors.js';
import { type Bundle, checkSuccession, openBundle } from '../manifest/bundle.js';
import { DIRECTIVE, type Directive, HEARTBEAT_MS } from '../protocol/control.js';
import type { Envelope } from '../protocol/envelope.js';
import { Floor } from '../protocol/floor.js';
import { maySign } from '../protocol/key-window.js';
import type { Authorization, Packet, Signed } from '../protocol/packet.js';
import { Presence } from '../protocol/presence.js';
import { demand, Refusal } from '../protocol/reasons.js';
import { Revocations, revokersOf } from '../protocol/revocations.js';
import type { Enactor } from './enactor.js';
import { Gate } from './gate.js';
import { type Desk, Lane } from './lane.js';
import { type Ending, Outbox } from './outbox.js';
import type { AdapterParts } from './parts.js';
import { type Post, Posts } from './posts.js';
import { runningIn, sealStatus } from './status.js';

const POLL_MS = 50;
const SHUTDOWN_MS = 2000;
/** A decision's id begins with the instance of the runtime that made it. */
const INSTANCE = /^([0-9a-f]{8})-\d+$/;

/** Enacts what the runtime authorizes, and stops the target when it does not. It follows the runtime's bundle. */
export class Adapter {
  readonly session = randomUUID();
  readonly #lanes = new Map<string, Lane>();
  readonly #revocations: Revocations;
  readonly #posts: Posts;
  readonly #outbox: Outbox;
  readonly #gate: Gate;
  readonly #desk: Desk;
  readonly #runtime: Presence;
  readonly #watch: ClockWatch;
  #live!: Post;
  /** A bundle that the runtime is about to make live. */
  #staged: Post | undefined;
  /** The lanes whose target may still be carrying out an enactment of an earlier run. */
  readonly #interrupted = new Set<Lane>();
  #staging = false;
  #namedDigest = '';
  #beatAt = -Infinity;
  #closed = false;
  #failed = false;
  /** The endings of the piece of work under way, if there is one. Their receipts come after its stops. */
  #endings: Ending[] | undefined;

  static async start(parts: AdapterParts, bundle: Bundle): Promise<Adapter> {
    const adapter = new Adapter(parts);
    adapter.#assume(await adapter.#posts.open(bundle));
    // Consumed, and then the process died: the action may or may not have happened.
    const unfinished = parts.ledger.unfinished();
    for (const { binding } of unfinished) {
      const lane = adapter.#lanes.get(binding.action ?? '');
      if (lane) adapter.#interrupted.add(lane);
      if (lane?.enactor.cancelAll && !lane.route.action.safe_action) lane.orphaned = true;
    }
    adapter.#outbox.issue(
      unfinished.map(({ id, binding }) => ({ entry: id, binding, status: 'unknown', reason: 'CRASH' })),
    );
    return adapter;
  }

  private constructor(private readonly parts: AdapterParts) {
    const { clock, ledger, report } = parts;
    const floor = new Floor(clock, ledger.database);
    this.#revocations = new Revocations(revokersOf(parts), ledger.database.list('revocation:*'), floor);
    this.#posts = new Posts(parts, this.#revocations);
    this.#runtime = new Presence(clock);
    this.#watch = new ClockWatch(clock);
    this.#outbox = new Outbox(ledger, clock, () => this.#live.signer, parts.send);
    this.#gate = new Gate({
      session: this.session,
      clock,
      ledger,
      outbox: this.#outbox,
      termsFor: (body) => this.#postFor(body),
      laneFor: (envelope, terms) => this.#laneFor(envelope, terms as Post),
      running: () => runningIn([...this.#lanes.values()]),
      enact: (lane, ...enactment) => this.#enact(lane, enactment),
      afterSync: parts.syncInBackground ? (work) => this.#attempt(work) : undefined,
      report,
    });
    this.#desk = {
      clock,
      report,
      moving: () => this.#alive(),
      policyDigest: () => this.#live.bundle.digest,
      ended: (ending) => this.#attempt(() => this.#endings?.push(ending)),
    };
  }

  get bundle(): Bundle {
    return this.#live.bundle;
  }

  receive(packets: Packet[]): void {
    if (this.#closed) return;
    this.#attempt(() => {
      // Stops and revocations go first, so that they overtake what they are meant to stop.
      const authorizations: Authorization[] = [];
      for (const packet of packets) {
        if (packet.kind === 'authorization') authorizations.push(packet);
        else if (packet.kind === 'control') this.#control(packet);
        else if (packet.kind === 'bundle') this.#stage(packet);
      }
      if (authorizations.length === 0) return;
      this.#issueEndings();
      this.#gate.pass(authorizations);
    });
  }

  /** Throws a Refusal unless an operator signed it. */
  revoke(signed: Signed): void {
    const revocation = this.#revocations.add(signed);
    if (!revocation) return;
    const skew = this.bundle.manifest.runtime.max_skew_ms;
    this.#eachLane((lane) => lane.stopWhere((envelope) => this.#revocations.voids(envelope, skew)));
    this.parts.ledger.database.set(`revocation:${Revocations.idOf(signed)}`, signed);
    this.parts.ledger.database.sync();
    this.parts.report('revocation', revocation.type);
  }

  /** Runs the watchdog and the heartbeat. Returns the milliseconds until it should be called again. */
  tick(): number {
    const { clock, report } = this.parts;
    let next = POLL_MS;
    if (this.#closed) return next;
    this.#attempt(() => {
      const anomaly = this.#watch.anomaly();
      if (anomaly) report(anomaly.event, anomaly.detail);
      for (const lane of this.#lanes.values()) {
        if (anomaly) lane.stop(anomaly.event.toUpperCase());
        if (this.#runtime.silent) lane.stopWhere(() => 'RUNTIME_SILENT');
        lane.watch();
        next = Math.min(next, lane.deadline - clock.elapsed(), lane.route.action.safe_action?.after_ms ?? next);
      }
      if (clock.elapsed() - this.#beatAt >= HEARTBEAT_MS - POLL_MS) this.#beat();
    });
    this.#alive();
    return Math.max(0, next);
  }

  /** Whether a target that an earlier run may have left moving is out of reach. */
  missesTarget(): boolean {
    return [...this.#interrupted].some(({ enactor, retired }) => !retired && enactor.listeners?.() === 0);
  }

  /** Enacts each safe action that has a listener, even for a target at rest. Returns whether that was all of them. */
  stop(cause: string): boolean {
    let all = true;
    this.#eachLane((lane) => {
      if (!lane.route.action.safe_action) lane.watch();
      else if ((lane.enactor.listeners?.() ?? 1) > 0) lane.stop(cause, true);
      else all = false;
      all &&= !lane.orphaned;
    });
    return all;
  }

  /** Stops every target, and gives enactments in progress a moment to end. */
  async close(cause = 'SHUTDOWN'): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    this.#eachLane((lane) => lane.stop(cause, true));
    const running = [...this.#lanes.values()].flatMap((lane) => [...lane.running.values()]);
    const synced = async () => {
      while (this.#gate.syncing && !this.#failed) await this.#gate.syncing;
    };
    await Promise.race([Promise.all([...running, synced()]), sleep(SHUTDOWN_MS, undefined, { ref: false })]);
    await this.#posts.closeExcept();
  }

  #alive(): void {
    this.parts.alive?.(Math.min(...Array.from(this.#lanes.values(), ({ patience }) => patience)));
  }

  /** Does one piece of work, and then signs the receipts of what ended in it. An error ends the adapter. */
  #attempt(work: () => unknown): void {
    const outermost = !this.#endings;
    this.#endings ??= [];
    for (const step of outermost ? [work, () => this.#issueEndings()] : [work]) {
      try {
        step();
      } catch (error) {
        this.#failed = true;
        this.parts.fail(error);
      }
    }
    if (outermost) this.#endings = undefined;
  }

  #issueEndings(): void {
    this.#outbox.issue(this.#endings?.splice(0) ?? []);
  }

  #eachLane(work: (lane: Lane) => void): void {
    this.#attempt(() => this.#lanes.forEach(work));
  }

  /** A target follows one command at a time, whichever action kind it came as. */
  #enact(lane: Lane, enactment: Parameters<Lane['enact']>): Ending | undefined {
    const ending = lane.enact(...enactment);
    if (!lane.route.action.safe_action || ending?.status === 'refused') return ending;
    for (const other of this.#lanes.values()) {
      const shares = other !== lane && other.route.action.safe_action && other.route.target === lane.route.target;
      if (shares) other.yieldTo(enactment[0]);
    }
    return ending;
  }

  #postFor(body: unknown): Post {
    return this.#staged && typeof body === 'string' && body.includes(this.#staged.bundle.digest)
      ? this.#staged
      : this.#live;
  }

  #laneFor(envelope: Envelope, post: Post): Lane {
    // Two runtimes would each authorize the same proposal, and an envelope can arrive before its runtime's first sync.
    const [, instance] = INSTANCE.exec(envelope.decision_id) ?? [];
    if (instance && instance !== this.#runtime.current) this.#hear(instance);
    demand(!this.#runtime.contested && !this.#runtime.unsettled, 'DUPLICATE_RUNTIME');
    if (post !== this.#live) this.#promote(post);
    const lane = this.#lanes.get(envelope.action) as Lane;
    demand(!lane.bypassed, 'BYPASS_DETECTED');
    return lane;
  }

  #control({ body, signature }: Signed): void {
    try {
      demand(typeof body === 'string', 'MALFORMED');
      // A stop names no bundle, so after a rotation only its key shows that it is under the staged one.
      const post = this.#staged && !this.#live.keyring.namedIn(body) ? this.#staged : this.#live;
      if (!body.includes('"session_id":')) this.revoke({ body, signature });
      else this.#obey(post.keyring.open(DIRECTIVE, { body, signature }).document);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.parts.report('control_refused', error.code);
    }
  }

  #obey(directive: Directive): void {
    if (directive.session_id !== this.session) return;
    if (directive.type === 'stop') {
      this.#lanes.get(directive.action)?.obey(directive);
      return;
    }
    if (directive.type === 'relay') {
      this.#revocations.addRelayed(directive.revocation, directive.kid);
      // It is stored for good only if its own signature holds.
      this.revoke(directive.revocation);
      return;
    }
    this.#hear(directive.instance);
    // Only at the second mention, by when no envelope under the old bundle is still on its way.
    const post = this.#postFor(directive.policy_digest);
    if (post !== this.#live && this.#namedDigest === directive.policy_digest) this.#promote(post);
    if (post === this.#live && this.#namedDigest === '' && post.bundle.digest === directive.policy_digest)
      this.#remember();
    this.#namedDigest = directive.policy_digest;
    this.#outbox.synced(directive.received, directive.acknowledged);
  }

  #hear(instance: string): void {
    const restarted = this.#runtime.current !== undefined;
    if (!this.#runtime.heard(instance) || !restarted) return;
    const cause = this.#runtime.contested ? 'DUPLICATE_RUNTIME' : 'RUNTIME_CHANGED';
    for (const lane of this.#lanes.values()) lane.stop(cause);
    this.parts.report('runtime_changed', cause);
  }

  async #stage({ body, signature }: Signed): Promise<void> {
    if (this.#staging || body === this.#staged?.bundle.signed.body) return;
    this.#staging = true;
    try {
      const bundle = openBundle({ body, signature }, this.parts.operators(), this.#revocations.keys);
      checkSuccession(this.bundle, bundle);
      this.#staged = bundle.digest === this.bundle.digest ? undefined : await this.#posts.open(bundle);
      this.#beatAt = -Infinity;
    } catch (error) {
      this.parts.report('bundle_refused', messageOf(error));
    } finally {
      this.#staging = false;
    }
  }

  #promote(post: Post): void {
    this.#assume(post);
    this.#remember();
    if (!this.#staging) this.#posts.closeExcept(post).catch(this.parts.fail);
    this.parts.report('bundle_activated', `version ${post.bundle.manifest.version}`);
  }

  #remember(): void {
    this.#attempt(() => this.parts.ledger.database.set('bundle', this.bundle.signed));
  }

  #assume(post: Post): void {
    for (const [kind, lane] of this.#lanes) {
      const route = post.routes.get(kind);
      const same =
        post.enactors.get(kind) === lane.enactor && !route?.action.safe_action === !lane.route.action.safe_action;
      if (route && same) lane.route = route;
      else {
        lane.stop('BUNDLE_CHANGED');
        lane.retired = true;
        this.#lanes.delete(kind);
      }
    }
    [this.#live, this.#staged] = [post, undefined];
    for (const [kind, route] of post.routes) {
      if (!this.#lanes.has(kind))
        this.#lanes.set(kind, new Lane(route, post.enactors.get(kind) as Enactor, this.#desk));
    }
  }

  #beat(): void {
    const { clock, ledger, send } = this.parts;
    const lanes = [...this.#lanes.values()];
    this.#beatAt = clock.elapsed();
    for (const lane of lanes) lane.lookForRivals();
    this.#issueEndings();
    ledger.database.checkIntact();
    ledger.prune(this.bundle.manifest.runtime.max_skew_ms);
    const [live, staged, revocations] = [this.#live, this.#staged, this.#revocations];
    revocations.reviewFloor();
    if (!maySign((staged ?? live).signer, clock.now())) return;
    const standing = { session: this.session, live, staged, lanes, revocations, contested: this.#runtime.contested };
    send({ kind: 'status', ...sealStatus(this.parts, standing) });
  }
}
