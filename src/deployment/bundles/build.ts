import { isDeepStrictEqual } from 'node:util';
import { attempt, InterlockError } from '../../core/errors.js';
import { type Bundle, maySucceed } from '../../core/manifest/bundle.js';
import { manifestProblems } from '../../core/manifest/check.js';
import type { Manifest } from '../../core/manifest/schema.js';
import { layout, writeSigned } from '../files.js';
import { changeFolder } from '../folder-lock.js';
import { readBundle } from './read.js';
import { highestVersion, latestRevision, nextRevisionPath, peekAt } from './revisions.js';
import { signBundle } from './signing.js';

export interface BuiltBundle {
  bundle: Bundle;
  file: string;
  warnings: string[];
}

/**
 * Signs a checked manifest with the folder's public keys, and writes `bundles/VERSION.json`. A version that is already
 * signed keeps its manifest and its file, and gets a further revision only if it needs one.
 */
export function writeBundle(dir: string, manifest: Manifest): Promise<BuiltBundle> {
  const { version } = manifest;
  return changeFolder(dir, () => {
    const live = peekAt(layout.bundle(dir, 'active'));
    const bundle = signBundle(dir, manifest, withdrawnAbove(version, live));
    checkVersionIsFree(dir, bundle, live);
    const warnings: string[] = [];
    if (live && live.manifest.version < version && live.rollback_from === version) {
      warnings.push(`a rollback withdrew version ${version}, and activating this brings it back`);
    }

    const latest = latestRevision(dir, version)?.path;
    const earlier = latest && attempt(() => readBundle(dir, latest));
    if (earlier && servesAsWell(earlier, bundle, live)) return { bundle: earlier, file: latest, warnings };
    const file = nextRevisionPath(dir, version);
    writeSigned(file, bundle.signed);
    return { bundle, file, warnings };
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

function sameManifest(signed: Manifest, current: Manifest): boolean {
  // This fills in the defaults that an earlier release did not have.
  manifestProblems(signed);
  return isDeepStrictEqual(signed, current);
}

/** Whether a bundle with the same manifest does all that a newly signed one would. */
function servesAsWell(earlier: Bundle, fresh: Bundle, live: Bundle | undefined): boolean {
  if (earlier.kid !== fresh.kid || !isDeepStrictEqual(earlier.keys, fresh.keys)) return false;
  if ((earlier.rollback_from ?? 0) < (fresh.rollback_from ?? 0)) return false;
  return !live || maySucceed(live, earlier) || !maySucceed(live, fresh);
}
