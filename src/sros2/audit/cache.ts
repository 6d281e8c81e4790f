import { setImmediate } from 'node:timers/promises';
import type { Validation } from '../../core/boundary/provider.js';
import { startThread } from '../../core/thread.js';
import { ASSUMPTIONS, conclude, fault } from './findings.js';
import { hasChanged } from './snapshot.js';
import type { AuditJob, AuditResult } from './thread.js';

const MAX_AUDITS = 3;
/** How many paths are compared in one turn of the event loop, in one or two milliseconds. An enclave has five. */
const PATHS_PER_TURN = 500;

/**
 * Keeps the proofs that rest on one keystore. Before each answer it compares every file that the audit read with its
 * state at that time, and audits again if one differs or a date has passed. It holds a thread only while it audits.
 */
export class ProofCache {
  #result: AuditResult | undefined;
  #auditing: Promise<void> | undefined;
  #runningSweep: Promise<unknown> | undefined;
  #nextSweep: Promise<AuditResult | undefined> | undefined;

  /** `at` judges at one fixed time. */
  constructor(
    readonly job: Omit<AuditJob, 'at'>,
    private readonly at?: number,
  ) {}

  /** Answers at once if the keystore has not changed, and is small enough to compare in one turn. */
  validation(key: string): Validation | Promise<Validation> {
    const result = this.#result;
    // All the boundaries may ask in the same turn. Where that would take long, they wait and share one sweep.
    const isSmall = result && result.snapshot.length * this.job.proofs.size <= PATHS_PER_TURN;
    if (!isSmall || hasChanged(result.snapshot)) return this.#refresh(key);
    return this.#inDate(result, key) ?? this.#refresh(key);
  }

  async #refresh(key: string): Promise<Validation> {
    let validation = this.#inDate(await this.#sweep(), key);
    for (let audits = 0; !validation && audits < MAX_AUDITS; audits++) {
      this.#auditing ??= this.#audit().finally(() => {
        this.#auditing = undefined;
      });
      await this.#auditing;
      validation = this.#inDate(await this.#sweep(), key);
    }
    if (validation) return validation;
    const changing = fault('keystore-changing', { file: this.job.keystore }, 'It changed each time that it was read.');
    return { ...conclude([changing], []), writers: [], assumptions: [...ASSUMPTIONS] };
  }

  #inDate(result: AuditResult | undefined, key: string): Validation | undefined {
    if (!result) return undefined;
    const now = Date.now();
    const holds = this.at !== undefined || (result.from < now && now < result.until);
    return holds ? result.validations.get(key) : undefined;
  }

  /**
   * The last result, if none of its files has changed. Callers share the next sweep and never a running one, which may
   * have passed a file that changed just before they asked.
   */
  #sweep(): Promise<AuditResult | undefined> {
    this.#nextSweep ??= Promise.resolve(this.#runningSweep).then(() => {
      this.#runningSweep = this.#nextSweep;
      this.#nextSweep = undefined;
      return unlessChanged(this.#result);
    });
    return this.#nextSweep;
  }

  async #audit(): Promise<void> {
    this.#result = undefined;
    const job: AuditJob = { ...this.job, at: this.at ?? Date.now() };
    const thread = startThread(new URL('./thread.js', import.meta.url), job);
    this.#result = await new Promise<AuditResult>((resolve, reject) => {
      thread.once('message', resolve);
      thread.once('error', reject);
      thread.once('exit', () => reject(new Error(`the audit of ${job.keystore} was stopped`)));
    });
  }
}

async function unlessChanged(result: AuditResult | undefined): Promise<AuditResult | undefined> {
  const snapshot = result?.snapshot ?? [];
  for (let start = 0; start < snapshot.length; start += PATHS_PER_TURN) {
    if (start > 0) await setImmediate();
    if (hasChanged(snapshot.slice(start, start + PATHS_PER_TURN))) return undefined;
  }
  return result;
}
