import { isDeepStrictEqual } from 'node:util';
import type { State } from '../manifest/schema.js';
import type { Schema } from './extensions.js';
import type { Observation, Reading } from './readings.js';

const MAX_PUBLISHERS = 16;
/** A transport stops counting a dead publisher within this long, whatever its settings. */
export const DISCOVERY_LEASE_MS = 20_000;
/** A publisher that is gone this soon after its last message shut down. One that died takes a lease to be missed. */
const SHUTDOWN_NOTICED_MS = 3000;
/** How long after a start the publishers that were already there may still be turning up. */
const DISCOVERY_MS = 5000;

/** Where a value of a state came from. */
export interface Origin {
  /** The same for as long as the publisher lives. */
  publisher: string;
  /** The sensor that measured it, which outlives its publisher. Without one, publishers are told apart by value. */
  sensor?: string;
  /** The value without its stamp, if it has one. */
  content?: unknown;
  /** How old it was when it was sent. */
  ageMs?: number;
  /** Why its age cannot be known, as words that follow the state's name. */
  problem?: string;
}

interface Publisher extends Pick<Origin, 'sensor' | 'content' | 'problem'> {
  observation: Observation;
  measuredAt: number;
  firstHeardAt: number;
  lastHeardAt: number;
  /** The last time at which it was surely alive. Only a publisher that came after that can replace it. */
  aliveAt: number;
  /** A transport tells how many publishers are left, not which. So each is `unsure` until it is heard again. */
  presence: 'here' | 'unsure' | 'shut_down' | 'lost';
  /** It has taken the place of an earlier one, which it can do once. */
  hasReplaced: boolean;
  /** It was the only one at its last message, so the next to come is taken for its restart, whatever that says. */
  alone: boolean;
}

/**
 * The newest value of one state from each of its publishers. A publisher that has been heard matters until another
 * takes its place, or until it shuts down in agreement with one that stays. Times are on any one steady clock.
 */
export class Publishers {
  readonly #all = new Map<string, Publisher>();
  /** How many the transport counts. */
  #alive: number | undefined;
  /** Why there is a publisher that cannot be heard. */
  #mismatch: string | undefined;
  #unreadable = { until: -Infinity, problem: '' };
  /** The publishers' parts as one value, until one of them changes. */
  #joined: Observation | undefined;
  #firstCountAt: number | undefined;
  /** Until then, a publisher that is counted and has not been heard is waited for. */
  #awaitCountedUntil = -Infinity;

  /** `earlierCount` is what `distinct` gave before a restart. So many must be heard before the state is fresh. */
  constructor(
    public state: State,
    private readonly join?: Schema['join'],
    private earlierCount = 0,
  ) {}

