import { Worker } from 'node:worker_threads';
import type { Validation } from '../../core/boundary/provider.js';
import { libc } from '../../os/libc.js';
import { conclude, fault } from './findings.js';
import { ASSUMPTIONS } from './proof.js';
import type { Job, Outcome } from './thread.js';
import { Watch } from './watch.js';

const ATTEMPTS = 3;
const trimHeap = libc.func('int malloc_trim(size_t)');

/** Keeps the proofs that rest on one keystore current. It holds no timer, and a thread only while it audits. */
export class Monitor {
  private watch?: Watch;
  private outcome?: Outcome;
  private auditing?: Promise<void>;

  constructor(
    readonly job: Omit<Job, 'at' | 'descriptor'>,
    private readonly at?: number,
  ) {}

  /** Answers at once only when the kernel vouches that nothing has changed. */
  validation(key: string): Validation | Promise<Validation> {
    return (this.watch?.snapshot.complete && this.current(key)) || this.refresh(key);
  }

  /** An audit that is under way still answers those who wait for it. */
  close(): void {
    const release = () => setImmediate(() => (this.auditing ? this.close() : this.watch?.close()));
    if (this.auditing) this.auditing.then(release, release);
    else this.watch?.close();
  }

  private current(key: string): Validation | undefined {
    const { outcome, at } = this;
    const now = Date.now();
    const timely = outcome && (at !== undefined || (outcome.from < now && now < outcome.until));
    return timely && !this.watch?.changed() ? outcome.validations.get(key) : undefined;
  }

  private async refresh(key: string): Promise<Validation> {
    if (this.current(key)) await this.watch?.sweep();
    for (let attempt = 0; ; attempt++) {
      const validation = this.current(key);
      if (validation) return validation;
      if (attempt === ATTEMPTS) break;
      this.auditing ??= this.audit().finally(() => {
        this.auditing = undefined;
      });
      await this.auditing;
    }
    const changing = fault('keystore-changing', { file: this.job.keystore }, 'It changed each time that it was read.');
    return { ...conclude([changing], []), writers: [], assumptions: [...ASSUMPTIONS] };
  }

  private async audit(): Promise<void> {
    this.outcome = undefined;
    this.watch?.close();
    const watch = new Watch();
    const workerData: Job = { ...this.job, at: this.at ?? Date.now(), descriptor: watch.descriptor };
    const worker = new Worker(new URL('./thread.js', import.meta.url), {
      workerData,
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: 3 },
    });
    this.watch = watch;
    // The C library would otherwise keep the thread's memory.
    worker.once('exit', () => trimHeap.async(0, () => {}));
    try {
      const outcome = await new Promise<Outcome>((resolve, reject) => {
        worker.once('message', resolve).once('error', reject);
        worker.once('exit', () => reject(new Error(`the audit of ${this.job.keystore} was stopped`)));
      });
      watch.snapshot = outcome.snapshot;
      if (!outcome.snapshot.complete) await watch.sweep();
      this.outcome = outcome;
    } catch (error) {
      watch.close();
      throw error;
    }
  }
}
