import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { InterlockError } from '../../../core/errors.js';
import { CYCLONE_INTERNAL } from '../cyclone-settings.js';
import type { NodeOptions } from '../driver.js';
import { dds, plugins } from './library.js';
import { check, dropNotAllowedWarnings, releaseLog } from './log.js';
import { setUserData, withQos } from './qos.js';
import { keepAlive } from './wake.js';

const ALREADY_EXISTS = -4;
const configuration = (xml: string): string => `<CycloneDDS><Domain>${xml}</Domain></CycloneDDS>`;
/**
 * CYCLONEDDS_URI overrides these.
 * The lease stays at the 10 s of other nodes: when it runs out on one side only, the two never authenticate again.
 */
const DEFAULTS = configuration(`
  <Discovery><SPDPInterval>1s</SPDPInterval></Discovery>
  <Internal>${CYCLONE_INTERNAL}<WriteBatch>true</WriteBatch></Internal>`);
const LOCALHOST = configuration('<General><Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces></General>');

const FILES = {
  'dds.sec.auth.identity_ca': 'identity_ca.cert.pem',
  'dds.sec.auth.identity_certificate': 'cert.pem',
  'dds.sec.auth.private_key': 'key.pem',
  'dds.sec.access.permissions_ca': 'permissions_ca.cert.pem',
  'dds.sec.access.governance': 'governance.p7s',
  'dds.sec.access.permissions': 'permissions.p7s',
};
const PLUGIN_ROLES = { auth: 'authentication', access: 'access_control', crypto: 'crypto' } as const;

const domains = new Map<number, { handle: number; folder: string }>();
/** The domain of each open participant. */
const participants = new Map<number, number>();

// Cyclone's threads must stop before the C runtime unloads OpenSSL under them.
process.on('exit', () => {
  for (const participant of participants.keys()) deleteParticipant(participant);
  releaseLog();
});

export function createParticipant({ domain, security: { keystore, enclave } }: NodeOptions): number {
  const folder = join(resolve(keystore), 'enclaves', enclave);
  const properties = securityProperties(folder);
  joinDomain(domain, folder);
  const participant = withQos((qos) => {
    for (const [name, value] of properties) dds.qset_prop(qos, name, value);
    setUserData(qos, `enclave=${enclave};`);
    return dds.create_participant(domain, qos, null);
  });
  if (participant < 0) releaseDomain(domain);
  check(participant, `join domain ${domain} with the keys in ${folder}`);
  participants.set(participant, domain);
  dropNotAllowedWarnings();
  keepAlive(true);
  return participant;
}

export function deleteParticipant(participant: number): void {
  const domain = participants.get(participant);
  if (domain === undefined) return;
  participants.delete(participant);
  dds.delete(participant);
  releaseDomain(domain);
  dropNotAllowedWarnings();
  keepAlive(participants.size > 0);
}

function securityProperties(folder: string): Map<string, string> {
  const properties = new Map<string, string>();
  for (const [property, name] of Object.entries(FILES)) {
    const file = join(folder, name);
    if (!existsSync(file)) {
      throw new InterlockError('unreadable', `${file} is missing. Check the keystore's path and the enclave's name.`);
    }
    properties.set(property, `file:${file}`);
  }
  const revoked = join(folder, 'crl.pem');
  if (existsSync(revoked)) properties.set('org.eclipse.cyclonedds.sec.auth.crl', `file:${revoked}`);
  for (const [plugin, role] of Object.entries(PLUGIN_ROLES)) {
    properties.set(`dds.sec.${plugin}.library.path`, plugins[plugin as keyof typeof plugins].file);
    properties.set(`dds.sec.${plugin}.library.init`, `init_${role}`);
    properties.set(`dds.sec.${plugin}.library.finalize`, `finalize_${role}`);
  }
  return properties;
}

/** Cyclone gives every participant in a process's domain the permissions of the first, so enclaves cannot share one. */
function joinDomain(domain: number, folder: string): void {
  if (domains.get(domain)?.folder === folder) return;
  const { ROS_LOCALHOST_ONLY, CYCLONEDDS_URI } = process.env;
  const sources = [DEFAULTS];
  if (ROS_LOCALHOST_ONLY === '1') sources.push(LOCALHOST);
  if (CYCLONEDDS_URI) sources.push(CYCLONEDDS_URI);
  const handle = domains.has(domain) ? ALREADY_EXISTS : dds.create_domain(domain, sources.join(','));
  if (handle === ALREADY_EXISTS) {
    throw new InterlockError(
      'usage',
      `This process is already in domain ${domain}, and Cyclone DDS holds one enclave's permissions at a time. Run ${folder} in a process of its own.`,
    );
  }
  check(handle, `start domain ${domain} (see CYCLONEDDS_URI)`);
  domains.set(domain, { handle, folder });
}

function releaseDomain(domain: number): void {
  if ([...participants.values()].includes(domain)) return;
  dds.delete(domains.get(domain)?.handle ?? 0);
  domains.delete(domain);
}
