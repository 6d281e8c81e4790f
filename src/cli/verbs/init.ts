import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { InitOptions } from '../../deployment/manifest/template.js';
import { wholeNumber } from '../options.js';
import { answer, type Define, describe } from '../verb.js';

export const define: Define = (command) =>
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
    .action(async (dir: string, options: InitOptions & { json?: boolean }) => {
      const { initDeployment } = await import('../../nodes/deployment.js');
      await initDeployment(dir, options);
      answer(options, { dir: resolve(dir), template: options.template }, () =>
        [
          `Wrote a ${options.template} deployment to ${dir}. Read ${dir}/manifest.yaml, then:`,
          ...(existsSync(`${dir}/setup.sh`)
            ? [`  sudo sh ${dir}/setup.sh       make its users and set its permissions`]
            : []),
          ...(existsSync(`${dir}/keystore`) && !options.singleUser
            ? ['  give each proposer its own Unix user, and its own key alone; docs/ros2.md shows how']
            : []),
          ...(existsSync(`${dir}/rbac.yaml`)
            ? [`  apply ${dir}/rbac.yaml and add the kubeconfigs; docs/kubernetes.md shows how`]
            : []),
          `  interlock audit --dir ${dir}       prove its boundaries`,
          `  interlock runtime --dir ${dir}     and, for each adapter, interlock adapter ID --dir ${dir}`,
          `After an edit, raise its version, then: interlock bundle build --dir ${dir} && interlock bundle activate --dir ${dir}`,
        ].join('\n'),
      );
    });
