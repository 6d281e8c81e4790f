import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import type { InitOptions } from '../../deployment/manifest/template.js';
import { wholeNumber } from '../options.js';
import { answer, describe } from '../verb.js';

export function define(command: Command): void {
  describe(
    command,
    'write a deployment: manifest, keys, keystore and signed bundle',
    'interlock init robot --template mobile-base',
  )
    .argument('<dir>', 'a new or empty folder')
    .option('--template <name>', 'mobile-base, arm, unix or kubernetes', 'mobile-base')
    .option('--namespace <name>', "the robot's ROS 2 namespace")
    .option('--domain <n>', 'the ROS 2 domain (default: ROS_DOMAIN_ID, or 0)', wholeNumber)
    .option('--single-user', 'for a trial: waive the need for each ROS 2 proposer to be another Unix user')
    .action(run);
}

async function run(dir: string, options: InitOptions & { json?: boolean }): Promise<void> {
  const { initDeployment } = await import('../../nodes/deployment.js');
  await initDeployment(dir, options);
  answer(options, { dir: resolve(dir), template: options.template }, () => nextSteps(dir, options));
}

function nextSteps(dir: string, { template, singleUser }: InitOptions): string {
  const has = (name: string): boolean => existsSync(`${dir}/${name}`);
  const lines = [`Wrote a ${template} deployment to ${dir}. Read ${dir}/manifest.yaml, then:`];
  if (has('setup.sh')) lines.push(`  sudo sh ${dir}/setup.sh       make its users and set its permissions`);
  if (has('keystore') && !singleUser) {
    lines.push('  give each proposer its own Unix user, and its own key alone; docs/ros2.md shows how');
  }
  if (has('rbac.yaml')) lines.push(`  apply ${dir}/rbac.yaml and add the kubeconfigs; docs/kubernetes.md shows how`);
  lines.push(
    `  interlock audit --dir ${dir}       prove its boundaries`,
    `  interlock up --dir ${dir}          run its runtime and its adapters`,
    `After an edit, raise its version, then: interlock bundle build --dir ${dir} && interlock bundle activate --dir ${dir}`,
  );
  return lines.join('\n');
}
