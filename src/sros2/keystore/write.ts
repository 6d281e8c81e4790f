import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Finding } from '../../core/boundary/provider.js';
import { InterlockError } from '../../core/errors.js';
import { isDomain, MAX_DOMAIN } from '../audit/configuration.js';
import { type AuditFault, conclude } from '../audit/findings.js';
import type { Enclave } from '../audit/keystore.js';
import { MAX_DOCUMENT_BYTES } from '../documents/xml.js';
import type { Grants } from '../grants.js';
import { defaultValidity, type Validity } from './certificates.js';
import { governanceXml } from './documents.js';
import { commonNameOf, ExistingKeystore } from './existing.js';
import { checkEnclaveName, KeystoreLayout } from './layout.js';
import { usablePermissions } from './permissions.js';
import { staged } from './staging.js';
import { CommonNames } from './subjects.js';

export interface Written {
  keystore: string;
  domain: number;
  /** Enclaves with a new key. */
  created: string[];
  /** Enclaves that kept their key, and whose permissions changed. */
  updated: string[];
  unchanged: string[];
  /** Why the permissions CA was replaced, if it was. */
  rotated: string | null;
  /** What some DDS will not be able to use. */
  warnings: Finding[];
}

/**
 * Writes an SROS 2 keystore, or brings one up to date. Grants are by enclave, in DDS topic names. Keys are never
 * replaced, except the permissions CA's when a grant narrows: nothing else voids what was signed before.
 * The domain is by default the keystore's own, or for a new one `ROS_DOMAIN_ID`.
 */
export async function writeKeystore(
  folder: string,
  enclaves: Record<string, Grants>,
  options: { domain?: number } = {},
): Promise<Written> {
  const wanted = new Set(Object.keys(enclaves));
  for (const name of wanted) checkEnclaveName(name);
  return staged(folder, async (stage) => {
    const inUse = ['enclaves', 'public', 'private'].some((part) => existsSync(join(folder, part)));
    const old = inUse ? await ExistingKeystore.open(folder, wanted) : undefined;
    const domain = options.domain ?? old?.domain ?? Number(process.env.ROS_DOMAIN_ID ?? 0);
    if (!isDomain(domain)) {
      throw new InterlockError('usage', `the domain must be a whole number from 0 to ${MAX_DOMAIN}`);
    }
    const names = new CommonNames(old?.register.issued);
    const plans = await Promise.all(
      Object.entries(enclaves).map(([name, grants]) => plan(name, grants, { folder, domain, names, old })),
    );
    const governance = governanceXml(domain);
    const rotated = (await old?.narrowing(governance, plans)) ?? null;

    const layout = new KeystoreLayout(stage, {
      identityCa: old?.identityCa,
      permissionsCa: rotated ? undefined : old?.permissionsCa,
    });
    const faults = plans.flatMap((each) => each.faults);
    const warnings = conclude(faults, []).findings;
    const written: Written = { keystore: folder, domain, created: [], updated: [], unchanged: [], rotated, warnings };
    if (!old || rotated) layout.governance(governance);
    for (const { name, commonName, validity, xml, kept } of plans) {
      const same = old?.holds(kept?.permissions, xml);
      if (old && kept) for (const shared of old.unlinked(kept)) layout.link(name, shared);
      else layout.identity(name, commonName, validity);
      if (rotated || !same) layout.permissions(name, xml);
      if (same) written.unchanged.push(name);
      else if (kept) written.updated.push(name);
      else written.created.push(name);
    }
    layout.register({ issued: [...names.issued], granted: plans.map(({ commonName }) => commonName) });
    return written;
  });
}

interface Planning {
  folder: string;
  domain: number;
  names: CommonNames;
  old?: ExistingKeystore;
}

/** What is to be written for one enclave. */
interface Plan {
  name: string;
  commonName: string;
  subject: string;
  validity: Validity;
  xml: string;
  /** The enclave as it is on disk, whose key stays. */
  kept?: Enclave;
  faults: AuditFault[];
}

/** A grant has its certificate's dates, so the same policy gives the same text each time. */
async function plan(name: string, grants: Grants, { folder, domain, names, old }: Planning): Promise<Plan> {
  const kept = old?.keystore.enclaves.get(name);
  const commonName = kept ? commonNameOf(kept) : names.choose(name);
  const subject = kept?.subject ?? `CN=${commonName}`;
  const dates = kept?.certificate;
  const validity = dates
    ? { notBefore: new Date(dates.notBefore), notAfter: new Date(dates.notAfter) }
    : defaultValidity();
  const file = join(folder, 'enclaves', name, 'permissions.p7s');
  const { xml, faults } = await usablePermissions(grants, { enclave: name, subject, domain, validity, file });
  if (xml.length > MAX_DOCUMENT_BYTES / 2) {
    throw new InterlockError(
      'usage',
      `the permissions of ${name} would be larger than 4 MB; use wildcards or more enclaves`,
    );
  }
  return { name, commonName, subject, validity, xml, kept, faults };
}
