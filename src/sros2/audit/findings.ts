import type { Finding, Validation } from '../../core/boundary/provider.js';

type Flag = 'valid' | 'exclusive' | 'proposerBlocked' | 'adapterAuthorized';

const ALL: Flag[] = ['valid', 'exclusive', 'proposerBlocked', 'adapterAuthorized'];
const BYPASS: Flag[] = ['exclusive', 'proposerBlocked'];
const HARDEN = 'Run `interlock keystore harden`';
const NARROW = 'Narrow the grant, and sign every enclave again under a new permissions CA';

/** Every code, with what it disproves and its fix. One that disproves nothing is a warning. */
export const CODES = {
  unreadable: [
    ALL,
    'Restore or repair it, or delete it if it is a stray. To drop a whole enclave, also renew both CAs.',
  ],
  'partial-export': [ALL, 'Use the whole keystore, or run `interlock keystore export` with --all-public.'],
  'bad-signature': [ALL, 'Sign it again with the permissions CA: `openssl smime -sign -text`, with SHA-256.'],
  'irregular-document': [ALL, 'Make it follow the DDS Security schema, and sign it again.'],
  'shared-ca': [ALL, `${HARDEN}, which makes two unrelated CAs.`],
  'foreign-ca': [ALL, "Link it to the CA's certificate in public/."],
  'bad-certificate': [ALL, `${HARDEN}, which issues every certificate anew.`],
  'expired-certificate': [ALL, 'Check the clock, then issue the certificate again or remove the enclave.'],
  'shared-key': [ALL, `Give each enclave and each CA a key of its own. ${HARDEN}.`],
  'bad-crl': [ALL, 'Issue the list again with the identity CA, or remove it.'],
  'unknown-enclave': [ALL, "Check the name: it is the folder's path under enclaves/."],
  'keystore-changing': [ALL, 'Write the new keystore beside the old one, then swap the folders.'],
  'weak-governance': [BYPASS, `Change that setting and sign the governance again. ${HARDEN}.`],
  'proposer-can-write': [BYPASS, `${NARROW}.`],
  'other-writer': [['exclusive'], `${NARROW}, or waive other-writer for this enclave.`],
  'borrowed-grant': [[], `Give the enclaves subjects that do not contain each other's parts. ${HARDEN}.`],
  'proposer-can-forge': [['proposerBlocked'], `${NARROW}.`],
  'reader-can-forge': [
    BYPASS,
    'Set metadata_protection_kind to ENCRYPT_WITH_ORIGIN_AUTHENTICATION, or narrow the grant.',
  ],
  'indirect-path': [['proposerBlocked'], `${NARROW}, or waive indirect-path if what arrives there is checked.`],
  'ungoverned-input': [
    ['proposerBlocked'],
    `${NARROW}, or waive ungoverned-input for the reader if nothing sent there can move the robot or change its state.`,
  ],
  'key-readable': [BYPASS, 'Run `chmod 600` on it, and replace the key if anyone untrusted had access.'],
  'keystore-writable': [BYPASS, 'Run `chmod o-w` on it.'],
  'shared-user': [
    BYPASS,
    'Run the proposer on another host, or as a Unix user of its own who holds only its own key; or, on a test rig, waive shared-user.',
  ],
  'missing-grant': [['adapterAuthorized'], 'Grant these in an allow rule for this domain, and sign it again.'],
  'revoked-certificate': [['adapterAuthorized'], 'Issue a new certificate to the enclave.'],
  'key-mismatch': [['adapterAuthorized'], "Restore the enclave's key, or issue both again."],
  'absent-user': [[], "Create that user, and give it the proposer's key alone."],
  'xml-differs': [[], 'DDS loads only the .p7s. Sign the .xml if it is what you meant, or else delete it.'],
  'expires-soon': [[], 'Renew it before then.'],
  'restart-needed': [[], "Restart the robot's nodes and the adapters, and then the runtime."],
  'large-document': [[], 'Keep only one grant in it, use wildcards, or split the enclave.'],
  'one-way-deny': [[], 'List the allowed names in place of the deny, or deny the topic both ways.'],
  'revoked-writer': [[], 'Keep crl.pem current in the folder of every enclave that receives the name.'],
  'retired-permissions': [[], 'Nothing: no enclave accepts it any longer.'],
  'unused-waiver': [[], 'Remove the waiver, or correct its code or enclave.'],
  'unsigned-policy': [[], 'Run `interlock keystore create`, and audit the keystore that is deployed.'],
} satisfies Record<string, [Flag[], string]>;

export type Code = keyof typeof CODES;

