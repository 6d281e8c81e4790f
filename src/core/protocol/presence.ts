import type { Clock } from '../clock.js';
import { RecentSet } from '../recent-set.js';
import { HEARTBEAT_MS, SILENCE_MS } from './control.js';

const REMEMBERED = 16;

/** Follows the other end of a link by its heartbeats, and tells a restart from two processes taking turns. */
export class Presence {
  current: string | undefined;
  readonly #earlier = new RecentSet<string>(REMEMBERED);
  #heardAt = -Infinity;
  #contestedAt = -Infinity;
  /** When the process before the current one was last heard. */
  #formerHeardAt = -Infinity;

  constructor(private readonly clock: Clock) {}

  /** Returns whether another process is speaking than before. */
  heard(id: string): boolean {
    const lastHeardAt = this.#heardAt;
    this.#heardAt = this.clock.elapsed();
    if (id === this.current) return false;
    this.#formerHeardAt = lastHeardAt;
    if (this.#earlier.has(id)) this.#contestedAt = this.#heardAt;
    if (this.current !== undefined) this.#earlier.add(this.current);
    this.current = id;
    return true;
  }

  /** Whether this process is the only one at the other end. Any other must have missed two heartbeats. */
  isAlone(id = this.current): boolean {
    const isNew = id !== undefined && id !== this.current;
    if (this.contested || (isNew && this.#earlier.has(id))) return false;
    const otherHeardAt = isNew ? this.#heardAt : this.#formerHeardAt;
    return this.clock.elapsed() - otherHeardAt >= 2 * HEARTBEAT_MS;
  }

  get silent(): boolean {
    return this.clock.elapsed() - this.#heardAt > SILENCE_MS;
  }

  /** A process that had been replaced has lately spoken again. */
  get contested(): boolean {
    return this.clock.elapsed() - this.#contestedAt < SILENCE_MS;
  }
}
