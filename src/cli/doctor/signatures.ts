import type { Finding } from '../../core/boundary/provider.js';
import { attempt } from '../../core/errors.js';
import type { Bundle } from '../../core/manifest/bundle.js';
import { narrowed, windowProblem } from '../../core/protocol/key-window.js';
import { validAt } from '../../core/protocol/keyring.js';
import { keyId } from '../../core/protocol/signing.js';
import { signersOf } from '../../deployment/bundles/signing.js';
import { layout, readSigned } from '../../deployment/files.js';
import { inboxFiles } from '../../deployment/inbox/inbox.js';
import { readRevocations } from '../../deployment/inbox/revocations.js';
import { readTrust } from '../../deployment/keys/trust.js';
import { problem, remark } from './finding.js';

/** Further apart than the clocks of two hosts should ever be. */
const AHEAD_MS = 60_000;
const NOTICE_MS = 7 * 24 * 3_600_000;

/** What is wrong with the dates and the keys of the folder's signed documents. */
export function signatureFindings(dir: string, bundle: Bundle): Finding[] {
  const { revocations, unverified } = readRevocations(dir);
  const again =
    'If its operator key was removed, nodes that have stored it still obey it. Revoke again, and delete it.';
  return [
    ...keyFindings(dir, bundle, revocations.keys),
    ...aheadFindings(dir),
    ...unverified.map(({ problem }) => remark('unverified-revocation', problem, again)),
  ];
}

/** The key that each node would sign with. */
function keyFindings(dir: string, { manifest, keys }: Bundle, revoked: ReadonlySet<string>): Finding[] {
  const now = Date.now();
  const trust = readTrust(dir);
  const inForce = keys.map((key) => narrowed(key, trust));
  return signersOf(manifest).flatMap(({ role, owner }) => {
    const own = inForce.filter((key) => key.role === role && key.owner === owner);
    const key = own.findLast((key) => validAt(key, now)) ?? own.at(-1);
    if (!key) return [];
    const build = `interlock bundle build --dir ${dir} && interlock bundle activate --dir ${dir}`;
    const fix = `Unless it has a newer key, run interlock key rotate ${owner} --dir ${dir}. Then: ${build}`;
    if (revoked.has(keyId(key.public_key))) return problem('key-revoked', `The key of ${owner} is revoked.`, fix);
    const ended = windowProblem(key, now, manifest.runtime.max_skew_ms);
    if (ended) return problem('key-window', `Nothing may move, because ${ended}.`, fix, layout.trust(dir));
    const end = key.not_after ?? Infinity;
    if (end > now + NOTICE_MS) return [];
    return remark(
      'key-window',
      `The key of ${owner} ends at ${new Date(end).toISOString()}, and the robot stops then.`,
      fix,
    );
  });
}

function aheadFindings(dir: string): Finding[] {
  const files = [layout.bundle(dir, 'active'), ...inboxFiles(dir, 'revocation'), ...inboxFiles(dir, 'approval')];
  const fix = "Check this host's clock and the signer's. Such a date blocks no later command, approval or bundle.";
  return files.flatMap((file) => {
    const date = attempt(() => new Date(JSON.parse(readSigned(file).body).iat));
    if (!date || !(date.getTime() > Date.now() + AHEAD_MS)) return [];
    return remark('dated-ahead', `${file} is dated ${date.toISOString()}, which is ahead of this host's clock.`, fix);
  });
}
