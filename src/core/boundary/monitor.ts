import type { Clock } from '../clock.js';
import { messageOf } from '../errors.js';
import type { Boundary, Manifest } from '../manifest/schema.js';
import { EXPIRY_LEAD_MS } from '../protocol/key-window.js';
import { boundaryFault, type Fault } from '../protocol/reasons.js';
import { mergeValidations, unmetRequirements } from './judge.js';
import { type BoundaryProof, proofsOf } from './proofs.js';
import type { Provider, Validation } from './provider.js';

const PROVIDER_TIMEOUT_MS = 30_000;
const NO_ANSWER = boundaryFault('provider_unavailable', 'the provider does not answer');

/** One time that the providers were asked. Its start is on the steady clock. */
interface Round {
  number: number;
  startedAt: number;
}

const NEVER: Round = { number: 0, startedAt: -Infinity };

/** Keeps one boundary proven: at activation, and then over and over. */
export class BoundaryMonitor {
  /** The providers' latest answer, and when it was given. */
  validation: Validation | undefined;
  attestedAt = 0;
  #fault: Fault | undefined;
  /** Empty if validation is disabled, or if the proofs cannot be had. In the second case there is always a fault. */
  readonly #proofs: BoundaryProof[] = [];
  #lastAsked = NEVER;
  #lastAnswered = NEVER;
  /** The answer to any round up to this number is ignored. */
  #closedThrough = 0;
  /** Whoever last called `attest` and had to wait. */
  #waiter: { since: number; release(): void } | undefined;

  constructor(
    readonly boundary: Boundary,
    private readonly manifest: Manifest,
    providers: readonly Provider[],
    private readonly clock: Clock,
  ) {
    if (boundary.requirements.preflight_validation === 'disabled') return;
    const proofs = proofsOf(boundary, manifest, providers);
    if (Array.isArray(proofs)) this.#proofs = proofs;
    else this.#fault = proofs;
  }

  /** Only a required boundary blocks; an advisory one is recorded. */
  get required(): boolean {
    return this.boundary.requirements.preflight_validation === 'required';
  }

  get perEnactment(): boolean {
    return this.required && this.boundary.requirements.runtime_attestation.mode === 'per_enactment';
  }

  /** Gives what the providers found wrong. Unlike `fault`, it does not matter how old that answer is when it comes. */
  async preflight(): Promise<Fault | undefined> {
    await this.#withTimeout(this.#ask('preflight'));
    return this.#fault;
  }

  /** The first attestation, taken just before the bundle is activated. */
  baseline(): Promise<void> {
    return this.#withTimeout(this.attest());
  }

  /**
   * Gives a promise only if the providers do not answer at once.
   * It also resolves once the answer is overdue, by when the boundary is stale.
   */
  attest(): Promise<void> | undefined {
    const answered = this.#ask('attest');
    if (!answered) return undefined;
    return new Promise((release) => {
      this.#waiter = { since: this.#lastAsked.startedAt, release };
      answered.then(release);
    });
  }

  /** Attests twice an interval, so that no authorization ever rests on evidence older than one. */
  poll(): void {
    const now = this.clock.elapsed();
    if (this.#waiter && now - this.#waiter.since > this.#intervalMs) this.#waiter.release();
    const age = now - this.#lastAsked.startedAt;
    const unanswered = this.#closedThrough < this.#lastAsked.number;
    if (unanswered && age > PROVIDER_TIMEOUT_MS) this.fail(NO_ANSWER);
    else if (!unanswered && age >= this.#intervalMs / 2) this.#ask('attest');
  }

  /** The fault stays until an attestation that starts after this succeeds. */
  fail(fault: Fault): void {
    if (this.#proofs.length === 0) return;
    this.#fault = fault;
    this.#closedThrough = this.#lastAsked.number;
  }

  /** Why the boundary is not proven right now (invariant "Fresh attestation"). An answer is as old as its question. */
  fault(): Fault | undefined {
    if (this.#fault || this.#proofs.length === 0) return this.#fault;
    if (this.clock.elapsed() - this.#lastAnswered.startedAt <= this.#intervalMs) return undefined;
    return boundaryFault('attestation_stale', `no attestation has finished within ${this.#intervalMs} ms`);
  }

  /** Why no stop could be delivered much longer. This blocks an advisory boundary too. */
  expiry(): Fault | undefined {
    const end = this.validation?.expiresAt ?? Infinity;
    if (this.clock.now() < end - EXPIRY_LEAD_MS - this.manifest.runtime.max_skew_ms) return undefined;
    return boundaryFault('expiring', `its credentials end at ${new Date(end).toISOString()}; renew them`);
  }

  get #intervalMs(): number {
    return this.boundary.requirements.runtime_attestation.interval_ms;
  }

  async #withTimeout(answered: Promise<void> | undefined): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    const overdue = new Promise<void>((resolve) => {
      timer = setTimeout(() => {
        this.fail(NO_ANSWER);
        resolve();
      }, PROVIDER_TIMEOUT_MS);
    });
    await Promise.race([answered, overdue]);
    clearTimeout(timer);
  }

  /** Gives a promise, which never rejects, only if the providers do not all answer at once. */
  #ask(method: 'preflight' | 'attest'): Promise<void> | undefined {
    if (this.#proofs.length === 0) return undefined;
    const round = { number: this.#lastAsked.number + 1, startedAt: this.clock.elapsed() };
    this.#lastAsked = round;
    try {
      const answers = this.#proofs.map(({ provider, subject }) => provider[method](subject));
      if (answers.some((answer) => answer instanceof Promise)) {
        return Promise.all(answers)
          .then((validations) => this.#answered(round, method, validations))
          .catch((error) => this.#threw(round, error));
      }
      this.#answered(round, method, answers as Validation[]);
    } catch (error) {
      this.#threw(round, error);
    }
    return undefined;
  }

  #answered(round: Round, method: 'preflight' | 'attest', validations: Validation[]): void {
    const validation = mergeValidations(validations);
    const unmet = unmetRequirements(this.boundary, validation);
    const cause = method === 'attest' ? 'unhealthy' : 'invalid';
    this.#close(round, unmet ? boundaryFault(cause, unmet) : undefined, validation);
  }

  #threw(round: Round, error: unknown): void {
    this.#close(round, boundaryFault('provider_unavailable', messageOf(error)), undefined);
  }

  #close(round: Round, fault: Fault | undefined, validation: Validation | undefined): void {
    if (round.number <= this.#closedThrough) return;
    this.#closedThrough = round.number;
    this.#lastAnswered = round;
    this.#fault = fault;
    this.validation = validation;
    this.attestedAt = this.clock.now();
  }
}
