import { TokenBucket } from '../clock.js';
import type { Manifest } from '../manifest/schema.js';
import { stepsTaken } from '../policy/meter.js';
import type { Journal } from './journal.js';

/** A proposal counts as one more for each this many bytes of its record, so that large ones cannot crowd out another proposer. */
const BYTES_PER_PROPOSAL = 8192;
/** Likewise for the steps that its conditions take. */
const STEPS_PER_PROPOSAL = 32_000;

/** Holds each proposer to its rate. What is dropped costs one record a second, not one each. */
export class Admission {
  #allowances = new Map<string, TokenBucket>();
  readonly #dropped = new Map<string, { proposer: string; cause: string; count: number }>();

  constructor(private readonly journal: Journal) {}

  configure({ proposers }: Manifest): void {
    const allowance = (rate: number) => new TokenBucket(this.journal.clock, rate, Math.max(1, rate / 2));
    this.#allowances = new Map(Object.entries(proposers).map(([id, { max_rate_hz }]) => [id, allowance(max_rate_hz)]));
  }

  hasRoom(proposer: string): boolean {
    return this.#allowances.get(proposer)?.available() ?? false;
  }

  admit(proposer: string): boolean {
    if (this.#allowances.get(proposer)?.take()) return true;
    this.drop(proposer, 'rate_limited', 1);
    return false;
  }

  charge(proposer: string, bytes: number): void {
    if (bytes > BYTES_PER_PROPOSAL) this.#allowances.get(proposer)?.charge(bytes / BYTES_PER_PROPOSAL);
  }

  /** Runs a decision, and charges the proposer for costly conditions. Returns whether they took it past its rate. */
  metered(proposer: string, decide: () => void): boolean {
    const before = stepsTaken();
    decide();
    const cost = (stepsTaken() - before) / STEPS_PER_PROPOSAL;
    if (cost > 1) this.#allowances.get(proposer)?.charge(cost);
    return cost > 1 && !this.hasRoom(proposer);
  }

  drop(proposer: string, cause: string, count: number): void {
    const key = `${proposer} ${cause}`;
    const tally = this.#dropped.get(key) ?? { proposer, cause, count: 0 };
    tally.count += count;
    this.#dropped.set(key, tally);
  }

  flush(): void {
    for (const tally of this.#dropped.values()) {
      this.journal.record({ type: 'dropped', at: this.journal.clock.now(), ...tally });
    }
    this.#dropped.clear();
  }
}
