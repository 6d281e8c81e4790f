import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Domain } from '../core/domain.js';
import { InterlockError } from '../core/errors.js';
import { checkSuccession } from '../core/manifest/bundle.js';
import { adapterIds, partiesOf } from '../core/manifest/parties.js';
import { sros2Configuration } from '../sros2/names.js';
import { peekAt } from './bundle-files.js';
import { buildBundle } from './bundles.js';
import { layout, makeStateFolder, writeSigned } from './files.js';
import { changeFolder } from './folder-lock.js';
import { readManifest } from './manifest-file.js';
import { addKey } from './trust.js';

const PACKAGE = fileURLToPath(new URL('../..', import.meta.url));

export interface InitOptions {
  template?: string;
  /** As `/robot1`. */
  namespace?: string;
  /** By default `ROS_DOMAIN_ID`, or 0. */
  domain?: number;
  /** Waives the proof that proposers run as Unix users of their own. For trying things out. */
  singleUser?: boolean;
}

/** Writes a deployment from a template. */
export async function initDeployment(dir: string, options: InitOptions = {}): Promise<void> {
  const { template = 'mobile-base' } = options;
  const policy = join(PACKAGE, 'sros2_policies', `${template}.policy.xml`);
  const ros = existsSync(policy);
  const domain = options.domain ?? Number((ros && process.env.ROS_DOMAIN_ID) || 0);
  const namespace = options.namespace?.replace(/^\/?/, '/').replace(/\/$/, '');
  const templates = readdirSync(join(PACKAGE, 'templates'));
  const refuse = (message: string) => new InterlockError('usage', message);
  if (!templates.includes(template)) throw refuse(`there is no template "${template}"; use ${templates.join(', ')}`);
  if (!ros && (namespace !== undefined || options.domain !== undefined || options.singleUser))
    throw refuse(`--namespace, --domain and --single-user are for ROS 2; leave them out for the ${template} template`);
  if (!/^(\/[A-Za-z_]\w*)*$/.test(namespace ?? '')) throw refuse(`"${namespace}" is no namespace; write it as /robot1`);
  if (!Number.isInteger(domain) || domain < 0 || domain > 232) throw refuse('the domain is a number from 0 to 232');
  const notEmpty = refuse(`${dir} is not empty; give a new folder`);
  if (existsSync(dir) && readdirSync(dir).length > 0) throw notEmpty;
  mkdirSync(dir, { recursive: true });
  await changeFolder(dir, () => {
    // Another `init` may have been quicker.
    if (existsSync(layout.manifest(dir))) throw notEmpty;
    cpSync(join(PACKAGE, 'templates', template), dir, { recursive: true });
  });

  // Edited as text, which keeps the template's comments and layout.
  let text = readFileSync(layout.manifest(dir), 'utf8').replaceAll('domain: 0 }', `domain: ${domain} }`);
  if (namespace) text = text.replace(/^version: .*\n/m, `$&namespace: ${namespace}\n`);
  if (options.singleUser) {
    const waivers = partiesOf(readManifest(layout.manifest(dir)).manifest).map(
      ({ isolation }) =>
        `\n          - { code: shared-user, enclave: ${isolation.credentials}, reason: a trial under one Unix user }`,
    );
    const block = `configuration:\n        keystore: $1\n        domain: $2\n        waivers:${waivers.join('')}`;
    text = text.replace(/configuration: \{ keystore: (\w+), domain: (\d+) \}/g, block);
  }
  writeFileSync(layout.manifest(dir), text);

  if (ros) {
    writeFileSync(
      join(dir, 'policy.xml'),
      readFileSync(policy, 'utf8').replaceAll('ns="/"', `ns="${namespace || '/'}"`),
    );
  }
  await provision(dir);
}

/** Gives a folder that has a manifest all the rest: keys, keystore and an active bundle. */
export async function provision(dir: string, extensions?: Domain[]): Promise<void> {
  const { manifest } = readManifest(layout.manifest(dir));
  await changeFolder(dir, () => {
    for (const role of ['operator', 'approver', 'runtime'] as const) addKey(dir, role, role);
    for (const id of adapterIds(manifest)) addKey(dir, 'adapter', id);
  });
  mkdirSync(layout.inbox(dir), { recursive: true });
  makeStateFolder(dir);
  const { bundle } = await buildBundle(dir, extensions);
  await changeFolder(dir, async () => {
    const live = peekAt(layout.bundle(dir, 'active'));
    if (live) checkSuccession(live, bundle);
    writeSigned(layout.bundle(dir, 'active'), bundle.signed);
    if (!manifest.execution_boundaries.some(sros2Configuration)) return;
    await (await import('../sros2/keystore/deployment.js')).createFromDeployment(dir, manifest);
  });
}
