import type { Clock } from '../clock.js';
import { messageOf } from '../errors.js';
import type { Boundary, Manifest } from '../manifest/schema.js';
import { boundaryFault, type Fault } from '../protocol/reasons.js';
import { merge, shortfall } from './judge.js';
import { type BoundaryProof, proofsOf } from './proofs.js';
import type { Provider, Validation } from './provider.js';

const PATIENCE_MS = 30_000;
/** Time enough for a stop, and its repeats, to arrive before credentials expire. The hosts' skew is added. */
export const EXPIRY_LEAD_MS = 3000;
const SILENT = boundaryFault('provider_unavailable', 'the provider does not answer');

/** Keeps one boundary proven: at activation, then over and over. */
export class BoundaryMonitor {
  /** The provider's latest answer, and when it was given. */
  validation: Validation | undefined;
  attestedAt = 0;
  #fault: Fault | undefined;
  /** When the latest finished attestation, and the latest of all, began. */
  #provenAt = -Infinity;
  #startedAt = -Infinity;
  #round = 0;
  #settledRound = 0;
  readonly #proofs: BoundaryProof[] = [];
  /** Ends the wait of whoever last called `attest`, and when that was. */
  #release = (): void => {};
  #askedAt = -Infinity;

  constructor(
    readonly boundary: Boundary,
    private readonly manifest: Manifest,
    providers: readonly Provider[],
    private readonly clock: Clock,
  ) {
    if (boundary.requirements.preflight_validation === 'disabled') return;
    const resolved = proofsOf(boundary, manifest, providers);
    if (Array.isArray(resolved)) this.#proofs = resolved;
    else this.#fault = resolved;
  }

  /** Only a required boundary blocks; an advisory one is recorded. */
  get required(): boolean {
    return this.boundary.requirements.preflight_validation === 'required';
  }

  get perEnactment(): boolean {
    return this.required && this.boundary.requirements.runtime_attestation.mode === 'per_enactment';
  }

  /** Gives the provider's finding as it stands, however long that took. */
  async preflight(): Promise<Fault | undefined> {
    await this.#patiently(this.#prove('preflight'));
    return this.#fault;
  }

  /** The first attestation, taken just before the bundle goes live. */
  baseline(): Promise<void> {
    return this.#patiently(this.attest());
  }

  /** The promise also resolves once the answer is overdue, by when the boundary is stale. */
  attest(): Promise<void> | undefined {
    const answered = this.#prove('attest');
    return (
      answered &&
      new Promise((resolve) => {
        [this.#release, this.#askedAt] = [resolve, this.#startedAt];
        answered.then(resolve);
      })
    );
  }

  /** Attests twice an interval, so that no authorization ever rests on evidence older than one. */
  poll(): void {
    const age = this.clock.elapsed() - this.#startedAt;
    const waiting = this.#settledRound < this.#round;
    if (this.clock.elapsed() - this.#askedAt > this.#interval) this.#release();
    if (waiting && age > PATIENCE_MS) this.fail(SILENT);
    else if (!waiting && age >= this.#interval / 2) this.#prove('attest');
  }

  /** Holds until an attestation that starts after this succeeds. */
  fail(fault: Fault): void {
    if (this.#proofs.length === 0) return;
    this.#fault = fault;
    this.#settledRound = this.#round;
  }

  /** Why the boundary is not proven right now (INV-PEB-6). */
  fault(): Fault | undefined {
    if (this.#fault || this.#proofs.length === 0) return this.#fault;
    if (this.clock.elapsed() - this.#provenAt <= this.#interval) return undefined;
    return boundaryFault('attestation_stale', `no attestation has finished within ${this.#interval} ms`);
  }

  /** Why no stop could be delivered much longer. This blocks an advisory boundary too. */
  expiry(): Fault | undefined {
    const end = this.validation?.expiresAt ?? Infinity;
    if (this.clock.now() < end - EXPIRY_LEAD_MS - this.manifest.runtime.max_skew_ms) return undefined;
    return boundaryFault('expiring', `its credentials end at ${new Date(end).toISOString()}; renew them`);
  }

  async #patiently(answer: Promise<void> | undefined): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    const overdue = new Promise<void>((resolve) => {
      timer = setTimeout(() => resolve(this.fail(SILENT)), PATIENCE_MS);
    });
    await Promise.race([answer, overdue]).finally(() => clearTimeout(timer));
  }

  get #interval(): number {
    return this.boundary.requirements.runtime_attestation.interval_ms;
  }

  #prove(method: 'preflight' | 'attest'): Promise<void> | undefined {
    if (this.#proofs.length === 0) return undefined;
    const [round, startedAt] = [++this.#round, this.clock.elapsed()];
    this.#startedAt = startedAt;
    const settle = (fault: Fault | undefined, validation?: Validation): undefined => {
      if (round <= this.#settledRound) return;
      [this.#settledRound, this.#provenAt, this.attestedAt] = [round, startedAt, this.clock.now()];
      [this.#fault, this.validation] = [fault, validation];
    };
    const failed = (error: unknown) => settle(boundaryFault('provider_unavailable', messageOf(error)));
    const judged = (validations: Validation[]) => {
      const validation = merge(validations);
      const detail = shortfall(this.boundary, validation);
      return settle(
        detail ? boundaryFault(method === 'attest' ? 'unhealthy' : 'invalid', detail) : undefined,
        validation,
      );
    };
    try {
      const answers = this.#proofs.map(({ provider, subject }) => provider[method](subject));
      if (answers.some((answer) => answer instanceof Promise)) return Promise.all(answers).then(judged).catch(failed);
      return judged(answers as Validation[]);
    } catch (error) {
      return failed(error);
    }
  }
}
