import type { Fault } from '../protocol/reasons.js';
import type { Recorder } from './recorder.js';
import type { Takeover } from './records.js';

const DATABASE_KEY = 'holds';

interface Stored {
  paused: boolean;
  takeovers: [target: string, proposer: string][];
  deviations: [adapter: string, fault: Fault][];
}

/**
 * The part of `Targets` that only a person can release: a pause, takeovers, and receipts that did not match.
 * It is stored, so it outlasts a restart and a new bundle.
 */
export class Latches {
  #paused: boolean;
  /** By adapter id. */
  readonly #deviations: Map<string, Fault>;
  #unsaved = false;

  /** `takeovers` is the map in which `Control` keeps them. The stored ones are put into it. */
  constructor(
    private readonly recorder: Recorder,
    private readonly takeovers: Map<string, string>,
  ) {
    const stored = recorder.log.database.get<Stored>(DATABASE_KEY);
    this.#paused = stored?.paused ?? false;
    this.#deviations = new Map(stored?.deviations);
    for (const [target, proposer] of stored?.takeovers ?? []) takeovers.set(target, proposer);
  }

  get paused(): boolean {
    return this.#paused;
  }

  deviationOf(adapter: string): Fault | undefined {
    return this.#deviations.get(adapter);
  }

  /** Who keeps a target from its proposers, in words for an operator. */
  describe(target: string): string | undefined {
    if (this.#paused) return 'paused, until someone resumes';
    const proposer = this.takeovers.get(target);
    return proposer && `taken over by ${proposer}, until someone resumes`;
  }

  /** Records the start of a run with the latches that it inherits, since retention may have removed their records. */
  recordStart(): void {
    const takeovers = [...this.takeovers].map(([target, proposer]) => ({ target, proposer }));
    const standing = this.#pauseAndTakeovers().map((latch) => `; ${latch} stands`);
    this.recorder.event('started', `instance ${this.recorder.instance}${standing.join('')}`, { takeovers });
  }

  pause(by: string): void {
    if (!this.#paused) this.#changed('paused', `by ${by}`);
    this.#paused = true;
  }

  recordTakeover(target: string, proposer: string): void {
    this.#changed('takeover', `${proposer} has taken over ${target}`, [{ target, proposer }]);
  }

  /** Ends a pause and every takeover, and says what it ended. */
  resume(by: string): string[] {
    const ended = this.#pauseAndTakeovers();
    if (ended.length > 0) this.#changed('resumed', `by ${by}, which ends ${ended.join(' and ')}`);
    this.#paused = false;
    this.takeovers.clear();
    return ended;
  }

  /** Keeps an adapter's first deviation, which makes all its boundaries unhealthy. */
  addDeviation(adapter: string, { reason, detail }: Fault): void {
    if (this.#deviations.has(adapter)) return;
    this.#deviations.set(adapter, { reason, detail: `${detail}. Find out why, and then run \`interlock resume\`` });
    this.#unsaved = true;
  }

  /** Says what it cleared. */
  clearDeviations(): string[] {
    const cleared = [...this.#deviations].map(([adapter, { reason }]) => `the deviation of ${adapter} (${reason})`);
    for (const what of cleared) this.#changed('cleared', what);
    this.#deviations.clear();
    return cleared;
  }

  /** Stores any change. This is a step of its own, so that the stops that go with a change do not wait for the disk. */
  save(): void {
    if (!this.#unsaved) return;
    const stored: Stored = { paused: this.#paused, takeovers: [...this.takeovers], deviations: [...this.#deviations] };
    this.recorder.log.database.set(DATABASE_KEY, stored);
    this.#unsaved = false;
  }

  #pauseAndTakeovers(): string[] {
    const takeovers = [...this.takeovers].map(([target, proposer]) => `${proposer}'s takeover of ${target}`);
    return this.#paused ? ['the pause', ...takeovers] : takeovers;
  }

  #changed(event: 'paused' | 'takeover' | 'resumed' | 'cleared', detail: string, takeovers?: Takeover[]): void {
    this.recorder.event(event, detail, { takeovers });
    this.#unsaved = true;
  }
}
