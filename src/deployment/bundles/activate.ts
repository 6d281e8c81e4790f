import { resolve } from 'node:path';
import { type Bundle, checkSuccession } from '../../core/manifest/bundle.js';
import type { Manifest } from '../../core/manifest/schema.js';
import { layout, writeSigned } from '../files.js';
import { changeFolder } from '../folder-lock.js';
import { readBundle } from './read.js';
import { bundleFiles, highestVersion, latestRevision, peekAt } from './revisions.js';
import { checkKeysInDate, signBundle } from './signing.js';

/**
 * Makes a bundle the one that the runtime takes up, unless `prove` rejects. `bundles/VERSION.json` stands for its latest
 * revision. `rollback` signs the bundle again, with today's keys, as one that may follow a higher version.
 */
export async function makeActive(
  dir: string,
  file: string,
  rollback: boolean,
  prove: (manifest: Manifest) => Promise<unknown>,
): Promise<Bundle> {
  const named = bundleFiles(dir).find(({ path, revision }) => revision === 1 && resolve(path) === resolve(file));
  const given = readBundle(dir, named ? latestRevision(dir, named.version)?.path : file);

  return changeFolder(dir, async () => {
    const active = layout.bundle(dir, 'active');
    // The nodes hold their own last good bundle, and compare again.
    const live = peekAt(active);
    const rollbackFrom = live ? Math.max(live.manifest.version, live.rollback_from ?? 0) : highestVersion(dir, given);
    const bundle = rollback ? signBundle(dir, given.manifest, rollbackFrom) : given;
    if (live) checkSuccession(live, bundle);
    checkKeysInDate(dir, bundle);
    await prove(bundle.manifest);
    writeSigned(active, bundle.signed);
    return bundle;
  });
}

/** For a new folder, whose boundaries may not exist yet. The runtime proves them. Call it within `changeFolder`. */
export function makeActiveUnproven(dir: string, bundle: Bundle): void {
  const active = layout.bundle(dir, 'active');
  const live = peekAt(active);
  if (live) checkSuccession(live, bundle);
  writeSigned(active, bundle.signed);
}
