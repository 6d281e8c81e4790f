import { join } from 'node:path';
import { type Command, Option } from 'commander';
import { InterlockError } from '../../core/errors.js';
import type { Written } from '../../sros2/keystore/write.js';
import { domainOption, repeated } from '../dds-options.js';
import { answer, describe, describeGroup } from '../verb.js';

interface Options {
  json?: boolean;
  policy?: string;
  dir?: string;
  domain?: number;
  enclave?: string[];
  allPublic?: boolean;
}

export function define(command: Command): void {
  const createExample = 'interlock keystore create keystore --policy policy.xml';
  describeGroup(command, 'Create, harden or export an SROS 2 keystore.', createExample);

  const createSummary = 'Write a keystore from a policy or a deployment, or bring one up to date.';
  const dir = new Option('--dir <dir>', "a deployment: its manifest's needs, and its policy.xml");
  describe(command.command('create'), createSummary, createExample)
    .argument('[keystore]', 'the folder to write, with --policy')
    .option('--policy <file>', 'an SROS 2 policy')
    .addOption(domainOption("the DDS domain (default: the keystore's own, else ROS_DOMAIN_ID, else 0)"))
    .addOption(dir.conflicts(['policy', 'domain']))
    .action(create);

  const hardenSummary = 'Copy the grants of a `ros2 security` keystore into a new one that can be proven.';
  describe(command.command('harden'), hardenSummary, 'interlock keystore harden keystore hardened')
    .argument('<keystore>', 'is only read')
    .argument('<new>', 'a new or empty folder')
    .action(harden);

  const exportExample = 'interlock keystore export keystore planner-host --enclave /planner';
  describe(command.command('export'), "Copy one host's enclaves, without any other private key.", exportExample)
    .argument('<keystore>', 'is only read')
    .argument('<new>', 'a new or empty folder')
    .option('--enclave <path>', 'an enclave that runs on the host (repeatable)', repeated)
    .option('--all-public', "add every enclave's public files, which the runtime and `audit` need")
    .action(exportEnclaves);
}

async function create(keystore: string | undefined, options: Options): Promise<void> {
  const keystores = await write(keystore, options);
  const { listed } = await import('../../sros2/audit/findings.js');
  const { findingsText } = await import('../../sros2/report/text.js');
  const lines: string[] = [];
  for (const { keystore: path, domain, created, updated, unchanged, rotated, warnings } of keystores) {
    lines.push(`${path}, domain ${domain}`);
    const groups = { 'new keys': created, 'new permissions': updated, 'same grants': unchanged };
    for (const [what, names] of Object.entries(groups)) {
      if (names.length > 0) lines.push(`  ${what}: ${listed(names, 8)}`);
    }
    if (rotated) {
      lines.push(`Replaced the permissions CA, because ${rotated}.`);
      lines.push('Export to every host again and restart every node: until then the old grants hold there.');
    } else if (updated.length > 0) {
      lines.push('Restart the nodes that have new permissions.');
    }
    lines.push(...findingsText(warnings));
  }
  answer(options, { keystores }, () => lines.join('\n'));
}

async function write(keystore: string | undefined, { policy, dir, domain }: Options): Promise<Written[]> {
  if (keystore && policy) {
    const { grantsOfPolicy, readPolicyFile } = await import('../../sros2/policy-file.js');
    const { writeKeystore } = await import('../../sros2/keystore/write.js');
    return [await writeKeystore(keystore, grantsOfPolicy(readPolicyFile(policy)), { domain })];
  }
  if (keystore || !dir) throw new InterlockError('usage', 'give either KEYSTORE --policy FILE, or --dir DIR alone');
  const { createFromDeployment } = await import('../../sros2/keystore/deployment.js');
  const { readManifest } = await import('../../deployment/manifest/read.js');
  const { changeFolder } = await import('../../deployment/folder-lock.js');
  const { manifest } = readManifest(join(dir, 'manifest.yaml'));
  const written = await changeFolder(dir, () => createFromDeployment(dir, manifest));
  if (written.length === 0) throw new InterlockError('usage', `no boundary in ${dir} is protected by builtin.sros2`);
  return written;
}

async function harden(source: string, target: string, options: Options): Promise<void> {
  const { hardenKeystore } = await import('../../sros2/keystore/harden.js');
  const result = await hardenKeystore(source, target);
  const done = `Wrote ${target}, with two new CAs and a new key for each enclave (${result.enclaves.length}).`;
  const next = 'Move every node to it at once: old and new do not talk to each other.';
  answer(options, result, () => [done, ...result.notes.map((note) => `  ${note}`), next].join('\n'));
}

async function exportEnclaves(source: string, target: string, options: Options): Promise<void> {
  const { enclave = [], allPublic } = options;
  if (enclave.length === 0 && !allPublic) throw new InterlockError('usage', 'give --enclave, --all-public or both');
  const { exportKeystore } = await import('../../sros2/keystore/export.js');
  const result = await exportKeystore(source, target, enclave, allPublic);
  const keys = enclave.length > 0 ? `the keys of ${result.enclaves.join(', ')}` : 'no private key';
  const rest = result.complete
    ? " and every enclave's public files."
    : '. For the runtime or an audit, add --all-public.';
  answer(options, result, () => `Wrote ${target}, with ${keys}${rest}`);
}
