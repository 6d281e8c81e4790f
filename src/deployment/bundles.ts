import { resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { systemClock } from '../core/clock.js';
import type { Domain } from '../core/domain.js';
import { attempt, InterlockError } from '../core/errors.js';
import { type Bundle, checkSuccession, maySucceed, openBundle } from '../core/manifest/bundle.js';
import { manifestProblems } from '../core/manifest/check.js';
import type { Manifest } from '../core/manifest/schema.js';
import { preflight } from '../core/runtime/active-bundle.js';
import { Domains } from '../nodes/domains.js';
import { bundleFiles, latestRevision, nextRevisionPath, peekAt } from './bundle-files.js';
import { checkKeysInDate, signBundle } from './bundle-signing.js';
import { layout, readSigned, writeSigned } from './files.js';
import { changeFolder } from './folder-lock.js';
import { compileManifest } from './manifest-file.js';
import { operatorsOf } from './trust.js';

/** Reads a bundle and verifies it against the folder's operators. By default, the active one. */
export function readBundle(dir: string, file = layout.bundle(dir, 'active')): Bundle {
  const signed = readSigned(file, 'Make one with `interlock bundle build` and `interlock bundle activate`');
  const operators = operatorsOf(dir);
  try {
    return openBundle(signed, operators);
  } catch (error) {
    throw error instanceof InterlockError ? new InterlockError(error.code, `${file}: ${error.message}`) : error;
  }
}

/**
 * Checks the folder's manifest, signs it with its public keys, and writes `bundles/VERSION.json`. A version that is
 * already signed keeps its manifest and its file, and gets a further revision only if it needs one.
 */
export async function buildBundle(
  dir: string,
  extensions?: Domain[],
): Promise<{ bundle: Bundle; file: string; warnings: string[] }> {
  const { policy, warnings } = await compileManifest(dir, layout.manifest(dir), extensions);
  // Adapters have no schemas, so the bundle holds each safe action in full.
  const actions = Object.entries(policy.manifest.actions).map(
    ([kind, action]) => [kind, { ...action, safe_action: policy.actions.get(kind)?.safe_action }] as const,
  );
  const manifest = { ...policy.manifest, actions: Object.fromEntries(actions) };
  const { version } = manifest;

  return changeFolder(dir, () => {
    const live = peekAt(layout.bundle(dir, 'active'));
    const bundle = signBundle(dir, manifest, withdrawnAbove(version, live));
    checkVersionIsFree(dir, bundle, live);
    if (live && live.manifest.version < version && live.rollback_from === version)
      warnings.push(`a rollback withdrew version ${version}, and activating this brings it back`);

    const latest = latestRevision(dir, version)?.path;
    const earlier = latest && attempt(() => readBundle(dir, latest));
    if (earlier && servesAsWell(earlier, bundle, live)) return { bundle: earlier, file: latest, warnings };
    const file = nextRevisionPath(dir, version);
    writeSigned(file, bundle.signed);
    return { bundle, file, warnings };
  });
}

/**
 * Proves a bundle and makes it the one that the runtime takes up. `bundles/VERSION.json` stands for its latest
 * revision. `rollback` signs leave for a lower version, with today's keys.
 */
export async function activateBundle(
  dir: string,
  file: string,
  options: { rollback?: boolean; extensions?: Domain[] } = {},
): Promise<Bundle> {
  const named = bundleFiles(dir).find(({ path, revision }) => revision === 1 && resolve(path) === resolve(file));
  const given = readBundle(dir, named ? latestRevision(dir, named.version)?.path : file);

  return changeFolder(dir, async () => {
    const active = layout.bundle(dir, 'active');
    // The nodes hold their own last good bundle, and compare again.
    const live = peekAt(active);
    const left = live ? Math.max(live.manifest.version, live.rollback_from ?? 0) : highestVersion(dir, given);
    const bundle = options.rollback ? signBundle(dir, given.manifest, left) : given;
    if (live) checkSuccession(live, bundle);
    checkKeysInDate(dir, bundle);
    const domains = new Domains(dir, options.extensions);
    await preflight(bundle.manifest, await domains.for(bundle.manifest), systemClock).finally(() => domains.close());
    writeSigned(active, bundle.signed);
    return bundle;
  });
}

/** Until the versions pass one that was withdrawn, each stays a rollback from it, so that a replay cannot restore it. */
function withdrawnAbove(version: number, live: Bundle | undefined): number | null {
  if (!live || live.rollback_from === null) return null;
  return live.manifest.version <= version && version < live.rollback_from ? live.rollback_from : null;
}

/** Throws if the bundle's version has been signed with another manifest. */
function checkVersionIsFree(dir: string, bundle: Bundle, live: Bundle | undefined): void {
  const { version } = bundle.manifest;
  const path = latestRevision(dir, version)?.path;
  if (!path && live?.manifest.version !== version) return;
  const signed = path ? peekAt(path) : live;
  if (signed && sameManifest(signed.manifest, bundle.manifest)) return;
  const found = `${path ?? layout.bundle(dir, 'active')} ${signed ? 'has another manifest' : 'cannot be read'}`;
  const fix = `Raise \`version\` to ${highestVersion(dir, live ?? bundle) + 1} in ${layout.manifest(dir)}`;
  throw new InterlockError('refused', `version ${version} is already signed, and ${found}. ${fix}`);
}

function sameManifest(signed: Manifest, wanted: Manifest): boolean {
  // This fills in the defaults that an earlier release did not have.
  manifestProblems(signed);
  return isDeepStrictEqual(signed, wanted);
}

/** Whether a bundle with the same manifest does all that a newly signed one would. */
function servesAsWell(earlier: Bundle, fresh: Bundle, live: Bundle | undefined): boolean {
  if (earlier.kid !== fresh.kid || !isDeepStrictEqual(earlier.keys, fresh.keys)) return false;
  if ((earlier.rollback_from ?? 0) < (fresh.rollback_from ?? 0)) return false;
  return !live || maySucceed(live, earlier) || !maySucceed(live, fresh);
}

function highestVersion(dir: string, known: Bundle): number {
  return Math.max(bundleFiles(dir).at(-1)?.version ?? 0, known.manifest.version, known.rollback_from ?? 0);
}
