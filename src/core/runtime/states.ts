import { isDeepStrictEqual } from 'node:util';
import type { Clock } from '../clock.js';
import type { Policy } from '../policy/compile.js';
import { Publishers } from '../policy/publishers.js';
import { convertedFields, type Observation, type Readings } from '../policy/readings.js';
import { toLossless } from '../protocol/lossless.js';
import type { Recorder } from './recorder.js';
import type { CitedState } from './records.js';

/**
 * The latest values of each state in the active policy, and their records in the log.
 * Times are on the steady clock.
 */
export class States {
  #policy: Policy | undefined;
  #publishers = new Map<string, Publishers>();
  /** The number of the record of each value that a decision has cited. */
  #recorded = new WeakMap<Observation, number>();
  /**
   * By topic, how many publishers gave different values, where several did. After a restart that many must be heard
   * again, so that a released e-stop cannot hide a pressed one.
   */
  #stored: Record<string, number>;

  constructor(
    private readonly recorder: Recorder,
    private readonly clock: Clock,
  ) {
    this.#stored = recorder.log.database.get<Record<string, number>>('publishers') ?? {};
  }

  of(name: string): Publishers | undefined {
    return this.#publishers.get(name);
  }

  read(names: readonly string[]): Readings {
    const now = this.clock.elapsed();
    const readings: Readings = {};
    for (const name of names) readings[name] = this.of(name)?.read(now);
    return readings;
  }

  /** Says which of these states waits for a publisher, in words for an operator. */
  describe(names: readonly string[]): string | undefined {
    const name = names.find((each) => this.of(each)?.lacksOne(this.clock.elapsed()));
    return name && `state.${name} has lost a publisher, until it is back or \`interlock resume --forget ${name}\``;
  }

  /** On an operator's word, stops waiting for the silent publishers of these states. Says what it cleared. */
  forgetSilentPublishers(names: readonly string[]): string[] {
    const cleared: string[] = [];
    for (const name of names) {
      const wasWaiting = this.of(name)?.forgetSilent(this.clock.elapsed());
      if (wasWaiting) cleared.push(`the lost publishers of state.${name}`);
    }
    for (const what of cleared) this.recorder.event('cleared', what);
    return cleared;
  }

  /** Stores any change in how many publishers differ. */
  save(): void {
    const counts = [...this.#publishers.values()].map((each) => [each.state.topic, each.distinct()] as const);
    const several = Object.fromEntries(counts.filter(([, count]) => count > 1));
    if (isDeepStrictEqual(several, this.#stored)) return;
    this.recorder.log.database.set('publishers', several);
    this.#stored = several;
  }

  /** Puts the readings in the log, each value once, and gives a decision's references to them. */
  cite(readings: Readings, at: number): Record<string, CitedState> {
    const cited: Record<string, CitedState> = {};
    for (const name in readings) {
      const reading = readings[name];
      if (!reading) continue;
      const seq = this.#record(name, reading.observation, at);
      const others = reading.others?.map((observation) => this.#record(name, observation, at));
      cited[name] = { seq, age_ms: reading.ageMs, others, problem: reading.problem };
    }
    return cited;
  }

  /** Retention cuts at checkpoints, so no reference may reach back across one. */
  checkpointed(): void {
    this.#recorded = new WeakMap();
  }

  /** Takes a new policy, and keeps the values that still mean the same under it. */
  configure(policy: Policy): void {
    const next = new Map<string, Publishers>();
    for (const [name, state] of Object.entries(policy.manifest.state)) {
      const unchanged = this.#policy && meaningOf(this.#policy, name) === meaningOf(policy, name);
      const kept = unchanged ? this.of(name) : undefined;
      const earlierCount = Object.hasOwn(this.#stored, state.topic) ? this.#stored[state.topic] : 0;
      const publishers = kept ?? new Publishers(state, policy.state.get(name)?.definition.join, earlierCount);
      publishers.state = state;
      next.set(name, publishers);
    }
    this.#policy = policy;
    this.#publishers = next;
  }

  #record(name: string, observation: Observation, at: number): number {
    const seq =
      this.#recorded.get(observation) ??
      this.recorder.record({ type: 'state', at, name, value: toLossless(observation.value) });
    this.#recorded.set(observation, seq);
    return seq;
  }
}

function meaningOf(policy: Policy, name: string): string {
  const { topic, schema, on_change } = policy.manifest.state[name] ?? {};
  return JSON.stringify([topic, schema, on_change, convertedFields(policy, name)]);
}
