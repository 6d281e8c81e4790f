import { type AuditFault, largeDocument, oneWayDeny } from '../audit/findings.js';
import { HANDSHAKE_BYTES } from '../audit/keystore.js';
import type { Grants } from '../grants.js';
import type { Validity } from './certificates.js';
import { type AccessRule, plainRules, rulesXml } from './documents.js';
import { foldNames } from './fold.js';

/** No less than what signing adds to a document, besides a CR on each line. */
const SIGNATURE_BYTES = 1500;

export interface Holder {
  enclave: string;
  subject: string;
  domain: number;
  validity: Validity;
  /** Where the signed document will be. */
  file: string;
}

/** An enclave's permissions in a form that both DDS vendors can use, with a warning for each way in which there is none. */
export async function usablePermissions(
  grants: Grants,
  holder: Holder,
): Promise<{ xml: string; faults: AuditFault[] }> {
  const { enclave, subject, domain, validity, file } = holder;
  // Only a deny needs the automata, which are slow to load.
  const { rules, uncreatable } = grants.deny
    ? (await import('./rules.js')).arrangeRules(grants, enclave)
    : { rules: plainRules(grants), uncreatable: undefined };
  const faults = uncreatable ? [oneWayDeny({ file }, enclave, uncreatable)] : [];

  // Each form is shorter than the one before it, and harder to read.
  let xml = rulesXml(subject, rules, domain, validity);
  if (!fitsHandshake(xml)) xml = unindented(xml);
  if (fitsHandshake(xml)) return { xml, faults };
  const shortest = unindented(rulesXml(subject, rules.map(folded), domain, validity));
  if (fitsHandshake(shortest)) return { xml: shortest, faults };
  return { xml, faults: [...faults, largeDocument(file, enclave)] };
}

function fitsHandshake(xml: string): boolean {
  return Buffer.byteLength(xml) + xml.split('\n').length + SIGNATURE_BYTES <= HANDSHAKE_BYTES;
}

function unindented(xml: string): string {
  return xml.replace(/^ +/gm, '');
}

function folded({ allow, publish, subscribe }: AccessRule): AccessRule {
  return { allow, publish: foldNames(publish), subscribe: foldNames(subscribe) };
}