  observe(value: unknown, now: number, { publisher: id, sensor, content, ageMs = 0, problem }: Origin): void {
    const known = this.#all.get(id);
    if (!known && this.#all.size >= MAX_PUBLISHERS) {
      this.unreadable(now, `has over ${MAX_PUBLISHERS} publishers`);
      return;
    }
    this.#joined = undefined;
    this.#all.set(id, {
      observation: { value },
      sensor,
      content: content ?? value,
      problem,
      measuredAt: now - ageMs,
      firstHeardAt: known?.firstHeardAt ?? now,
      lastHeardAt: now,
      aliveAt: now,
      presence: 'here',
      hasReplaced: known?.hasReplaced ?? false,
      alone: this.#all.size === (known ? 1 : 0) && this.earlierCount <= 1,
    });
  }

  /** Takes the number of publishers that are alive now. `mismatch` says why there is another that cannot be heard. */
  count(alive: number, now: number, mismatch?: string): void {
    this.#firstCountAt ??= now;
    const starting = now - this.#firstCountAt < DISCOVERY_MS;
    if (starting && alive > (this.#alive ?? 0)) this.#awaitCountedUntil = now + this.state.max_age_ms;
    this.#alive = alive;
    this.#mismatch = mismatch;
    if (alive < this.#withPresence('here').length) this.#markAllUnsure();
    const leaseMs = Math.min(this.state.on_change ? this.state.max_age_ms : Infinity, DISCOVERY_LEASE_MS);
    const counted = this.#withPresence('here');
    for (const publisher of counted) publisher.aliveAt = Math.max(publisher.aliveAt, now - leaseMs);
    this.#dropReplaced(now);
  }

  /** A message came and was not read. It may have said anything, from any publisher. */
  unreadable(now: number, problem: string): void {
    this.skipped();
    if (!this.state.on_change) this.#unreadable = { until: now + this.state.max_age_ms, problem };
  }

  /** A message was dropped for its rate. The last one goes stale by itself, unless only changes are published. */
  skipped(): void {
    if (this.state.on_change) this.#markAllUnsure();
  }

  /** How many publishers differ, as a pressed e-stop does from a released one. */
  distinct(): number {
    const all = [...this.#all.values()];
    const firsts = all.filter((one, index) => !all.slice(0, index).some((other) => this.#alike(one, other)));
    return Math.max(firsts.length, this.earlierCount);
  }

  /** Whether the state is stale because one publisher is missing, while another still publishes. */
  lacksOne(now: number): boolean {
    const silent = this.#silent(now).length;
    return silent < this.#all.size && (silent > 0 || this.#all.size < this.earlierCount);
  }

  /** For `interlock resume --forget`: stops waiting for those that are silent. Gives whether there were any. */
  forgetSilent(now: number): boolean {
    const silent = this.#silent(now);
    const waiting = silent.length > 0 || this.#all.size < this.earlierCount;
    for (const publisher of silent) this.#remove(publisher);
    this.earlierCount = 0;
    return waiting;
  }

  read(now: number): Reading | undefined {
    if (this.#all.size > 1) this.#dropReplaced(now);
    const all = [...this.#all.values()];
    const [observation, ...others] = this.#observations(all);
    if (!observation) return undefined;
    const ageMs = Math.round(Math.max(...all.map((publisher) => this.#ageOf(publisher, now))));
    return { observation, others: others.length > 0 ? others : undefined, ageMs, problem: this.#problem(all, now) };
  }

  #observations(all: Publisher[]): Observation[] {
    const observations = all.map(({ observation }) => observation);
    if (all.length < 2) return observations;
    if (this.join) {
      if (this.#joined) return [this.#joined];
      const newestFirst = all.toSorted((one, other) => other.measuredAt - one.measuredAt);
      this.#joined = { value: this.join(newestFirst.map(({ observation }) => observation.value)) };
      return [this.#joined];
    }
    const firstLike = ({ value }: Observation): Observation | undefined =>
      observations.find((other) => isDeepStrictEqual(other.value, value));
    return observations.filter((observation) => firstLike(observation) === observation);
  }

  #problem(all: Publisher[], now: number): string | undefined {
    if (this.#mismatch) return this.#mismatch;
    if (now < this.#unreadable.until) return this.#unreadable.problem;
    if (all.some(({ presence }) => presence !== 'here')) return 'has lost a publisher';
    const counted = this.state.on_change || now < this.#awaitCountedUntil ? (this.#alive ?? 0) : 0;
    const expected = Math.max(this.state.publishers ?? 1, this.earlierCount, counted);
    if (all.length < expected) return `has been heard from ${all.length} of its ${expected} publishers`;
    return all.find(({ problem }) => problem)?.problem;
  }

  #ageOf({ measuredAt }: Publisher, now: number): number {
    return this.state.on_change ? 0 : now - measuredAt;
  }

  #withPresence(presence: Publisher['presence']): Publisher[] {
    return [...this.#all.values()].filter((publisher) => publisher.presence === presence);
  }

  #silent(now: number): Publisher[] {
    return [...this.#all.values()].filter((publisher) =>
      this.state.on_change
        ? publisher.presence !== 'here'
        : isGone(publisher) || now - publisher.lastHeardAt > this.state.max_age_ms,
    );
  }

  /** Whether one can stand for the other: they are the same sensor or, without a sensor, they say the same. */
  #alike(one: Publisher, other: Publisher): boolean {
    if (one.sensor || (this.join && one.sensor !== undefined)) return one.sensor === other.sensor;
    return isDeepStrictEqual(one.content, other.content);
  }

  #markAllUnsure(): void {
    for (const publisher of this.#withPresence('here')) publisher.presence = 'unsure';
  }

  /** Drops each publisher whose place another has taken. */
  #dropReplaced(now: number): void {
    this.#markGone(now);
    const publishing = this.#withPresence('here').filter(
      ({ lastHeardAt }) => this.state.on_change || now - lastHeardAt <= this.state.max_age_ms,
    );
    for (const newcomer of publishing.filter(({ hasReplaced }) => !hasReplaced)) {
      const earlier = [...this.#all.values()].filter(
        (publisher) => !publishing.includes(publisher) && publisher.aliveAt < newcomer.firstHeardAt,
      );
      const replaced =
        earlier.find((publisher) => this.#alike(publisher, newcomer)) ??
        earlier.find((publisher) => publisher.alone && isGone(publisher));
      if (!replaced) continue;
      newcomer.hasReplaced = true;
      this.#remove(replaced);
    }
    for (const publisher of this.#withPresence('shut_down')) {
      if (publishing.some((other) => this.#alike(other, publisher))) this.#remove(publisher);
    }
    if (publishing.length >= this.earlierCount) this.earlierCount = 0;
  }

  /** Once as many have been heard again as the transport counts, the rest have gone. */
  #markGone(now: number): void {
    if (this.#withPresence('here').length < (this.#alive ?? Infinity)) return;
    for (const publisher of this.#withPresence('unsure')) {
      const orderly = !this.state.on_change && now - publisher.lastHeardAt < SHUTDOWN_NOTICED_MS;
      publisher.presence = orderly ? 'shut_down' : 'lost';
    }
  }

  #remove(publisher: Publisher): void {
    for (const [id, each] of this.#all) if (each === publisher) this.#all.delete(id);
    this.#joined = undefined;
  }
}

const isGone = ({ presence }: Publisher): boolean => presence === 'shut_down' || presence === 'lost';
