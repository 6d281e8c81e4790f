import { Control } from '../policy/control.js';
import type { Fault } from '../protocol/reasons.js';
import type { Journal } from './journal.js';
import type { Takeover } from './records.js';

interface Stored {
  paused: boolean;
  takeovers: [target: string, proposer: string][];
  deviations: [adapter: string, fault: Fault][];
}

/** What keeps a target stopped until a person says otherwise. It outlasts a restart and a new bundle. */
export class Holds {
  paused = false;
  readonly control = new Control((target, proposer) =>
    this.#note('takeover', `${proposer} has taken over ${target}`, [{ target, proposer }]),
  );
  readonly #deviations = new Map<string, Fault>();
  #unsaved = false;

  constructor(private readonly journal: Journal) {
    const stored = journal.log.database.get<Stored>('holds');
    this.paused = stored?.paused ?? false;
    for (const [target, proposer] of stored?.takeovers ?? []) this.control.takeovers.set(target, proposer);
    for (const [adapter, fault] of stored?.deviations ?? []) this.#deviations.set(adapter, fault);
  }

  /** Records the start of a run with the holds that it inherits, since retention may have removed their own records. */
  started(instance: string): void {
    const takeovers = [...this.control.takeovers].map(([target, proposer]) => ({ target, proposer }));
    const standing = this.#standing().map((hold) => `; ${hold} stands`);
    this.journal.event('started', `instance ${instance}${standing.join('')}`, undefined, takeovers);
  }

  pause(by: string): void {
    if (!this.paused) this.#note('paused', `by ${by}`);
    this.paused = true;
  }

  /** Ends a pause and every takeover, and says what it ended. */
  resume(by: string): string[] {
    const ended = this.#standing();
    if (ended.length > 0) this.#note('resumed', `by ${by}, which ends ${ended.join(' and ')}`);
    this.paused = false;
    this.control.takeovers.clear();
    return ended;
  }

  deviated(adapter: string, { reason, detail }: Fault): void {
    if (this.#deviations.has(adapter)) return;
    this.#deviations.set(adapter, { reason, detail: `${detail}. Find out why, and then run \`interlock resume\`` });
    this.#unsaved = true;
  }

  deviationOf(adapter: string): Fault | undefined {
    return this.#deviations.get(adapter);
  }

  /** Says what it cleared. */
  clearDeviations(): string[] {
    const cleared = [...this.#deviations].map(([adapter, { reason }]) => `the deviation of ${adapter} (${reason})`);
    for (const what of cleared) this.#note('cleared', what);
    this.#deviations.clear();
    return cleared;
  }

  /** Who keeps a target from its proposers, in words for an operator. */
  describe(target: string): string | undefined {
    if (this.paused) return 'paused, until someone resumes';
    const proposer = this.control.takeovers.get(target);
    return proposer && `taken over by ${proposer}, until someone resumes`;
  }

  /** Called once the stops of a turn have left, so that they do not wait for the disk. */
  save(): void {
    if (!this.#unsaved) return;
    const { paused, control } = this;
    const stored: Stored = { paused, takeovers: [...control.takeovers], deviations: [...this.#deviations] };
    this.journal.log.database.set('holds', stored);
    this.#unsaved = false;
  }

  #standing(): string[] {
    const takeovers = [...this.control.takeovers].map(([target, proposer]) => `${proposer}'s takeover of ${target}`);
    return this.paused ? ['the pause', ...takeovers] : takeovers;
  }

  #note(event: 'paused' | 'takeover' | 'resumed' | 'cleared', detail: string, takeovers?: Takeover[]): void {
    this.journal.event(event, detail, undefined, takeovers);
    this.#unsaved = true;
  }
}
