// Reads one keystore, proves every boundary that rests on it, and ends.
import { join } from 'node:path';
import { parentPort, workerData } from 'node:worker_threads';
import type { Validation } from '../../core/boundary/provider.js';
import type { Boundary, Manifest } from '../../core/manifest/schema.js';
import { ZONE_MS } from '../documents/evaluate.js';
import { boundaryClaims } from './claim.js';
import type { Configuration } from './configuration.js';
import { CA_KEYS } from './keys.js';
import { type Keystore, loadKeystore } from './keystore.js';
import { memo } from './memo.js';
import { prove } from './proof.js';
import { Reach } from './reach.js';
import { EXPIRY_WARNING_MS } from './trust.js';
import { USER_DATABASE, userCheck } from './users.js';
import { type Snapshot, watchTrees } from './watch.js';

export interface Job {
  manifest: Manifest;
  /** Absolute, as are the superseded files. */
  keystore: string;
  superseded: string[];
  proofs: Map<string, { boundary: Boundary; configuration: Configuration }>;
  at: number;
  /** The inotify descriptor on which to watch what is read. */
  descriptor: number;
}

export interface Outcome {
  validations: Map<string, Validation>;
  snapshot: Snapshot;
  /** No date in the keystore lies between these two times. */
  from: number;
  until: number;
}

function datesOf({ authorities, enclaves, permissions }: Keystore): number[] {
  const issued = [
    ...authorities,
    ...[...enclaves.values()].flatMap((each) => [each.certificate ?? [], each.revocations ?? []].flat()),
  ];
  const grants = permissions.flatMap(({ readings }) => [...new Set(Object.values(readings))].flat());
  return [
    ...issued.flatMap(({ notBefore, notAfter }) => [notBefore, notAfter, notAfter - EXPIRY_WARNING_MS]),
    ...grants.map(({ notAfter }) => notAfter.utc - EXPIRY_WARNING_MS),
    ...grants
      .flatMap(({ notBefore, notAfter }) => [notBefore, notAfter])
      .flatMap(({ utc, wall }) => [utc, wall - ZONE_MS, wall + ZONE_MS]),
  ];
}

const { manifest, keystore: path, superseded, proofs, at, descriptor } = workerData as Job;
const trees = ['enclaves', 'public', 'private', ...CA_KEYS.map((key) => `private/${key}`)].map((name) =>
  join(path, name),
);
const snapshot = watchTrees(descriptor, [...trees, ...superseded, ...USER_DATABASE]);
const keystore = await loadKeystore(path, { at, superseded });

const [claimOf, checkUsers] = [boundaryClaims(manifest), userCheck(manifest)];
const reaches = new Map<number, Reach>();
const outcome: Outcome = { validations: new Map(), snapshot, from: -Infinity, until: Infinity };
for (const [key, { boundary, configuration }] of proofs) {
  const { domain, waivers = [] } = configuration;
  const reach = memo(reaches, domain, () => new Reach(keystore, domain));
  const { validation } = prove(reach, claimOf(boundary, waivers), (keys, trust) =>
    checkUsers(boundary, keys, trust, waivers),
  );
  outcome.validations.set(key, validation);
}
for (const date of datesOf(keystore)) {
  if (date < at) outcome.from = Math.max(outcome.from, date);
  if (date >= at) outcome.until = Math.min(outcome.until, date);
}
parentPort?.postMessage(outcome);
