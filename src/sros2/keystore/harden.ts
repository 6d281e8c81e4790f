import { InterlockError } from '../../core/errors.js';
import { listed } from '../audit/findings.js';
import type { Enclave, Keystore } from '../audit/keystore.js';
import { contentOf } from '../diff/grants.js';
import { readBounded } from '../documents/files.js';
import type { Governance } from '../documents/governance.js';
import { MODELS, SPEC } from '../documents/models.js';
import { type Grant, type Permissions, parsePermissions } from '../documents/permissions.js';
import { readMessage } from '../documents/smime.js';
import { subjectMatch } from '../documents/subject.js';
import { checkEnclaveName, KeystoreLayout } from './layout.js';
import { stagedAnew } from './staging.js';
import { CommonNames } from './subjects.js';
import { loadVerified } from './verified.js';

export interface Hardened {
  keystore: string;
  enclaves: string[];
  /** What the owner should know of, or still has to do. */
  notes: string[];
}

/** For each governance setting, the values that are strong enough, and the one to put in place of any other. */
const FLOORS: [setting: RegExp, enough: RegExp, otherwise: string][] = [
  [/^allow_unauthenticated/, /^false$/, 'false'],
  [/^enable_/, /^true$/, 'true'],
  [/^metadata_protection/, /^ENCRYPT_WITH/, 'ENCRYPT_WITH_ORIGIN_AUTHENTICATION'],
  [/^rtps_protection/, /^(SIGN|ENCRYPT)/i, 'SIGN'],
  [/_protection_kind$/, /^ENCRYPT|_WITH_/i, 'ENCRYPT'],
];

/**
 * Copies a keystore's own grants into a new one that can be proven. Every key is new, since the old ones may have been
 * readable, and nothing signed for the old keystore is valid in this one.
 */
export async function hardenKeystore(source: string, target: string): Promise<Hardened> {
  const old = await loadVerified(source);
  const all = [...old.enclaves.values()];
  const governance = old.governance ?? all[0]?.governance;
  if (!governance || all.length === 0) throw new InterlockError('usage', `${source} has no enclaves to harden`);

  const revoked = new Set(
    [...new Set(all.map(({ revocations }) => revocations))].flatMap((list) => [...(list?.serials ?? [])]),
  );
  const works = (enclave: Enclave) =>
    !revoked.has(enclave.certificate?.serial as string) && ownGrants(enclave).length > 0;
  const kept = all.filter(works);
  const notes = notesOn(old, kept, governance);

  return stagedAnew(source, target, (stage) => {
    const layout = new KeystoreLayout(stage);
    const names = new CommonNames();
    layout.governance(strengthened(signedText(governance.file)));
    for (const enclave of kept) {
      checkEnclaveName(enclave.name);
      const commonName = names.choose(enclave.name);
      layout.identity(enclave.name, commonName);
      layout.permissions(enclave.name, reissued(enclave, `CN=${commonName}`));
    }
    layout.register({ issued: [...names.issued], granted: [...names.issued] });
    return { keystore: target, enclaves: kept.map(({ name }) => name), notes };
  });
}

function notesOn(old: Keystore, kept: Enclave[], governance: Governance): string[] {
  const notes: string[] = [];
  const note = (enclaves: Enclave[], what: string): void => {
    if (enclaves.length > 0) notes.push(`${listed(enclaves.map(({ name }) => name))}: ${what}`);
  };
  const dropped = [...old.enclaves.values()].filter((enclave) => !kept.includes(enclave));
  note(dropped, 'left out, being revoked or without a grant of its own');

  const regoverned = kept.filter((each) => each.governance !== governance);
  note(regoverned, `now follows ${governance.file} like the others`);

  const wide = kept.filter((each) => ownGrants(each).some(publishesAll));
  note(wide, 'still allowed to publish every topic; narrow that with `interlock keystore create --policy`');

  const largeFiles = new Set(old.faults.filter(({ code }) => code === 'large-document').map(({ file }) => file));
  const large = kept.filter(
    ({ permissions }) => permissions?.readings.spec.length === 1 && largeFiles.has(permissions.file),
  );
  note(large, 'permissions above 60 KB may fail on Fast DDS; shorten them with `interlock keystore create --policy`');

  const topicRules = governance.readings.spec.flatMap(({ topics }) => topics);
  if (topicRules.some((rule) => !rule.readControl.value || !rule.writeControl.value)) {
    notes.push('access control is now on for every topic, so a node needs a grant for each that it uses');
  }
  return notes;
}

function signedText(file: string): string {
  return readMessage(readBounded(file), file).xml.replaceAll('\r\n', '\n');
}

function ownGrants({ permissions, subject = '' }: Enclave): Grant[] {
  const grants = permissions?.readings.spec ?? [];
  return grants.filter((grant) => subjectMatch(grant.subject, subject, SPEC) === 'yes');
}

function publishesAll({ rules }: Grant): boolean {
  const blocks = rules.flatMap(({ allow, criteria }) => (allow ? criteria : []));
  return blocks.some(
    ({ operation, topics }) => operation === 'publish' && topics.some(({ pattern }) => /^(rt\/?)?\*$/.test(pattern)),
  );
}

/** Keeps the rules' domains and topics, and raises each setting to its floor. */
function strengthened(xml: string): string {
  return xml
    .replace(/<!--.*?-->/gs, '')
    .replace(/<(\w+)[^<>]*>((?:[^<]|<!\[CDATA\[[^<]*?\]\]>)*)<\/\1\s*>/g, (element, name, text) => {
      const [, enough, otherwise] = FLOORS.find(([setting]) => setting.test(name)) ?? [];
      return enough ? `<${name}>${enough.test(text.trim()) ? text.trim() : otherwise}</${name}>` : element;
    });
}

/**
 * The enclave's own grants under a new subject. The text is edited rather than rebuilt, so each DDS reads the rules as
 * it did before, and the result is read back to be sure of that.
 */
function reissued(enclave: Enclave, subject: string): string {
  const { file, readings } = enclave.permissions as Permissions;
  const own = ownGrants(enclave);
  const isOwn = readings.spec.map((grant) => own.includes(grant));
  const keeps = isOwn.values();
  const xml = signedText(file).replace(/<!--.*?-->|<grant\b(?:<!--.*?-->|.)*?<\/grant\s*>/gs, (text) => {
    if (text.startsWith('<!--') || !keeps.next().value) return '';
    return text.replace(
      /(<!--.*?-->)|<subject_name\b.*?<\/subject_name\s*>/gs,
      (_, comment) => comment ?? `<subject_name>${subject}</subject_name>`,
    );
  });
  const copy = parsePermissions(xml, file);
  const summary = (grants: Grant[]) =>
    JSON.stringify(grants.map((grant) => [contentOf(grant), grant.notBefore, grant.notAfter]));
  for (const { name } of MODELS) {
    const same = summary(copy.readings[name]) === summary(readings[name].filter((_, at) => isOwn[at]));
    if (same && copy.readings[name].every((grant) => grant.subject === subject)) continue;
    throw new InterlockError(
      'unreadable',
      `${file}: its grants cannot be copied exactly; simplify it and sign it again`,
    );
  }
  return xml;
}
