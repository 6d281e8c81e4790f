export interface Clock {
  /** Whole milliseconds since 1970. It can be stepped, so it is used only for what is signed or recorded. */
  now(): number;
  /** Milliseconds that only ever go forward, for timeouts. */
  elapsed(): number;
}

export const systemClock: Clock = { now: () => Date.now(), elapsed: () => performance.now() };

/** Allows `perSecond` of something on average, and up to `burst` at once. */
export class TokenBucket {
  #tokens: number;
  #at: number;

  constructor(
    private readonly clock: Clock,
    private readonly perSecond: number,
    private readonly burst = perSecond,
  ) {
    this.#tokens = burst;
    this.#at = clock.elapsed();
  }

  available(): boolean {
    const now = this.clock.elapsed();
    this.#tokens = Math.min(this.burst, this.#tokens + ((now - this.#at) * this.perSecond) / 1000);
    this.#at = now;
    return this.#tokens >= 1;
  }

  take(): boolean {
    if (!this.available()) return false;
    this.#tokens--;
    return true;
  }

  /** Takes tokens for work already done. The debt is at most one second's worth. */
  charge(tokens: number): void {
    this.#tokens = Math.max(-this.perSecond, this.#tokens - tokens);
  }
}

/** A smaller step of the clock, or a shorter pause of the process, is ordinary. */
const STEP_MS = 1000;

/** Notices, between two calls, that the clock was stepped or that the process did not run. */
export class ClockWatch {
  #now: number;
  #elapsed: number;

  constructor(private readonly clock: Clock) {
    this.#now = clock.now();
    this.#elapsed = clock.elapsed();
  }

  anomaly(): { event: 'clock_stepped' | 'process_stalled'; detail: string } | undefined {
    const now = this.clock.now();
    const elapsed = this.clock.elapsed();
    const gap = Math.round(elapsed - this.#elapsed);
    const step = now - this.#now - gap;
    this.#now = now;
    this.#elapsed = elapsed;
    if (Math.abs(step) > STEP_MS) return { event: 'clock_stepped', detail: `the clock was stepped by ${step} ms` };
    return gap > STEP_MS ? { event: 'process_stalled', detail: `the process did not run for ${gap} ms` } : undefined;
  }
}

/** A longer gap between two ticks is a stall. */
const STALL_MS = 250;
/** For this long after a stall, what is read may still have waited through it. */
const DRAIN_MS = 100;

/** What waited in a queue while the process did not run may be as old as the stall, whenever it is read. */
export class Backlog {
  #tickedAt: number | undefined;
  #stall = { began: 0, drainedBy: -Infinity };

  constructor(private readonly clock: Clock) {}

  tick(): void {
    const elapsed = this.clock.elapsed();
    const last = this.#tickedAt ?? elapsed;
    if (elapsed - last > STALL_MS) this.#stall = { began: last, drainedBy: elapsed + DRAIN_MS };
    this.#tickedAt = elapsed;
  }

  /** The earliest time at which something that is read now, and claims `sentAt`, may have been sent. */
  sentAt(sentAt: number | undefined): number | undefined {
    if (this.#tickedAt !== undefined && this.clock.elapsed() - this.#tickedAt > STALL_MS) this.tick();
    const elapsed = this.clock.elapsed();
    if (elapsed > this.#stall.drainedBy) return sentAt;
    return Math.min(sentAt ?? Infinity, this.clock.now() - (elapsed - this.#stall.began));
  }
}
