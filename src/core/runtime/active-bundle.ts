import { BoundaryMonitor } from '../boundary/monitor.js';
import type { Provider } from '../boundary/provider.js';
import type { Clock } from '../clock.js';
import { InterlockError } from '../errors.js';
import type { Bundle } from '../manifest/bundle.js';
import type { Isolation, Manifest } from '../manifest/schema.js';
import { compilePolicy, type Policy } from '../policy/compile.js';
import type { PolicyExtensions } from '../policy/extensions.js';
import { type ListedKeys, withWindow } from '../protocol/key-window.js';
import { Keyring, type TrustedKey } from '../protocol/keyring.js';
import type { Revocations } from '../protocol/revocations.js';
import type { Signer } from '../protocol/signing.js';
import { Watch } from './boundary-health.js';
import type { Fleet } from './fleet.js';
import { LinkKeys } from './link-keys.js';

export type Extensions = (PolicyExtensions & { providers?: Provider[] })[];

/** Everything that follows from one bundle, compiled and proven before it goes live. */
export interface Regime {
  bundle: Bundle;
  policy: Policy;
  keyring: Keyring;
  signer: Signer;
  /** The signer's entry, with its window as it stands now. */
  readonly ownKey: TrustedKey;
  watches: Watch[];
  /** The boundary of each action kind. */
  watchOf: Map<string, Watch>;
  /** Each isolation entry, with its name. */
  isolation: Map<string, Isolation & { name: string }>;
}

export function monitorsOf(manifest: Manifest, extensions: Extensions, clock: Clock): BoundaryMonitor[] {
  const providers = extensions.flatMap((extension) => extension.providers ?? []);
  return manifest.execution_boundaries.map((boundary) => new BoundaryMonitor(boundary, manifest, providers, clock));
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
  const failures = [
    ...problems.map(({ path, message }) => `${path.join('.')}: ${message}`),
    ...monitors.flatMap(({ boundary, required }, index) => {
      const fault = faults[index];
      return required && fault ? [`boundary "${boundary.id}": ${fault.reason}: ${fault.detail}`] : [];
    }),
  ];
  if (failures.length > 0) {
    throw new InterlockError('refused', `bundle version ${manifest.version} is refused:\n${failures.join('\n')}`);
  }
  return { policy, monitors };
}

/** Throws if the bundle fails its preflight. */
export async function regimeOf(
  bundle: Bundle,
  extensions: Extensions,
  { clock, signerFor, listedKeys }: { clock: Clock; signerFor(bundle: Bundle): Signer; listedKeys?: ListedKeys },
  revocations: Revocations,
  fleet: Fleet,
): Promise<Regime> {
  const { manifest } = bundle;
  const signer = withWindow(signerFor(bundle), bundle.keys, listedKeys);
  const { policy, monitors } = await preflight(manifest, extensions, clock);
  const watches = monitors.map((monitor) => new Watch(monitor, fleet.peer(monitor.boundary.adapter.id), bundle));
  for (const { peer } of watches) peer.keys.set(bundle, new LinkKeys(peer.id, bundle, signer, listedKeys));
  return {
    bundle,
    policy,
    signer,
    get ownKey() {
      return signer.window();
    },
    keyring: new Keyring(bundle.keys, revocations.keys),
    watches,
    watchOf: new Map(watches.flatMap((watch) => watch.monitor.boundary.action_kinds.map((kind) => [kind, watch]))),
    isolation: new Map(Object.entries(manifest.isolation).map(([name, entry]) => [name, { name, ...entry }])),
  };
}
