import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { InterlockError } from '../../core/errors.js';
import { partiesOf } from '../../core/manifest/parties.js';
import { layout } from '../files.js';
import { changeFolder } from '../folder-lock.js';
import { readManifest } from './read.js';

const PACKAGE = fileURLToPath(new URL('../../..', import.meta.url));
const MAX_DOMAIN_ID = 232;

export interface InitOptions {
  template?: string;
  /** As `/robot1`. */
  namespace?: string;
  /** By default `ROS_DOMAIN_ID`, or 0. */
  domain?: number;
  /** Waives the proof that proposers run as Unix users of their own. For trying things out. */
  singleUser?: boolean;
}

const usage = (message: string): InterlockError => new InterlockError('usage', message);

/** Copies a template into a new folder. A template that has an SROS 2 policy also takes the other options. */
export async function writeTemplate(dir: string, options: InitOptions): Promise<void> {
  const { template = 'mobile-base', singleUser } = options;
  const templates = readdirSync(join(PACKAGE, 'templates'));
  if (!templates.includes(template)) throw usage(`there is no template "${template}"; use ${templates.join(', ')}`);

  const policyFile = join(PACKAGE, 'sros2_policies', `${template}.policy.xml`);
  if (!existsSync(policyFile)) {
    if (options.namespace !== undefined || options.domain !== undefined || singleUser) {
      throw usage(`--namespace, --domain and --single-user are for ROS 2; leave them out for the ${template} template`);
    }
    return copyTemplate(dir, template);
  }

  const namespace = options.namespace?.replace(/^\/?/, '/').replace(/\/$/, '') ?? '';
  if (!/^(\/[A-Za-z_]\w*)*$/.test(namespace)) throw usage(`"${namespace}" is no namespace; write it as /robot1`);
  const domain = options.domain ?? Number(process.env.ROS_DOMAIN_ID || 0);
  if (!Number.isInteger(domain) || domain < 0 || domain > MAX_DOMAIN_ID) {
    throw usage(`the domain is a number from 0 to ${MAX_DOMAIN_ID}`);
  }
  await copyTemplate(dir, template);

  // The manifest is edited as text, which keeps the template's comments and layout.
  const manifestFile = layout.manifest(dir);
  let text = readFileSync(manifestFile, 'utf8').replaceAll('domain: 0 }', `domain: ${domain} }`);
  if (namespace) text = text.replace(/^version: .*\n/m, `$&namespace: ${namespace}\n`);
  if (singleUser) text = withSharedUserWaivers(text, manifestFile);
  writeFileSync(manifestFile, text);

  const policy = readFileSync(policyFile, 'utf8').replaceAll('ns="/"', `ns="${namespace || '/'}"`);
  writeFileSync(join(dir, 'policy.xml'), policy);
}

async function copyTemplate(dir: string, template: string): Promise<void> {
  const notEmpty = usage(`${dir} is not empty; give a new folder`);
  if (existsSync(dir) && readdirSync(dir).length > 0) throw notEmpty;
  mkdirSync(dir, { recursive: true });
  await changeFolder(dir, () => {
    // Another `init` may have been quicker.
    if (existsSync(layout.manifest(dir))) throw notEmpty;
    cpSync(join(PACKAGE, 'templates', template), dir, { recursive: true });
  });
}

function withSharedUserWaivers(text: string, manifestFile: string): string {
  const waivers = partiesOf(readManifest(manifestFile).manifest).map(
    ({ isolation }) =>
      `\n          - { code: shared-user, enclave: ${isolation.credentials}, reason: a trial under one Unix user }`,
  );
  const block = `configuration:\n        keystore: $1\n        domain: $2\n        waivers:${waivers.join('')}`;
  return text.replace(/configuration: \{ keystore: (\w+), domain: (\d+) \}/g, block);
}
