// What a new bundle holds beside its manifest: the keys, and a date that orders it after the bundles before it.
import { InterlockError } from '../../core/errors.js';
import { type Bundle, orderedByDate, sealBundle, storedBundle } from '../../core/manifest/bundle.js';
import { adapterIds } from '../../core/manifest/parties.js';
import type { Manifest } from '../../core/manifest/schema.js';
import { narrowed } from '../../core/protocol/key-window.js';
import { type TrustedKey, validAt } from '../../core/protocol/keyring.js';
import { layout } from '../files.js';
import { withoutRevoked } from '../inbox/revocations.js';
import { loadSigner, readTrust } from '../keys/trust.js';
import { bundleFiles, peekAt } from './revisions.js';

/** Signs a manifest with the keys that trust.yaml lists now. It writes nothing. */
export function signBundle(dir: string, manifest: Manifest, rollback_from: number | null): Bundle {
  const trust = readTrust(dir);
  const keys = trust.filter(({ role }) => role !== 'operator');
  const keyless = signerWithout(manifest, keys);
  if (keyless) {
    const { role, owner } = keyless;
    const fix = `Run \`interlock key add ${role} ${owner} --dir ${dir}\``;
    throw new InterlockError('unreadable', `${layout.trust(dir)}: there is no key for ${role} "${owner}". ${fix}`);
  }
  const iat = dateFor(dir, { manifest, rollback_from });
  const usable = withoutRevoked(dir, trust).filter((key) => validAt(key, iat));
  const signer = loadSigner(dir, usable, 'operator');
  return storedBundle(sealBundle({ manifest, keys, rollback_from, iat }, signer));
}

/** Throws if some node could sign nothing under the bundle. */
export function checkKeysInDate(dir: string, { manifest, keys }: Bundle): void {
  const trust = readTrust(dir);
  const inDate = keys.filter((key) => validAt(narrowed(key, trust), Date.now()));
  const keyless = signerWithout(manifest, inDate);
  if (!keyless) return;
  const { role, owner } = keyless;
  const fix = `Check the clock, run \`interlock key rotate ${owner}\` if it has no newer key, and build the bundle again`;
  throw new InterlockError('refused', `the bundle has no key for ${role} "${owner}" that is valid now. ${fix}`);
}

/** The nodes that sign under a manifest: the runtime and each adapter. */
export function signersOf(manifest: Manifest): { role: string; owner: string }[] {
  const adapters = adapterIds(manifest).map((owner) => ({ role: 'adapter', owner }));
  return [{ role: 'runtime', owner: 'runtime' }, ...adapters];
}

function signerWithout(manifest: Manifest, keys: TrustedKey[]): { role: string; owner: string } | undefined {
  return signersOf(manifest).find(({ role, owner }) => !keys.some((key) => key.role === role && key.owner === owner));
}

/**
 * The present time, as a rule. Where only their dates order two bundles, the new one must be dated after the old one,
 * even if that was signed on a clock that ran ahead. The next higher version that is no rollback has the true date again.
 */
function dateFor(dir: string, next: Pick<Bundle, 'manifest' | 'rollback_from'>): number {
  const notLower = bundleFiles(dir).filter(({ version }) => version >= next.manifest.version);
  const paths = [layout.bundle(dir, 'active'), ...notLower.map(({ path }) => path)];
  const tied = paths.flatMap((path) => peekAt(path) ?? []).filter((bundle) => orderedByDate(bundle, next));
  return Math.max(Date.now(), ...tied.map(({ iat }) => iat + 1));
}
