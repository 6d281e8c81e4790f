import type { Domain } from '../core/domain.js';
import { robotPolicies } from '../robot/index.js';
import { joinJointStates } from '../robot/joint-state.js';
import { JOINT_STATE, TWIST } from '../robot/type-names.js';
import { sros2Provider } from '../sros2/provider.js';
import { rosProblems } from './check.js';
import { actionShapes, messageShape, serviceShapes } from './interfaces.js';

/** ROS 2's types, robot policies and the SROS 2 provider. What needs a driver is in `rosNodeDomain`. */
export function rosDomain(dir: string, at?: number): Domain {
  return {
    ...robotPolicies,
    providers: [sros2Provider(dir, at)],
    check: rosProblems,
    async writeCredentials(manifest) {
      const { createFromDeployment } = await import('../sros2/keystore/deployment.js');
      await createFromDeployment(dir, manifest);
    },
    schema(name) {
      if (name === JOINT_STATE) return { shape: messageShape(name), join: joinJointStates };
      if (name.includes('/msg/')) return { shape: messageShape(name), setpoint: name === TWIST };
      if (name.includes('/srv/')) return { shape: serviceShapes(name).request };
      if (name.includes('/action/')) return { shape: actionShapes(name).goal };
      return undefined;
    },
  };
}
