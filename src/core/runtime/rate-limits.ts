import { type Clock, TokenBucket } from '../clock.js';
import type { Manifest } from '../manifest/schema.js';
import type { Recorder } from './recorder.js';

// A costly proposal counts as several, so that it cannot crowd out another proposer. Each of these counts as one more:
// this many bytes of its record, and this many steps of its conditions.
const BYTES_PER_PROPOSAL = 8192;
const STEPS_PER_PROPOSAL = 32_000;

/** Holds each proposer to its rate, and counts what is dropped, so that a flood costs one record a second. */
export class RateLimits {
  readonly #buckets = new Map<string, TokenBucket>();
  readonly #dropped = new Map<string, { proposer: string; cause: string; count: number }>();

  constructor(
    private readonly recorder: Recorder,
    private readonly clock: Clock,
  ) {}

  configure({ proposers }: Manifest): void {
    this.#buckets.clear();
    for (const [proposer, { max_rate_hz }] of Object.entries(proposers)) {
      const burst = Math.max(1, max_rate_hz / 2);
      this.#buckets.set(proposer, new TokenBucket(this.clock, max_rate_hz, burst));
    }
  }

  /** A proposer that the manifest does not name has no room. */
  hasRoom(proposer: string): boolean {
    return this.#buckets.get(proposer)?.available() ?? false;
  }

  chargeProposal(proposer: string): void {
    this.#buckets.get(proposer)?.charge(1);
  }

  chargeBytes(proposer: string, bytes: number): void {
    if (bytes > BYTES_PER_PROPOSAL) this.#buckets.get(proposer)?.charge(bytes / BYTES_PER_PROPOSAL);
  }

  /** Returns whether these steps took the proposer past its rate. */
  chargeSteps(proposer: string, steps: number): boolean {
    if (steps <= STEPS_PER_PROPOSAL) return false;
    this.#buckets.get(proposer)?.charge(steps / STEPS_PER_PROPOSAL);
    return !this.hasRoom(proposer);
  }

  countDropped(proposer: string, cause: string, count: number): void {
    const key = `${proposer} ${cause}`;
    const tally = this.#dropped.get(key) ?? { proposer, cause, count: 0 };
    tally.count += count;
    this.#dropped.set(key, tally);
  }

  recordDropped(): void {
    for (const tally of this.#dropped.values())
      this.recorder.record({ type: 'dropped', at: this.clock.now(), ...tally });
    this.#dropped.clear();
  }
}
