import { join } from 'node:path';
import { type Command, Option } from 'commander';
import { InterlockError } from '../../core/errors.js';
import type { Written } from '../../sros2/keystore/write.js';
import { domainOption, repeated } from '../dds-options.js';
import { answer, type Define, describe } from '../verb.js';

interface Options {
  json?: boolean;
  policy?: string;
  dir?: string;
  domain?: number;
  enclave?: string[];
  allPublic?: boolean;
}

export const define: Define = (command) => {
  command
    .description('Create, harden or export an SROS 2 keystore.')
    .addHelpText('after', '\nExample:\n  interlock keystore create keystore --policy policy.xml');
  defineCreate(command.command('create'));
  defineHarden(command.command('harden'));
  defineExport(command.command('export'));
};

const defineCreate = (command: Command) =>
  describe(
    command,
    'Write a keystore from a policy or a deployment, or bring one up to date.',
    'interlock keystore create keystore --policy policy.xml',
  )
    .argument('[keystore]', 'the folder to write, with --policy')
    .option('--policy <file>', 'an SROS 2 policy')
    .addOption(domainOption("the DDS domain (default: the keystore's own, else ROS_DOMAIN_ID, else 0)"))
    .addOption(
      new Option('--dir <dir>', "a deployment: its manifest's needs, and its policy.xml").conflicts([
        'policy',
        'domain',
      ]),
    )
    .action(async (keystore: string | undefined, options: Options) => {
      const keystores = await create(keystore, options);
      const { listed } = await import('../../sros2/audit/findings.js');
      const { findingsText } = await import('../../sros2/report/text.js');
      const lines = ({ keystore, domain, created, updated, unchanged, rotated, warnings }: Written) => [
        `${keystore}, domain ${domain}`,
        ...Object.entries({ 'new keys': created, 'new permissions': updated, 'same grants': unchanged })
          .filter(([, names]) => names.length > 0)
          .map(([what, names]) => `  ${what}: ${listed(names, 8)}`),
        ...(rotated
          ? [
              `Replaced the permissions CA, because ${rotated}.`,
              'Export to every host again and restart every node: until then the old grants hold there.',
            ]
          : []),
        ...(!rotated && updated.length > 0 ? ['Restart the nodes that have new permissions.'] : []),
        ...findingsText(warnings),
      ];
      answer(options, { keystores }, () => keystores.flatMap(lines).join('\n'));
    });

async function create(keystore: string | undefined, { policy, dir, domain }: Options): Promise<Written[]> {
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

const defineHarden = (command: Command) =>
  describe(
    command,
    'Copy the grants of a `ros2 security` keystore into a new one that can be proven.',
    'interlock keystore harden keystore hardened',
  )
    .argument('<keystore>', 'is only read')
    .argument('<new>', 'a new or empty folder')
    .action(async (source: string, target: string, options: Options) => {
      const { hardenKeystore } = await import('../../sros2/keystore/harden.js');
      const result = await hardenKeystore(source, target);
      const done = `Wrote ${target}, with two new CAs and a new key for each enclave (${result.enclaves.length}).`;
      const next = 'Move every node to it at once: old and new do not talk to each other.';
      answer(options, result, () => [done, ...result.notes.map((note) => `  ${note}`), next].join('\n'));
    });

const defineExport = (command: Command) =>
  describe(
    command,
    "Copy one host's enclaves, without any other private key.",
    'interlock keystore export keystore planner-host --enclave /planner',
  )
    .argument('<keystore>', 'is only read')
    .argument('<new>', 'a new or empty folder')
    .option('--enclave <path>', 'an enclave that runs on the host (repeatable)', repeated)
    .option('--all-public', "add every enclave's public files, which the runtime and `audit` need")
    .action(async (source: string, target: string, options: Options) => {
      const { enclave = [], allPublic } = options;
      if (enclave.length === 0 && !allPublic) throw new InterlockError('usage', 'give --enclave, --all-public or both');
      const { exportKeystore } = await import('../../sros2/keystore/export.js');
      const result = await exportKeystore(source, target, enclave, allPublic);
      const keys = enclave.length > 0 ? `the keys of ${result.enclaves.join(', ')}` : 'no private key';
      const rest = result.complete
        ? " and every enclave's public files."
        : '. For the runtime or an audit, add --all-public.';
      answer(options, result, () => `Wrote ${target}, with ${keys}${rest}`);
    });
