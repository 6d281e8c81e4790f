// What the command thread tells the status thread, and how that ages.
import type { TrustedKey } from '../../core/protocol/keyring.js';
import { boundaryFault } from '../../core/protocol/reasons.js';
import type { BoundaryReport } from '../../core/runtime/boundary-health.js';
import type { CounterIncrement } from '../counts.js';

const STALE_MS = 1000;

/** The answer to `GET /v1/boundaries`. */
export interface RuntimeStatus {
  /** The runtime's clock. */
  now: number;
  policy_version?: number;
  policy_digest?: string;
  bundle_refused: string | null;
  boundaries: BoundaryReport[];
}

export interface Snapshot {
  /** From `process.hrtime`, which all threads share and nobody can step. */
  takenAt: bigint;
  /** Its boundaries lack their validations. */
  status: Omit<RuntimeStatus, 'now'>;
  /** By boundary. A validation can be large, so only those that changed since the last snapshot are here. */
  validations: Map<string, BoundaryReport['validation']>;
  operators: TrustedKey[];
  counts: CounterIncrement[];
}

/** The latest snapshot, on the status thread. */
export class LatestSnapshot {
  readonly #validations: Snapshot['validations'];

  constructor(private snapshot: Snapshot) {
    this.#validations = snapshot.validations;
  }

  update(snapshot: Snapshot): void {
    this.snapshot = snapshot;
    for (const [id, validation] of snapshot.validations) this.#validations.set(id, validation);
  }

  get operators(): TrustedKey[] {
    return this.snapshot.operators;
  }

  /** Once the snapshot is old, no boundary is healthy: the runtime is deciding nothing. */
  status(): RuntimeStatus {
    const { takenAt, status } = this.snapshot;
    const ageMs = Number((process.hrtime.bigint() - takenAt) / 1_000_000n);
    const fault = boundaryFault('attestation_stale', `the runtime's command thread has not run for ${ageMs} ms`);
    const stale = ageMs > STALE_MS && ({ state: 'unhealthy', healthy: false, ...fault } as const);
    const boundaries = status.boundaries.map((boundary) => ({
      ...boundary,
      ...stale,
      validation: this.#validations.get(boundary.id),
    }));
    return { now: Date.now(), ...status, boundaries };
  }
}
