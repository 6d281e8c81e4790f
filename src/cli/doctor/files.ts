import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Finding } from '../../core/boundary/provider.js';
import type { Bundle } from '../../core/manifest/bundle.js';
import type { Manifest } from '../../core/manifest/schema.js';
import { layout } from '../../deployment/files.js';
import { readTrust } from '../../deployment/keys/trust.js';
import { auditDeployment } from '../../nodes/audit.js';
import { compileManifest } from '../../nodes/compile-manifest.js';
import { checkNeeds } from '../../sros2/audit/needs.js';
import { Reach } from '../../sros2/audit/reach.js';
import { openSource } from '../../sros2/audit/source.js';
import { channelsOf } from '../../sros2/channels.js';
import { ddsTopics, OPERATIONS } from '../../sros2/grants.js';
import type { Network } from '../../sros2/names.js';
import { grantsOfPolicy, readPolicyFile } from '../../sros2/policy-file.js';
import { problem } from './finding.js';

const asJson = (value: unknown) => JSON.parse(JSON.stringify(value));

/** Whether the active bundle is what the folder's files would be signed into now. */
export async function bundleFindings(dir: string, bundle: Bundle): Promise<Finding[]> {
  const file = layout.manifest(dir);
  if (!existsSync(file)) return [];
  const { policy } = await compileManifest(dir, file);
  const wanted = asJson(policy.manifest);
  for (const [kind, { safe_action }] of policy.actions) wanted.actions[kind].safe_action = safe_action;
  const keys = readTrust(dir).filter(({ role }) => role !== 'operator');
  const changed = [
    ...(isDeepStrictEqual(asJson(wanted), asJson(bundle.manifest)) ? [] : [file]),
    ...(isDeepStrictEqual(asJson(keys), asJson(bundle.keys)) ? [] : [layout.trust(dir)]),
  ];
  const message = `This has changed since version ${bundle.manifest.version} was signed, and the nodes follow only the bundle.`;
  const build = `interlock bundle build --dir ${dir} && interlock bundle activate --dir ${dir}`;
  const sameVersion = changed.includes(file) && policy.manifest.version === bundle.manifest.version;
  const fix = sameVersion ? `Raise \`version\` in ${file}, then: ${build}` : build;
  return changed.map((each) => problem('stale-bundle', message, fix, each));
}

export async function proofFindings(dir: string): Promise<Finding[]> {
  if (!existsSync(layout.manifest(dir))) return [];
  return (await auditDeployment(dir))
    .flatMap(({ validation }) => validation.findings)
    .filter(({ waived }) => !waived)
    .map((each) => (each.code === 'missing-grant' ? { ...each, fix: `interlock keystore create --dir ${dir}` } : each));
}

/** The proof covers Interlock's own grants. The robot's nodes need theirs too. */
export async function robotGrantFindings(
  dir: string,
  manifest: Manifest,
  { keystore, domain }: Network,
): Promise<Finding[]> {
  const reach = new Reach(await openSource(keystore), domain);
  const policy = join(dir, 'policy.xml');
  const create = `interlock keystore create --dir ${dir}`;
  const ends = channelsOf(manifest).filter(({ role }) => role === 'state' || role === 'target');
  const unreachable = ends.flatMap(({ role, medium, name }) => {
    const operation = role === 'state' ? OPERATIONS[medium].send : OPERATIONS[medium].receive;
    const side = operation === 'subscribe' ? 'subscribe' : 'publish';
    if (ddsTopics(operation, name)[side].every((topic) => reach.routes(side, topic).size > 0)) return [];
    const fix = `Grant it to the robot's enclave in ${policy}, then: ${create}`;
    return [problem('missing-grant', `No enclave may ${operation} ${name}.`, fix, keystore)];
  });
  const declared = Object.entries(existsSync(policy) ? grantsOfPolicy(readPolicyFile(policy)) : {});
  const unsigned = declared.flatMap(([name, grants]) => {
    const enclave = reach.keystore.enclaves.get(name);
    if (!enclave) return [`The keystore has no enclave ${name}.`];
    // Beside a DENY, what a policy allows is not meant to hold in full.
    if (grants.deny?.publish.length || grants.deny?.subscribe.length) return [];
    return checkNeeds(reach, enclave, grants, []).flatMap(({ code, message }) =>
      code === 'missing-grant' ? message : [],
    );
  });
  return [...unreachable, ...unsigned.map((message) => problem('stale-keystore', message, create, policy))];
}
