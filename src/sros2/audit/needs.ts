import { grantsInForce, verdictUnder } from '../documents/evaluate.js';
import { globMatches } from '../documents/glob.js';
import { CYCLONE, eachModel, MODELS, SPEC } from '../documents/models.js';
import type { Grant } from '../documents/permissions.js';
import { inDomains } from '../documents/reader.js';
import { oldestVersionMatches } from '../documents/subject.js';
import { SIDES, type Topics } from '../grants.js';
import { type AuditFault, dateOf, EXPIRY_WARNING_MS, fault, oneWayDeny } from './findings.js';
import type { Enclave } from './keystore.js';
import type { Reach } from './reach.js';

/** Checks that an enclave can do its job: every model accepts it with its own files, and no peer has revoked it. */
export function checkNeeds(
  { keystore: { at }, domain }: Reach,
  enclave: Enclave,
  needs: Topics,
  peers: Enclave[],
): AuditFault[] {
  const { name, subject, certificate, permissions, governance } = enclave;
  if (!subject || !permissions) return [];
  const faults: AuditFault[] = [];
  // A grant that only newer versions match is of no use to a node on an older one.
  const readings = eachModel((model) =>
    permissions.readings[model.name].filter((each) => oldestVersionMatches(each.subject, subject, model)),
  );
  const usable = { ...permissions, readings };
  const [grant] = grantsInForce(readings.cyclonedds, subject, at, CYCLONE);
  const refusal = (operation: keyof Topics, topic: string): { reason: string; line: number | null } | undefined => {
    const question = { operation, topic, domain, subject, at };
    const verdicts = MODELS.map((model) => verdictUnder(usable, question, model, governance));
    return verdicts.find(({ allowed }) => !allowed) ?? topicRefusal(grant, domain, topic);
  };

  const missing = SIDES.flatMap((operation) =>
    needs[operation].flatMap((topic) => {
      const found = refusal(operation, topic);
      return found ? [{ what: `${operation} ${topic}`, file: permissions.file, ...found }] : [];
    }),
  );
  if (missing[0]) {
    const message = `In domain ${domain}, ${name} cannot ${missing.map(({ what }) => what).join(', ')}: ${missing[0].reason}.`;
    faults.push(fault('missing-grant', missing[0], message, name));
  }
  const [current] = grantsInForce(permissions.readings.spec, subject, at, SPEC);
  if (current && at >= current.notAfter.utc - EXPIRY_WARNING_MS) {
    const message = `The grant of ${name} expires at ${dateOf(current.notAfter.utc)}.`;
    faults.push(fault('expires-soon', { file: permissions.file, line: current.line }, message, name));
  }
  for (const list of new Set([enclave, ...peers].map(({ revocations }) => revocations))) {
    if (!list?.serials.has(certificate?.serial as string)) continue;
    faults.push(fault('revoked-certificate', list, `This list revokes the certificate of ${name}.`, name));
  }
  return faults;
}

/** Warns of a topic that an enclave is allowed one way, and that its own Cyclone DDS 0.10 will not create. */
export function checkOneWayDeny({ keystore: { at }, domain }: Reach, enclave: Enclave, topic: string): AuditFault[] {
  const { name, subject, permissions } = enclave;
  if (!subject || !permissions || !enclave.folder) return [];
  const [grant] = grantsInForce(permissions.readings.cyclonedds, subject, at, CYCLONE);
  const refusal = topicRefusal(grant, domain, topic);
  return refusal ? [oneWayDeny({ file: permissions.file, line: refusal.line }, name, topic)] : [];
}

/** Cyclone DDS creates a topic only if the first rule that names it allows, whichever operation that rule is about. */
function topicRefusal(
  grant: Grant | undefined,
  domain: number,
  topic: string,
): { reason: string; line: number } | undefined {
  const rule = grant?.rules.find(
    ({ domains, criteria }) =>
      inDomains(domains, domain) &&
      criteria.some(
        ({ operation, topics }) =>
          operation !== 'relay' && topics.some(({ pattern }) => globMatches(pattern, topic, CYCLONE.globs)),
      ),
  );
  return rule && !rule.allow
    ? { reason: 'Cyclone DDS refuses a topic that a deny rule names first', line: rule.line }
    : undefined;
}
