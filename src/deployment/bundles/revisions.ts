// The files in `bundles/`. None but `active.json` is ever written twice: a version that is signed again, as after a key
// rotation, gets a further revision with the same manifest.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { attempt } from '../../core/errors.js';
import { type Bundle, storedBundle } from '../../core/manifest/bundle.js';
import { layout, readSigned } from '../files.js';

const NAME = /^(\d+)(?:\.rev(\d+))?\.json$/;

export interface BundleFile {
  version: number;
  revision: number;
  path: string;
}

/** By version, and then by revision. */
export function bundleFiles(dir: string): BundleFile[] {
  const folder = layout.bundles(dir);
  const files = (existsSync(folder) ? readdirSync(folder) : []).flatMap((name) => {
    const [, version, revision = 1] = NAME.exec(name) ?? [];
    return version ? { version: Number(version), revision: Number(revision), path: join(folder, name) } : [];
  });
  return files.sort((one, other) => one.version - other.version || one.revision - other.revision);
}

export function latestRevision(dir: string, version: number): BundleFile | undefined {
  return bundleFiles(dir).findLast((file) => file.version === version);
}

/** The highest version that has a file, or that `known` has or was rolled back from. */
export function highestVersion(dir: string, known: Bundle): number {
  return Math.max(bundleFiles(dir).at(-1)?.version ?? 0, known.manifest.version, known.rollback_from ?? 0);
}

/** Where the next signature of a version goes. */
export function nextRevisionPath(dir: string, version: number): string {
  const latest = latestRevision(dir, version);
  return latest ? join(layout.bundles(dir), `${version}.rev${latest.revision + 1}.json`) : layout.bundle(dir, version);
}

/** What a file says, without checking who signed it: it is only compared. Gives nothing if it is no bundle. */
export function peekAt(path: string): Bundle | undefined {
  return attempt(() => storedBundle(readSigned(path)));
}
