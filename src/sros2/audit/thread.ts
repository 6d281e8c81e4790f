// Reads one keystore, proves every boundary that rests on it, and ends.
import { join } from 'node:path';
import { parentPort, workerData } from 'node:worker_threads';
import type { Validation } from '../../core/boundary/provider.js';
import type { Boundary, Manifest } from '../../core/manifest/schema.js';
import { ZONE_MS } from '../documents/evaluate.js';
import { allGrants } from '../documents/permissions.js';
import { boundaryClaims } from './claim.js';
import type { Configuration } from './configuration.js';
import { EXPIRY_WARNING_MS } from './findings.js';
import { CA_KEYS } from './keys.js';
import { type Keystore, loadKeystore } from './keystore.js';
import { memo } from './memo.js';
import { proveClaim } from './proof.js';
import { Reach } from './reach.js';
import { type PathState, takeSnapshot } from './snapshot.js';
import { USER_DATABASE, UserCheck } from './users.js';

export interface AuditJob {
  manifest: Manifest;
  /** Absolute, as are the superseded files. */
  keystore: string;
  superseded: string[];
  proofs: Map<string, { boundary: Boundary; configuration: Configuration }>;
  at: number;
}

export interface AuditResult {
  /** By the keys of the job's `proofs`. */
  validations: Map<string, Validation>;
  snapshot: PathState[];
  /** No date in the keystore lies between these two times. */
  from: number;
  until: number;
}

/** The usual CA keys are named, as a user who may not list `private/` may still look at them. */
const KEYSTORE_PARTS = ['enclaves', 'public', 'private', ...CA_KEYS.map((key) => `private/${key}`)];

async function run(job: AuditJob): Promise<AuditResult> {
  const { at, superseded } = job;
  const parts = KEYSTORE_PARTS.map((name) => join(job.keystore, name));
  const snapshot = await takeSnapshot([...parts, ...superseded, ...USER_DATABASE]);
  const keystore = await loadKeystore(job.keystore, { at, superseded });
  const result = { validations: proveAll(job, keystore), snapshot, from: -Infinity, until: Infinity };
  for (const date of datesOf(keystore)) {
    if (date < at) result.from = Math.max(result.from, date);
    if (date >= at) result.until = Math.min(result.until, date);
  }
  return result;
}

function proveAll({ manifest, proofs }: AuditJob, keystore: Keystore): Map<string, Validation> {
  const claimOf = boundaryClaims(manifest);
  const users = new UserCheck(manifest);
  const reaches = new Map<number, Reach>();
  const validations = new Map<string, Validation>();
  for (const [key, { boundary, configuration }] of proofs) {
    const { domain, waivers = [] } = configuration;
    const reach = memo(reaches, domain, () => new Reach(keystore, domain));
    const proof = proveClaim(reach, claimOf(boundary, waivers), (keys, trust) =>
      users.faults(boundary, keys, trust, waivers),
    );
    validations.set(key, proof.validation);
  }
  return validations;
}

/** Every time at which a finding may come or go. */
function datesOf({ authorities, enclaves, permissions }: Keystore): number[] {
  const issued = [
    ...authorities,
    ...[...enclaves.values()].flatMap((each) => [each.certificate ?? [], each.revocations ?? []].flat()),
  ];
  const grants = permissions.flatMap(allGrants);
  return [
    ...issued.flatMap(({ notBefore, notAfter }) => [notBefore, notAfter, notAfter - EXPIRY_WARNING_MS]),
    ...grants.map(({ notAfter }) => notAfter.utc - EXPIRY_WARNING_MS),
    ...grants
      .flatMap(({ notBefore, notAfter }) => [notBefore, notAfter])
      .flatMap(({ utc, wall }) => [utc, wall - ZONE_MS, wall + ZONE_MS]),
  ];
}

parentPort?.postMessage(await run(workerData));
