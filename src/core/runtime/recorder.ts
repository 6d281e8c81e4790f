import { randomUUID } from 'node:crypto';
import type { Clock } from '../clock.js';
import type { Log } from '../store/log.js';
import type { ClaimRecord, DecisionRecord, EventRecord, LogRecord } from './records.js';

/** Writes the log, and holds back whatever must not leave the runtime before its record is committed. */
export class Recorder {
  /** Tells this run of the runtime from the others in the same log. */
  readonly instance = randomUUID().slice(0, 8);
  #firstEffects: (() => void)[] = [];
  #effects: (() => void)[] = [];
  /** The claims that are not yet recorded, oldest first. */
  readonly #claims = new Map<string, Omit<ClaimRecord, 'type' | 'at'>>();

  constructor(
    readonly log: Log,
    private readonly clock: Clock,
    private readonly observe: (record: LogRecord) => void,
  ) {}

  /** Gives the record's number. */
  record(record: LogRecord): number {
    this.afterCommit(() => this.observe(record));
    return this.log.append(record);
  }

  /**
   * Names a decision and records it in one step. Its id ends in the number of its record, which is how it is found
   * again. `build` is a pure function of that id.
   */
  recordDecision<T extends { record: DecisionRecord }>(build: (decisionId: string) => T): T {
    const built = build(`${this.instance}-${this.log.head.seq}`);
    this.record(built.record);
    return built;
  }

  event(event: EventRecord['event'], detail: string, more?: Pick<EventRecord, 'signed' | 'takeovers'>): void {
    this.recordClaims();
    this.record({ type: 'event', at: this.clock.now(), event, detail, ...more });
  }

  /** Notes a proposal that gets no decision. It takes the place of the last such, so a flood cannot fill the log. */
  noteClaim(proposer: string, actions: string[]): void {
    const key = `${proposer} ${actions}`;
    this.#claims.delete(key);
    this.#claims.set(key, { elapsed_ms: this.clock.elapsed(), proposer, actions });
  }

  /** This comes ahead of each decision and event, since a replay needs them in order. */
  recordClaims(): void {
    for (const claim of this.#claims.values()) this.record({ type: 'claim', at: this.clock.now(), ...claim });
    this.#claims.clear();
  }

  afterCommit(effect: () => void): void {
    this.#effects.push(effect);
  }

  /** As `afterCommit`, but ahead of those effects. It is for authorizations, for which a target is waiting. */
  firstAfterCommit(effect: () => void): void {
    this.#firstEffects.push(effect);
  }

  /** Throws if the log fails, and then no effect happens. */
  commit(): void {
    const effects = this.#firstEffects.concat(this.#effects);
    this.#firstEffects = [];
    this.#effects = [];
    this.log.commit();
    for (const effect of effects) effect();
  }
}
