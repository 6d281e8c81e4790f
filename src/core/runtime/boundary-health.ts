import type { BoundaryMonitor } from '../boundary/monitor.js';
import type { Validation } from '../boundary/provider.js';
import type { Bundle } from '../manifest/bundle.js';
import { targetName } from '../manifest/parties.js';
import type { Fault } from '../protocol/reasons.js';
import type { Peer } from './peer.js';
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

/** One boundary's health: the provider's proof and the adapter's status together. */
export class Watch {
  readonly id: string;
  /** What blocks authorization, as of the last `look`. */
  fault: Fault | undefined;
  stamp: BoundaryStamp;
  /** What an advisory validation found. */
  #advice: Fault | undefined;
  #stamped: Validation | undefined;

  constructor(
    readonly monitor: BoundaryMonitor,
    readonly peer: Peer,
    private readonly bundle: Bundle,
  ) {
    const { id, protection, adapter } = monitor.boundary;
    this.id = id;
    this.stamp = {
      id,
      provider: protection.provider,
      provider_version: protection.provider_version,
      adapter: adapter.id,
      adapter_identity: adapter.identity,
      target: targetName(monitor.boundary),
      state: 'unhealthy',
      attested_at: 0,
      waivers: [],
    };
  }

  /** `deviation` is a receipt of its adapter that did not match, and that no operator has cleared. */
  look(deviation?: Fault): Fault | undefined {
    const { monitor, stamp } = this;
    const { validation, attestedAt, required } = monitor;
    const proof = monitor.fault();
    this.#advice = required ? undefined : proof;
    this.fault =
      deviation ?? (required ? proof : undefined) ?? monitor.expiry() ?? this.peer.fault(this.id, this.bundle);
    const state = this.fault ? 'unhealthy' : proof || !validation ? 'unproven' : 'healthy';
    if (state !== stamp.state || attestedAt !== stamp.attested_at) {
      const waivers = validation === this.#stamped ? stamp.waivers : waiversIn(validation);
      [this.stamp, this.#stamped] = [{ ...stamp, state, attested_at: attestedAt, waivers }, validation];
    }
    return this.fault;
  }

  get cause(): Fault {
    return this.fault ?? this.#advice ?? { reason: '', detail: '' };
  }

  report(): BoundaryReport {
    const { action_kinds, requirements } = this.monitor.boundary;
    return {
      ...this.stamp,
      healthy: this.stamp.state === 'healthy',
      ...this.cause,
      action_kinds,
      preflight_validation: requirements.preflight_validation,
      attestation: requirements.runtime_attestation,
      validation: this.monitor.validation,
    };
  }
}

function waiversIn(validation: Validation | undefined): BoundaryStamp['waivers'] {
  const waived = validation?.findings.filter(({ waived }) => waived) ?? [];
  const waivers = waived.map(({ code, subject, waived }) => ({ code, subject, reason: waived as string }));
  return [...new Map(waivers.map((waiver) => [`${waiver.code} ${waiver.subject}`, waiver])).values()];
}