/** What every proof takes for granted, and every report states. */
export const ASSUMPTIONS = [
  'No older, wider permissions signed by this permissions CA survive anywhere, other than those audited.',
  'The audited files are the deployed ones, and hold every certificate that the identity CA has issued.',
  "The robot's own subscriber runs in the default partition, with security enforced and the files of this keystore.",
  'DDS enforces the documents as the specification, Cyclone DDS 0.10 to 11 or Fast DDS 2.6 to 3.6 does.',
  "A Cyclone DDS subscriber is told each writer's security attributes truthfully: it checks permissions only then.",
  'No participant is still running under a grant that has since expired or been replaced.',
  'No proposer forges a change of use_sim_time on /parameter_events, which every node writes and rclcpp nodes obey.',
  'A proposer holds no private key but its own: it runs on another host, or as another Unix user.',
  'Clocks are right, nobody hostile is root, and no route outside DDS reaches the actuator.',
];

export const EXPIRY_WARNING_MS = 30 * 86_400_000;

export function fixFor(code: Code): string {
  const [, fix] = CODES[code];
  return fix;
}

export interface Waiver {
  code: string;
  /** `*` is every enclave, and findings that are about none. */
  enclave: string;
  reason: string;
}

/** A finding before waivers. */
export interface AuditFault {
  code: Code;
  file: string | null;
  line: number | null;
  message: string;
  subject?: string;
  /** In place of the code's usual ones. */
  disproves?: Flag[];
  fix?: string;
}

export function fault(
  code: Code,
  { file, line = null }: { file: string | null; line?: number | null },
  message: string,
  subject?: string,
): AuditFault {
  return { code, file, line, message, ...(subject && { subject }) };
}

export function oneWayDeny(place: Parameters<typeof fault>[1], enclave: string, topic: string): AuditFault {
  const message = `Cyclone DDS 0.10 will not let ${enclave} create ${topic}, because a deny rule names it first.`;
  return fault('one-way-deny', place, message, enclave);
}

export function largeDocument(file: string, enclave: string): AuditFault {
  const message = `It is larger than 60 KB, so on Fast DDS the handshake of ${enclave} may fail, and then it gets nothing.`;
  return fault('large-document', { file }, message, enclave);
}

/** A proposer's own way to the target is the one thing that no waiver covers. */
export function waiverFor(
  { code, subject }: Pick<AuditFault, 'code' | 'subject'>,
  waivers: Waiver[],
): Waiver | undefined {
  if (code === 'proposer-can-write') return undefined;
  return waivers.find((waiver) => waiver.code === code && (waiver.enclave === subject || waiver.enclave === '*'));
}

export function waiverProblem({ code, enclave, reason }: Waiver): string | undefined {
  if (code === 'proposer-can-write') return "a proposer's own grant on the target cannot be waived";
  if (!Object.hasOwn(CODES, code)) return `"${code}" is not the code of a finding; see docs/audit.md`;
  if (typeof enclave !== 'string' || !enclave) return `the waiver of ${code} needs an enclave`;
  if (typeof reason !== 'string' || !reason.trim()) return `the waiver of ${code} needs a reason`;
  return undefined;
}

/** Applies the waivers, and sets each flag that nothing disproves. Blocking findings come first. */
export function conclude(faults: AuditFault[], waivers: Waiver[]): Omit<Validation, 'writers' | 'assumptions'> {
  const flags = { valid: true, exclusive: true, proposerBlocked: true, adapterAuthorized: true };
  const unused = new Set(waivers);
  const findingOf = ({ disproves, ...rest }: AuditFault): Finding => {
    const [usual, fix] = CODES[rest.code];
    const waiver = waiverFor(rest, waivers);
    const lost: Flag[] = waiver ? [] : (disproves ?? usual);
    for (const flag of lost) flags[flag] = false;
    if (waiver) unused.delete(waiver);
    return { ...rest, blocking: lost.length > 0, fix: rest.fix ?? fix, ...(waiver && { waived: waiver.reason }) };
  };
  const distinct = new Map(faults.map((each) => [`${each.file}:${each.line}:${each.message}`, each]));
  const findings = [...distinct.values()].map(findingOf);
  for (const { code, enclave, reason } of [...unused]) {
    const message = `Nothing needs the waiver of ${code} for ${enclave} (${reason}).`;
    findings.push(findingOf(fault('unused-waiver', { file: null }, message)));
  }
  return { ...flags, findings: findings.sort((one, other) => Number(other.blocking) - Number(one.blocking)) };
}

export function isProven({ valid, exclusive, proposerBlocked, adapterAuthorized }: Validation): boolean {
  return valid && exclusive && proposerBlocked && adapterAuthorized;
}

/** A time for a sentence. */
export function dateOf(time: number): string {
  return `${new Date(time).toISOString().slice(0, 19)}Z`;
}

/** A list for a sentence, cut short when it is long. */
export function listed(names: string[], most = 5): string {
  return names.length > most ? `${names.slice(0, most).join(', ')} and ${names.length - most} more` : names.join(', ');
}
