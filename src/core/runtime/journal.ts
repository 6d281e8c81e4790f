import type { Clock } from '../clock.js';
import type { Log } from '../store/log.js';
import type { ClaimRecord, EventRecord, LogRecord, Takeover } from './records.js';

/** The log, and the rule that nothing leaves the runtime before its record is committed. */
export class Journal {
  #urgent: (() => void)[] = [];
  #waiting: (() => void)[] = [];
  /** Those that are not yet recorded, oldest first. */
  readonly #claims = new Map<string, Omit<ClaimRecord, 'type' | 'at'>>();

  constructor(
    readonly log: Log,
    readonly clock: Clock,
    private readonly observe: (record: LogRecord) => void,
  ) {}

  /** Gives the record's number. */
  record(record: LogRecord): number {
    this.afterCommit(() => this.observe(record));
    return this.log.append(record);
  }

  event(event: EventRecord['event'], detail: string, signed?: EventRecord['signed'], takeovers?: Takeover[]): void {
    this.recordClaims();
    this.record({ type: 'event', at: this.clock.now(), event, detail, signed, takeovers });
  }

  /** Notes a proposal that gets no decision. It takes the place of the last such, so a flood cannot fill the log. */
  noteClaim(proposer: string, actions: string[]): void {
    const key = `${proposer} ${actions}`;
    this.#claims.delete(key);
    this.#claims.set(key, { elapsed_ms: this.clock.elapsed(), proposer, actions });
  }

  /** Called ahead of each decision and event, since a replay needs them in order. */
  recordClaims(): void {
    for (const claim of this.#claims.values()) this.record({ type: 'claim', at: this.clock.now(), ...claim });
    this.#claims.clear();
  }

  afterCommit(effect: () => void): void {
    this.#waiting.push(effect);
  }

  /** As `afterCommit`, but ahead of those effects: the target is waiting. */
  urgently(effect: () => void): void {
    this.#urgent.push(effect);
  }

  /** Throws if the log fails, and then no effect happens. */
  commit(): void {
    const [urgent, waiting] = [this.#urgent, this.#waiting];
    [this.#urgent, this.#waiting] = [[], []];
    this.log.commit();
    for (const effect of urgent) effect();
    for (const effect of waiting) effect();
  }
}
