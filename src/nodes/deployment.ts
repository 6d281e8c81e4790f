// What an operator does to a deployment folder that needs the manifest's domains.
import { mkdirSync } from 'node:fs';
import { systemClock } from '../core/clock.js';
import type { Domain } from '../core/domain.js';
import type { Bundle } from '../core/manifest/bundle.js';
import { adapterIds } from '../core/manifest/parties.js';
import type { Manifest } from '../core/manifest/schema.js';
import type { Policy } from '../core/policy/compile.js';
import { preflight } from '../core/runtime/active-bundle.js';
import { makeActive, makeActiveUnproven } from '../deployment/bundles/activate.js';
import { type BuiltBundle, writeBundle } from '../deployment/bundles/build.js';
import { layout, makeStateFolder } from '../deployment/files.js';
import { changeFolder } from '../deployment/folder-lock.js';
import { addKey } from '../deployment/keys/trust.js';
import { readManifest } from '../deployment/manifest/read.js';
import { type InitOptions, writeTemplate } from '../deployment/manifest/template.js';
import { compileManifest } from './compile-manifest.js';
import { withDomains } from './domains.js';

/** Writes a deployment from a template. */
export async function initDeployment(dir: string, options: InitOptions = {}): Promise<void> {
  await writeTemplate(dir, options);
  await provision(dir);
}

/** Gives a folder that has a manifest all the rest: keys, keystore and an active bundle. */
export async function provision(dir: string, extensions?: Domain[]): Promise<void> {
  const { manifest } = readManifest(layout.manifest(dir));
  await changeFolder(dir, () => {
    for (const role of ['operator', 'approver', 'runtime'] as const) addKey(dir, role, role);
    for (const id of adapterIds(manifest)) addKey(dir, 'adapter', id);
  });
  mkdirSync(layout.inbox(dir), { recursive: true });
  makeStateFolder(dir);
  const { bundle } = await buildBundle(dir, extensions);
  await changeFolder(dir, async () => {
    makeActiveUnproven(dir, bundle);
    await withDomains({ dir, extensions }, manifest, async (domains) => {
      for (const domain of domains) await domain.writeCredentials?.(manifest);
    });
  });
}

/**
 * Checks the folder's manifest, signs it with its public keys, and writes `bundles/VERSION.json`. A version that is
 * already signed keeps its manifest and its file, and gets a further revision only if it needs one.
 */
export async function buildBundle(dir: string, extensions?: Domain[]): Promise<BuiltBundle> {
  const { policy, warnings } = await compileManifest(dir, layout.manifest(dir), extensions);
  const built = await writeBundle(dir, withFullSafeActions(policy));
  return { ...built, warnings: [...warnings, ...built.warnings] };
}

/** Adapters have no schemas to fill in defaults, so a bundle holds each safe action in full. */
function withFullSafeActions({ manifest, actions }: Policy): Manifest {
  const entries = Object.entries(manifest.actions).map(
    ([kind, action]) => [kind, { ...action, safe_action: actions.get(kind)?.safe_action }] as const,
  );
  return { ...manifest, actions: Object.fromEntries(entries) };
}

/**
 * Proves a bundle and makes it the one that the runtime takes up. `bundles/VERSION.json` stands for its latest
 * revision. `rollback` allows a lower version than the active one, and signs it again with today's keys.
 */
export async function activateBundle(
  dir: string,
  file: string,
  options: { rollback?: boolean; extensions?: Domain[] } = {},
): Promise<Bundle> {
  const { rollback = false, extensions } = options;
  return makeActive(dir, file, rollback, (manifest) =>
    withDomains({ dir, extensions }, manifest, (domains) => preflight(manifest, domains, systemClock)),
  );
}
