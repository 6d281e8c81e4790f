import assert from 'node:assert/strict';
import { lstatSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parse } from 'yaml';
import { manifestProblems } from '../../../dist/core/manifest/check.js';
import { createAuthority, issueCertificate, loadAuthority } from '../../../dist/sros2/keystore/certificates.js';
import { governanceXml, permissionsXml } from '../../../dist/sros2/keystore/documents.js';
import { signSmime } from '../../../dist/sros2/keystore/sign.js';
import { writeKeystore } from '../../../dist/sros2/keystore/write.js';
import { interlock, ROOT, scratch } from '../../support/process.js';

export const read = (...path) => readFileSync(join(...path), 'utf8');
export const modeOf = (...path) => lstatSync(join(...path)).mode & 0o777;

/** Grants for a node, with what every node needs. */
export const node = (publish = [], subscribe = []) => ({
  publish: ['ros_discovery_info', ...publish],
  subscribe: ['ros_discovery_info', ...subscribe],
});

export const ROBOT = {
  '/adapter': node(['rt/cmd_vel']),
  '/planner': node(['rt/plan']),
  '/base': node([], ['rt/cmd_vel']),
};

/** Writes files by relative path into a folder, and gives that folder. */
export function tree(files, folder = scratch()) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    rmSync(join(folder, path), { force: true });
    writeFileSync(join(folder, path), text);
  }
  return folder;
}

/** Every file's text, by relative path. */
export function filesOf(folder) {
  const paths = readdirSync(folder, { recursive: true }).filter((path) => !lstatSync(join(folder, path)).isDirectory());
  return Object.fromEntries(paths.sort().map((path) => [path, read(folder, path)]));
}

export async function keystoreOf(enclaves = ROBOT, domain = 0) {
  const folder = join(scratch(), 'keystore');
  await writeKeystore(folder, enclaves, { domain });
  return folder;
}

export function authorityOf(keystore, role) {
  const certificate = read(keystore, `public/${role}_ca.cert.pem`);
  return loadAuthority({ certificate, key: read(keystore, `private/${role}_ca.key.pem`) });
}

/** Edits a document, such as `planner/permissions`, and signs it again. */
export function resign(keystore, document, edit) {
  const xml = edit(read(keystore, `enclaves/${document}.xml`));
  const signed = signSmime(authorityOf(keystore, 'permissions'), xml);
  return tree({ [`enclaves/${document}.xml`]: xml, [`enclaves/${document}.p7s`]: signed }, keystore);
}

/** A keystore with the faults of a stock one: one CA, readable keys, paths as subjects, no origin authentication. */
export function stockKeystore(enclaves = ROBOT) {
  const ca = createAuthority('sros2CA');
  const governance = signSmime(ca, governanceXml(0).replace('_WITH_ORIGIN_AUTHENTICATION', ''));
  const files = { 'enclaves/governance.p7s': governance, 'enclaves/governance.xml': governanceXml(0) };
  for (const role of ['identity', 'permissions']) {
    files[`private/${role}_ca.key.pem`] = ca.key;
    for (const home of ['public', ...Object.keys(enclaves).map((name) => `enclaves${name}`)]) {
      files[`${home}/${role}_ca.cert.pem`] = ca.certificate;
    }
  }
  for (const [name, grants] of Object.entries(enclaves)) {
    const { certificate, key } = issueCertificate(ca, name);
    const xml = permissionsXml(`CN=${name}`, grants, 0);
    files[`enclaves${name}/cert.pem`] = certificate;
    files[`enclaves${name}/key.pem`] = key;
    files[`enclaves${name}/governance.p7s`] = governance;
    files[`enclaves${name}/permissions.xml`] = xml;
    files[`enclaves${name}/permissions.p7s`] = signSmime(ca, xml);
  }
  return tree(files);
}

export function audit(keystore, { topic = '/cmd_vel', proposer = '/planner', domain = 0 } = {}) {
  const flags = ['--topic', topic, '--adapter', '/adapter', '--proposer', proposer, '--domain', `${domain}`, '--json'];
  return interlock(['audit', keystore, ...flags]).json;
}

/** A policy with one profile for each enclave, whose node is named after it. */
export function policyOf(profiles) {
  const enclaves = Object.entries(profiles).map(
    ([path, body]) =>
      `<enclave path="${path}"><profiles><profile ns="/" node="${path.split('/').at(-1)}">\n${body}\n</profile></profiles></enclave>`,
  );
  return `<policy version="0.2.0" xmlns:xi="http://www.w3.org/2001/XInclude"><enclaves>${enclaves.join('\n')}</enclaves></policy>`;
}

export const topics = (qualifiers, ...names) =>
  `<topics ${qualifiers}>${names.map((name) => `<topic>${name}</topic>`).join('')}</topics>`;

/** The mobile base's manifest, with its defaults. */
export function manifestOf(edit = () => {}) {
  const manifest = parse(read(ROOT, 'templates/mobile-base/manifest.yaml'));
  assert.deepEqual(manifestProblems(manifest), []);
  edit(manifest);
  return manifest;
}
