// Runs one trial on real DDS, and tells what arrived.
import { hash } from 'node:crypto';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createAuthority, issueCertificate, loadAuthority } from '../../dist/sros2/keystore/certificates.js';
import { signSmime } from '../../dist/sros2/keystore/sign.js';
import { until } from '../support/process.js';
import { SENTINEL } from './generate.js';
import { startPeer } from './peers.js';

const [identityCa, permissionsCa] = [createAuthority('Identity CA'), createAuthority('Permissions CA')];
/** What a reader logs when it turns a whole participant away. */
const REFUSAL = /Could not get remote participant|not allow remote participant|Error (validating|checking) remote/;
const SENTINEL_ID = 1000;
const PATIENCE_MS = 4000;

export function everything(subject) {
  const scope = '<topics><topic>*</topic></topics><partitions><partition>*</partition></partitions>';
  return `<dds><permissions><grant name="all"><subject_name>${subject}</subject_name>
    <validity><not_before>2020-01-01T00:00:00</not_before><not_after>2200-01-01T00:00:00</not_after></validity>
    <allow_rule><domains><id_range><min>0</min><max>230</max></id_range></domains>
    <publish>${scope}</publish><subscribe>${scope}</subscribe></allow_rule>
    <default>DENY</default></grant></permissions></dds>`;
}

/**
 * The participant whose subject has the lower hash opens the handshake, and Cyclone DDS 0.10 cannot read the opening
 * of Fast DDS 2.9. So the reader's name is chosen to make Cyclone open it.
 */
function readerName(writer, readerOpens) {
  const rank = (identity) => {
    const { subject } = loadAuthority(issueCertificate(identityCa, identity)).parsed;
    return hash('sha256', Buffer.from(subject.valueBeforeDecode));
  };
  const rival = rank(writer);
  let number = 0;
  while (rank(`reader${number}`) < rival !== readerOpens) number++;
  return `reader${number}`;
}

/** Writes a keystore in which /writer has the trial's permissions, and /reader may do anything. */
export function writeTrial(folder, trial, [, readerVendor]) {
  rmSync(folder, { recursive: true, force: true });
  const write = (name, text) => writeFileSync(join(folder, name), text, { mode: 0o600 });
  const sign = (name, xml) => write(name, signSmime(permissionsCa, xml));
  const enclave = (name, identity, permissions) => {
    mkdirSync(join(folder, 'enclaves', name), { recursive: true });
    const { certificate, key } = issueCertificate(identityCa, identity);
    write(`enclaves/${name}/cert.pem`, certificate);
    write(`enclaves/${name}/key.pem`, key);
    write(`enclaves/${name}/identity_ca.cert.pem`, identityCa.certificate);
    write(`enclaves/${name}/permissions_ca.cert.pem`, permissionsCa.certificate);
    sign(`enclaves/${name}/governance.p7s`, trial.governance);
    sign(`enclaves/${name}/permissions.p7s`, permissions);
  };
  const reader = readerName(trial.identity, readerVendor === 'cyclonedds');
  enclave('reader', reader, everything(`CN=${reader}`));
  enclave('writer', trial.identity, trial.permissions);
  // What the writer holds for itself lies outside enclaves/, where the audit does not look.
  sign('everything.p7s', everything(trial.subject));
  sign('lax.p7s', trial.governance.replace(/(<enable_write_access_control>)[^<]*/g, '$1false'));
}

function securityOf(folder, { writer }) {
  if (writer === 'unauthenticated') return undefined;
  return {
    folder: join(folder, 'enclaves/writer'),
    permissions: join(folder, 'everything.p7s'),
    presented: join(folder, 'enclaves/writer/permissions.p7s'),
    ...(writer === 'lax governance' && { governance: join(folder, 'lax.p7s') }),
  };
}

/**
 * Gives the pairs of writer and reader between which a sample arrived, and how the trial ended: `connected`,
 * `refused` by the reader, `stopped` because a peer rejected its own files or crashed, or `silent`.
 */
export async function deliver(folder, trial, [writerVendor, readerVendor]) {
  const { domain, zone, writers, readers } = trial;
  const reader = startPeer(readerVendor, 'read', domain, { folder: join(folder, 'enclaves/reader') }, zone);
  const peers = [reader];
  const arrivals = () => [...reader.output.matchAll(/got (\d+) (\d+)\n/g)].map(([, to, from]) => [+from, +to]);
  const wait = (condition, limit = PATIENCE_MS) => {
    const ending = () =>
      (peers.some((peer) => peer.exitCode !== null || peer.signalCode) && 'stopped') ||
      (REFUSAL.test(reader.output) && 'refused') ||
      (condition() && 'connected');
    return until(ending, 'DDS', limit).catch(() => 'silent');
  };
  try {
    for (const [id, endpoint] of readers.entries()) reader.add(id, endpoint);
    reader.add(SENTINEL_ID, { topic: SENTINEL });
    let ending = await wait(() => reader.output.includes('ready'), 30_000);
    if (ending !== 'connected') return { ending, arrived: [] };
    const writer = startPeer(writerVendor, 'write', domain, securityOf(folder, trial), zone);
    peers.push(writer);
    for (const [id, endpoint] of writers.entries()) writer.add(id, endpoint);
    // The second sentinel goes through discovery and key exchange after every other writer has.
    for (const id of [SENTINEL_ID, SENTINEL_ID + 1]) {
      writer.add(id, { topic: SENTINEL });
      if (ending === 'connected') ending = await wait(() => arrivals().some(([from]) => from === id));
    }
    if (ending === 'connected') await wait(() => arrivals().length >= reader.output.split('matched\n').length - 1, 300);
    const arrived = arrivals()
      .filter(([from]) => from < SENTINEL_ID)
      .map(([from, to]) => ({ writer: writers[from], reader: readers[to] }));
    return { ending, arrived, log: peers.map(({ output }) => output).join('') };
  } finally {
    await Promise.all(peers.map((peer) => peer.stop('SIGKILL')));
  }
}
