import type { Clock } from '../clock.js';

/** A floor that is this close ahead is waited out, so that a small step of the clock revives nothing. */
const MAX_AHEAD_MS = 5000;

interface Stored {
  at: number;
  /** The ids of the revocations that `at` takes into account. */
  counted: string[];
}

export interface FloorStore {
  get<T>(key: string): T | undefined;
  set(key: string, value: unknown): void;
}

/**
 * The time, on this node's clock, up to which `revoke --all` has voided everything. It is never left in the future:
 * nothing has been issued there yet, and a floor from a clock that was ahead would disable the robot until then.
 */
export class Floor {
  at: number;
  readonly #counted: Set<string>;
  #unsaved = false;

  /** With `reach: 'arrival'`, a floor voids all that came before it arrived, even if its signer's clock was behind. */
  constructor(
    private readonly clock: Clock,
    private readonly store?: FloorStore,
    private readonly reach: 'date' | 'arrival' = 'date',
  ) {
    const stored = store?.get<Stored>('floor');
    this.at = stored?.at ?? 0;
    this.#counted = new Set(stored?.counted);
  }

  /** Counts each revocation once, so that a restart does not raise the floor again. */
  raise(id: string, date: number, justArrived: boolean): void {
    if (this.#counted.has(id)) return;
    const now = this.clock.now();
    const untilNow = now < date || (justArrived && this.reach === 'arrival');
    this.at = Math.max(this.at, untilNow ? now : date);
    this.#counted.add(id);
    this.#unsaved = true;
  }

  /** Follows a clock that was set back, and stores any change. `raise` does not, since a stop is waiting for it. */
  review(): void {
    const now = this.clock.now();
    if (this.at > now + MAX_AHEAD_MS) {
      this.at = now;
      this.#unsaved = true;
    }
    if (!this.#unsaved) return;
    this.store?.set('floor', { at: this.at, counted: [...this.#counted] } satisfies Stored);
    this.#unsaved = false;
  }
}
