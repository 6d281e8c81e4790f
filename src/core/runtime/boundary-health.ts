import type { BoundaryMonitor } from '../boundary/monitor.js';
import type { Validation } from '../boundary/provider.js';
import type { Clock } from '../clock.js';
import type { Bundle } from '../manifest/bundle.js';
import { targetName } from '../manifest/parties.js';
import { type ListedKeys, type ListedSigner, narrowed, windowProblem } from '../protocol/key-window.js';
import type { TrustedKey } from '../protocol/keyring.js';
import { boundaryFault, type Fault } from '../protocol/reasons.js';
import { keyId } from '../protocol/signing.js';
import type { AdapterConnection } from './adapter-connection.js';
import type { BoundaryStamp } from './records.js';

export interface BoundaryReport extends BoundaryStamp, Fault {
  healthy: boolean;
  action_kinds: string[];
  preflight_validation: string;
  attestation: { mode: string; interval_ms: number };
  validation?: Validation;
  /** Who keeps the target from its proposers until someone resumes. */
  held?: string;
}

interface BundleKeys {
  bundle: Bundle;
  signer: ListedSigner;
  listedKeys?: ListedKeys;
  clock: Clock;
}

/** One boundary's health under one bundle: the provider's proof, the keys and the adapter's status together. */
export class BoundaryHealth {
  readonly id: string;
  /** Why nothing may be authorized through it, as of the last `update`. */
  fault: Fault | undefined;
  /** What a decision records of it, as of the last `update`. */
  stamp: BoundaryStamp;
  /** What the provider found wrong. On an advisory boundary, that is reported and does not block. */
  #unproven: Fault | undefined;
  /** The validation whose waivers are in the stamp. */
  #stamped: Validation | undefined;
  /** By key id, oldest first. */
  readonly #adapterKeys: Map<string, TrustedKey>;

  constructor(
    readonly monitor: BoundaryMonitor,
    readonly adapter: AdapterConnection,
    private readonly keys: BundleKeys,
  ) {
    const { boundary } = monitor;
    this.id = boundary.id;
    this.stamp = {
      id: boundary.id,
      provider: boundary.protection.provider,
      provider_version: boundary.protection.provider_version,
      adapter: adapter.id,
      adapter_identity: boundary.adapter.identity,
      target: targetName(boundary),
      state: 'unhealthy',
      attested_at: 0,
      waivers: [],
    };
    const adapterKeys = keys.bundle.keys.filter(({ role, owner }) => role === 'adapter' && owner === adapter.id);
    this.#adapterKeys = new Map(adapterKeys.map((key) => [keyId(key.public_key), key]));
  }

  /** `deviation` is a receipt of its adapter that did not match, and that no operator has cleared. */
  update(deviation: Fault | undefined): void {
    const { monitor, adapter } = this;
    this.#unproven = monitor.fault();
    this.fault =
      deviation ??
      (monitor.required ? this.#unproven : undefined) ??
      monitor.expiry() ??
      this.#keyExpiry() ??
      adapter.fault(this.id, this.keys.bundle);
    this.#updateStamp();
  }

  /** Why it is not healthy. Both fields are empty if it is. */
  get explanation(): Fault {
    return this.fault ?? this.#unproven ?? { reason: '', detail: '' };
  }

  report(): BoundaryReport {
    const { action_kinds, requirements } = this.monitor.boundary;
    return {
      ...this.stamp,
      healthy: this.stamp.state === 'healthy',
      ...this.explanation,
      action_kinds,
      preflight_validation: requirements.preflight_validation,
      attestation: requirements.runtime_attestation,
      validation: this.monitor.validation,
    };
  }

  /** A fault if the runtime could not sign a stop, or the adapter its receipt, for much longer. */
  #keyExpiry(): Fault | undefined {
    const { bundle, signer, listedKeys, clock } = this.keys;
    const now = clock.now();
    const skew = bundle.manifest.runtime.max_skew_ms;
    // While the adapter does not say which key it uses, its newest counts.
    const adapterKey = this.#adapterKeys.get(this.adapter.keyInUse ?? '') ?? [...this.#adapterKeys.values()].at(-1);
    const problem =
      windowProblem(signer.window(), now, skew) ??
      (adapterKey && windowProblem(narrowed(adapterKey, listedKeys?.() ?? []), now, skew));
    return problem ? boundaryFault('expiring', problem) : undefined;
  }

  /** Records share the stamp, so it is replaced and never changed. */
  #updateStamp(): void {
    const { validation, attestedAt } = this.monitor;
    const state = this.#state();
    if (state === this.stamp.state && attestedAt === this.stamp.attested_at) return;
    const waivers = validation === this.#stamped ? this.stamp.waivers : waiversIn(validation);
    this.stamp = { ...this.stamp, state, attested_at: attestedAt, waivers };
    this.#stamped = validation;
  }

  #state(): BoundaryStamp['state'] {
    if (this.fault) return 'unhealthy';
    return this.#unproven || !this.monitor.validation ? 'unproven' : 'healthy';
  }
}

/** One waiver for each code and subject. */
function waiversIn(validation: Validation | undefined): BoundaryStamp['waivers'] {
  const waivers = new Map<string, BoundaryStamp['waivers'][number]>();
  for (const { code, subject, waived } of validation?.findings ?? []) {
    if (waived) waivers.set(`${code} ${subject}`, { code, subject, reason: waived });
  }
  return [...waivers.values()];
}
