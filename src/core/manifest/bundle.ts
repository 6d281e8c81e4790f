import type { Static } from '@sinclair/typebox';
import { InterlockError } from '../errors.js';
import { digest } from '../protocol/canonical.js';
import { Count, nullable, PROTOCOL_VERSION, Text, Time, Version } from '../protocol/fields.js';
import { type Format, Keyring, type TrustedKey, TrustedKeySchema } from '../protocol/keyring.js';
import type { Signed } from '../protocol/packet.js';
import { refusalCode } from '../protocol/reasons.js';
import { type Signer, seal } from '../protocol/signing.js';
import { closed, conformsTo, Type } from '../validator.js';
import { manifestProblems } from './check.js';
import type { Manifest } from './schema.js';

export const BundleSchema = closed(
  {
    protocol_version: Version,
    // JSON text with every default filled in, since a manifest holds floats and signed fields do not.
    manifest: Type.String(),
    keys: Type.Array(TrustedKeySchema),
    // The version that this one may replace although it is lower.
    rollback_from: nullable(Count),
    iat: Time,
    kid: Text,
  },
  { title: 'Interlock bundle' },
);
type Content = Static<typeof BundleSchema>;

const BUNDLE: Format<Content> = {
  purpose: 'bundle',
  role: 'operator',
  maxBytes: 1 << 22,
  conforms: conformsTo(BundleSchema),
};

/** A manifest and the nodes' public keys, as an operator signed them. */
export interface Bundle extends Omit<Content, 'manifest'> {
  manifest: Manifest;
  /** The policy digest. */
  digest: string;
  signed: Signed;
}

export function sealBundle(
  content: Pick<Bundle, 'manifest' | 'keys' | 'rollback_from' | 'iat'>,
  signer: Signer,
): Signed {
  const { manifest, keys, rollback_from, iat } = content;
  const document: Content = {
    protocol_version: PROTOCOL_VERSION,
    manifest: JSON.stringify(manifest),
    keys,
    rollback_from,
    iat,
    kid: signer.kid,
  };
  return seal('bundle', document, signer);
}

export function openBundle(signed: Signed, operators: readonly TrustedKey[], revoked?: ReadonlySet<string>): Bundle {
  const keyring = new Keyring(operators, revoked);
  try {
    keyring.open(BUNDLE, signed);
  } catch (error) {
    throw new InterlockError(
      'refused',
      `the bundle does not verify under a trusted operator key: ${refusalCode(error)}`,
    );
  }
  const bundle = storedBundle(signed);
  const [problem] = manifestProblems(bundle.manifest);
  if (problem) throw new InterlockError('refused', `the bundle's ${problem.path.join('.')}: ${problem.message}`);
  return bundle;
}

/** Reads a bundle that was verified before it was stored. */
export function storedBundle({ body, signature }: Signed): Bundle {
  const content: Content = JSON.parse(body);
  return { ...content, manifest: JSON.parse(content.manifest), digest: digest(body), signed: { body, signature } };
}

/** Throws unless `next` may replace `live`. */
export function checkSuccession(live: Bundle, next: Bundle): void {
  const problem = successionProblem(live, next);
  if (problem) throw new InterlockError('refused', problem);
}

export function maySucceed(live: Bundle, next: Bundle): boolean {
  return successionProblem(live, next) === undefined;
}

function successionProblem(live: Bundle, next: Bundle): string | undefined {
  const from = live.manifest.version;
  const to = next.manifest.version;
  if (to < from && (next.rollback_from ?? 0) < from) {
    const fix = 'raise `version`, or sign a rollback with `interlock bundle activate --rollback`';
    return `version ${to} is older than the live version ${from}; ${fix}`;
  }
  const replayed = orderedByDate(live, next) && next.iat < live.iat;
  return replayed ? `this version ${to} was signed before the live bundle; build it again` : undefined;
}

/** Where versions do not order two bundles, their dates do: a rollback cannot be undone, or redone, by a replay. */
export function orderedByDate(live: Bundle, next: Pick<Bundle, 'manifest' | 'rollback_from'>): boolean {
  return next.manifest.version <= live.manifest.version || live.rollback_from !== null || next.rollback_from !== null;
}
