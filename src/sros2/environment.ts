import { InterlockError } from '../core/errors.js';

/**
 * Refuses an environment in which a node would run unprotected, or as another enclave than `enclave`.
 * ROS 2 reads any other spelling of `true` as off, and any other spelling of `Enforce` as leave to fall back.
 */
export function checkEnvironment(env: Record<string, string | undefined>, enclave?: string): void {
  const expected = { ROS_SECURITY_ENABLE: 'true', ROS_SECURITY_STRATEGY: 'Enforce' };
  const problems = Object.entries(expected)
    .filter(([name, value]) => env[name] !== undefined && env[name] !== value)
    .map(
      ([name, value]) =>
        `${name} is "${env[name]}", with which ROS 2 may run without security: set it to exactly ${value}`,
    );
  if (/zenoh/i.test(env.RMW_IMPLEMENTATION ?? '')) {
    problems.push(
      `RMW_IMPLEMENTATION is ${env.RMW_IMPLEMENTATION}, which DDS permissions do not govern: use rmw_cyclonedds_cpp or rmw_fastrtps_cpp`,
    );
  }
  const override = env.ROS_SECURITY_ENCLAVE_OVERRIDE;
  if (enclave !== undefined && override && override !== enclave) {
    problems.push(`ROS_SECURITY_ENCLAVE_OVERRIDE is ${override}, but this node must run as ${enclave}: unset it`);
  }
  if (problems.length > 0) throw new InterlockError('refused', problems.join('; '));
}
