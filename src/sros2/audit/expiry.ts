import type { Validation } from '../../core/boundary/provider.js';
import { grantsInForce } from '../documents/evaluate.js';
import { MODELS } from '../documents/models.js';
import type { Instant } from '../documents/permissions.js';
import { conclude, dateOf, fault } from './findings.js';
import type { Enclave, Keystore } from './keystore.js';

/** When the first CA, certificate, grant or revocation list ends that these enclaves depend on. */
export function expiryOf({ authorities, at }: Keystore, enclaves: Enclave[]): number | undefined {
  const issued = enclaves.flatMap(({ certificate, revocations }) => [certificate, revocations]);
  const ends = [
    ...[...authorities, ...issued].flatMap((each) => each?.notAfter ?? []),
    ...enclaves.flatMap((enclave) => grantEnds(enclave, at)),
  ];
  const earliest = ends.reduce((one, other) => Math.min(one, other), Infinity);
  return earliest === Infinity ? undefined : earliest;
}

/** Every reading of the end of an enclave's own grant, unless it is over by all of them. */
function grantEnds({ permissions, subject }: Enclave, at: number): number[] {
  if (!permissions || !subject) return [];
  const grants = MODELS.flatMap((model) => grantsInForce(permissions.readings[model.name], subject, at, model));
  return [...new Set(grants)]
    .map(({ notAfter }) => readingsOf(notAfter))
    .filter((readings) => readings.some((end) => end >= at))
    .flat();
}

/** Cyclone DDS honours a date's offset. Fast DDS drops it and reads local time: on a host in UTC, or in this zone. */
function readingsOf({ utc, wall }: Instant): number[] {
  if (!Number.isFinite(wall)) return [];
  const withoutZone = new Date(wall).toISOString().replace('Z', '');
  return [utc, wall, Date.parse(withoutZone)].filter(Number.isFinite);
}

/**
 * A node reads its files once, when it starts. So a renewal on disk puts off no expiry that this process has seen
 * ahead: the runtime, an adapter or a receiver may still be running on the old files.
 */
export class RunningExpiry {
  private earliest = Infinity;

  constructor(private readonly keystore: string) {}

  judge(validation: Validation): Validation {
    const onDisk = validation.expiresAt ?? Infinity;
    // No node can have started on files that had already ended.
    if (onDisk > Date.now()) this.earliest = Math.min(this.earliest, onDisk);
    if (onDisk <= this.earliest) return validation;
    const message = `Running nodes may still hold files that end at ${dateOf(this.earliest)}.`;
    const { findings } = conclude([fault('restart-needed', { file: this.keystore }, message)], []);
    return { ...validation, expiresAt: this.earliest, findings: [...validation.findings, ...findings] };
  }
}
