import { performance } from 'node:perf_hooks';
import { Allowance, systemClock } from '../core/clock.js';

const BURST_MS = 200;
const REST_MS = 4;

/**
 * Holds a worker thread to a share of one core. The thread sleeps, because Node has no other way to stop accepting
 * connections for a while. They wait in the kernel meanwhile.
 */
export class CpuShare {
  readonly #milliseconds: Allowance;
  readonly #neverSignalled = new Int32Array(new SharedArrayBuffer(4));
  #chargedUpTo = activeMs();

  constructor(share: number) {
    this.#milliseconds = new Allowance(systemClock, share * 1000, BURST_MS);
  }

  /** Call it between small pieces of work. */
  restIfOver(): void {
    this.#milliseconds.charge(activeMs() - this.#chargedUpTo);
    if (!this.#milliseconds.available()) Atomics.wait(this.#neverSignalled, 0, 0, REST_MS);
    this.#chargedUpTo = activeMs();
  }
}

function activeMs(): number {
  return performance.eventLoopUtilization().active;
}
