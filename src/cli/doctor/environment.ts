import { resolve } from 'node:path';
import type { Finding } from '../../core/boundary/provider.js';
import type { DriverName } from '../../ros2/drivers/driver.js';
import { defaultDriver } from '../../ros2/drivers/open.js';
import { checkEnvironment } from '../../sros2/environment.js';
import type { Network } from '../../sros2/names.js';
import { guarded, problem, remark } from './finding.js';

const RESTART = 'Correct it in the shell or service that starts the nodes.';

/** Judges this shell as the one that starts Interlock's nodes, and the robot's. */
export async function environmentFindings({ keystore, domain }: Network, driver?: DriverName): Promise<Finding[]> {
  const { ROS_DOMAIN_ID, ROS_SECURITY_KEYSTORE, ROS_SECURITY_ENCLAVE_OVERRIDE, AMENT_PREFIX_PATH } = process.env;
  const findings = await guarded('environment', RESTART, () => {
    checkEnvironment(process.env);
    return [];
  });
  if (Number(ROS_DOMAIN_ID || 0) !== domain) {
    const message = `ROS_DOMAIN_ID is ${ROS_DOMAIN_ID || 'unset'}, but the keystore and the manifest are for domain ${domain}.`;
    const fix = `export ROS_DOMAIN_ID=${domain}, for every node.`;
    findings.push(ROS_DOMAIN_ID ? problem('domain', message, fix) : remark('domain', message, fix));
  }
  if (ROS_SECURITY_KEYSTORE && resolve(ROS_SECURITY_KEYSTORE) !== keystore) {
    const message = `Your own nodes would use ${ROS_SECURITY_KEYSTORE}, and Interlock's use ${keystore}.`;
    findings.push(
      remark('other-keystore', message, `Unless it is an export of that, export ROS_SECURITY_KEYSTORE=${keystore}.`),
    );
  }
  if (ROS_SECURITY_ENCLAVE_OVERRIDE) {
    const message = `ROS_SECURITY_ENCLAVE_OVERRIDE makes every node here ${ROS_SECURITY_ENCLAVE_OVERRIDE}, whatever its --enclave.`;
    findings.push(remark('enclave-override', message, 'Set it only for the command that needs it.'));
  }
  if (!driver && AMENT_PREFIX_PATH && defaultDriver() !== 'rclnodejs') {
    const message =
      'ROS 2 is sourced, but interlock_msgs or rclnodejs is missing, so the nodes use the cyclonedds driver.';
    const fix = 'Install Interlock with ROS 2 sourced, build its ros_ws/src with colcon, and source that workspace.';
    findings.push(remark('embedded-driver', message, fix));
  }
  return findings;
}
