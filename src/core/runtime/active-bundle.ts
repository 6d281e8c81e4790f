import { BoundaryMonitor } from '../boundary/monitor.js';
import type { Provider } from '../boundary/provider.js';
import type { Clock } from '../clock.js';
import { InterlockError } from '../errors.js';
import { type Bundle, storedBundle } from '../manifest/bundle.js';
import type { Isolation, Manifest } from '../manifest/schema.js';
import { compilePolicy, type Policy } from '../policy/compile.js';
import type { PolicyExtensions } from '../policy/extensions.js';
import { type ListedKeys, type ListedSigner, withWindow } from '../protocol/key-window.js';
import { Keyring } from '../protocol/keyring.js';
import type { Signed } from '../protocol/packet.js';
import type { Revocations } from '../protocol/revocations.js';
import type { Signer } from '../protocol/signing.js';
import type { Database } from '../store/database.js';
import type { AdapterConnections } from './adapter-connections.js';
import { BoundaryHealth } from './boundary-health.js';

export type Extensions = (PolicyExtensions & { providers?: Provider[] })[];

/** A bundle with everything that follows from it. All of this is compiled and proven before the bundle is activated. */
export interface ActiveBundle {
  bundle: Bundle;
  policy: Policy;
  keyring: Keyring;
  signer: ListedSigner;
  boundaries: BoundaryHealth[];
  /** By action kind. */
  boundaryOf: Map<string, BoundaryHealth>;
  /** By name. Each entry also holds its name, as decisions record it. */
  isolation: Map<string, Isolation & { name: string }>;
}

/** Throws if the bundle fails its preflight. */
export async function prepareBundle(
  bundle: Bundle,
  extensions: Extensions,
  { clock, signerFor, listedKeys }: { clock: Clock; signerFor(bundle: Bundle): Signer; listedKeys?: ListedKeys },
  revocations: Revocations,
  adapters: AdapterConnections,
): Promise<ActiveBundle> {
  const { manifest } = bundle;
  const signer = withWindow(signerFor(bundle), bundle.keys, listedKeys);
  const { policy, monitors } = await preflight(manifest, extensions, clock);
  const boundaries = monitors.map((monitor) => {
    const adapter = adapters.of(monitor.boundary.adapter.id);
    return new BoundaryHealth(monitor, adapter, { bundle, signer, listedKeys, clock });
  });
  const boundaryOf = new Map<string, BoundaryHealth>();
  for (const health of boundaries) {
    for (const kind of health.monitor.boundary.action_kinds) boundaryOf.set(kind, health);
  }
  const keyring = new Keyring(bundle.keys, revocations.keys);
  const isolation = new Map(Object.entries(manifest.isolation).map(([name, entry]) => [name, { name, ...entry }]));
  return { bundle, policy, keyring, signer, boundaries, boundaryOf, isolation };
}

/** Compiles a manifest and proves its boundaries. Throws unless the policy and every required boundary hold. */
export async function preflight(
  manifest: Manifest,
  extensions: Extensions,
  clock: Clock,
): Promise<{ policy: Policy; monitors: BoundaryMonitor[] }> {
  const { policy, problems } = compilePolicy(manifest, extensions);
  const monitors = monitorsOf(manifest, extensions, clock);
  const faults = await Promise.all(monitors.map((monitor) => monitor.preflight()));
  const failures = problems.map(({ path, message }) => `${path.join('.')}: ${message}`);
  for (const [index, { boundary, required }] of monitors.entries()) {
    const fault = faults[index];
    if (required && fault) failures.push(`boundary "${boundary.id}": ${fault.reason}: ${fault.detail}`);
  }
  if (failures.length > 0) {
    throw new InterlockError('refused', `bundle version ${manifest.version} is refused:\n${failures.join('\n')}`);
  }
  return { policy, monitors };
}

export function monitorsOf(manifest: Manifest, extensions: Extensions, clock: Clock): BoundaryMonitor[] {
  const providers = extensions.flatMap((extension) => extension.providers ?? []);
  return manifest.execution_boundaries.map((boundary) => new BoundaryMonitor(boundary, manifest, providers, clock));
}

/** Stores a bundle as the last that was active. Earlier ones are kept, since late receipts may name them. */
export function storeBundle(database: Database, bundle: Bundle): void {
  database.set(`bundle:${bundle.digest}`, bundle.signed);
  database.set('bundle', bundle.signed);
  database.sync();
}

export function lastStoredBundle(database: Database): Signed | undefined {
  return database.get<Signed>('bundle');
}

/** The bundle with this digest, if it is or once was active. */
export function findBundle(active: ActiveBundle, database: Database, digest: string): Bundle | undefined {
  if (digest === active.bundle.digest) return active.bundle;
  const signed = database.get<Signed>(`bundle:${digest}`);
  return signed && storedBundle(signed);
}
