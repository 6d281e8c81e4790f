import type { BoundaryMonitor } from '../boundary/monitor.js';

/** Holds decisions back until an attestation that began after their proposals arrived has finished. */
export class PerEnactment {
  /** For each attestation under way, the decisions that came too late for it. */
  readonly #late = new Map<BoundaryMonitor, (() => void)[]>();

  /** `turn` runs and commits the decisions that a slow provider held up. */
  constructor(private readonly turn: (work: () => void) => void) {}

  /** Returns whether it has decided already, in which case that attestation also serves the rest of the batch. */
  after(monitor: BoundaryMonitor, decide: () => void): boolean {
    const late = this.#late.get(monitor);
    late?.push(decide);
    return !late && this.#attest(monitor, [decide]);
  }

  #attest(monitor: BoundaryMonitor, decisions: (() => void)[]): boolean {
    const pending = monitor.attest();
    const decideAll = () => {
      const late = this.#late.get(monitor) ?? [];
      this.#late.delete(monitor);
      for (const decide of decisions) decide();
      if (late.length > 0) this.#attest(monitor, late);
    };
    if (!pending) decideAll();
    else {
      this.#late.set(monitor, []);
      pending.then(() => this.turn(decideAll));
    }
    return !pending;
  }
}
