import { readFileSync } from 'node:fs';
import { systemClock, TokenBucket } from '../../core/clock.js';
import { attempt } from '../../core/errors.js';

const BURST_MS = 200;
const MEASURE_MS = 20;
const SLEEP_MS = 4;
const MS_PER_TICK = 10;

/**
 * Holds a worker thread to a share of one core. The thread sleeps, because Node has no other way to stop accepting
 * connections for a while. They wait in the kernel meanwhile.
 */
export class CpuShare {
  readonly #milliseconds: TokenBucket;
  readonly #neverSignalled = new Int32Array(new SharedArrayBuffer(4));
  #usedMs = threadCpuMs();
  #measuredAt = systemClock.elapsed();

  constructor(share: number) {
    this.#milliseconds = new TokenBucket(systemClock, share * 1000, BURST_MS);
  }

  /** Call it between small pieces of work. */
  sleepIfOver(): void {
    if (!this.#milliseconds.available()) Atomics.wait(this.#neverSignalled, 0, 0, SLEEP_MS);
    if (systemClock.elapsed() - this.#measuredAt < MEASURE_MS) return;
    // It fails while the process is out of file descriptors, and the next reading makes up for that.
    const usedMs = attempt(threadCpuMs) ?? this.#usedMs;
    this.#milliseconds.charge(usedMs - this.#usedMs);
    this.#usedMs = usedMs;
    this.#measuredAt = systemClock.elapsed();
  }
}

/** The fields utime and stime of proc(5). Elapsed time would also count the waits for a busy core. */
function threadCpuMs(): number {
  const stat = readFileSync('/proc/thread-self/stat', 'latin1');
  // The thread's name may hold spaces, so fields are counted from its end.
  const [utime, stime] = stat.slice(stat.lastIndexOf(') ')).split(' ').slice(12);
  return (Number(utime) + Number(stime)) * MS_PER_TICK;
}
