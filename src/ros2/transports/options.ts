import { resolve } from 'node:path';
import { InterlockError } from '../../core/errors.js';
import type { Manifest } from '../../core/manifest/schema.js';
import type { NodeSettings } from '../../nodes/node.js';
import { checkEnvironment } from '../../sros2/environment.js';
import { networkOf } from '../../sros2/names.js';
import type { NodeOptions } from '../drivers/driver.js';

/** A node's place in the graph comes from the signed manifest. Arguments and environment may only agree with it. */
export function nodeOptions(manifest: Manifest, settings: NodeSettings, adapter?: string): NodeOptions {
  const boundaries = manifest.execution_boundaries.filter(
    (boundary) => (adapter ?? boundary.adapter.id) === boundary.adapter.id,
  );
  const network = networkOf(settings.dir, boundaries);
  if (!network) throw new InterlockError('refused', 'no boundary names a builtin.sros2 keystore');
  const enclave = adapter === undefined ? manifest.runtime.identity : (boundaries[0]?.adapter.identity as string);
  const security = { keystore: network.keystore, enclave };
  const parameters = { deployment: resolve(settings.dir), ...security };
  const options = {
    name: adapter ?? 'interlock_runtime',
    namespace: manifest.namespace,
    domain: network.domain,
    security,
    parameters,
  };

  checkEnvironment(process.env, enclave);
  const { ROS_DOMAIN_ID } = process.env;
  if (ROS_DOMAIN_ID && Number(ROS_DOMAIN_ID) !== options.domain) {
    throw new InterlockError(
      'refused',
      `ROS_DOMAIN_ID is ${ROS_DOMAIN_ID}, but the manifest proves domain ${network.domain}; change one of them`,
    );
  }
  const stampsWallTime = boundaries.some(({ target }) => target.options.use_wall_time);
  checkRosArguments(settings.rosArgs ?? [], options, adapter !== undefined && stampsWallTime);
  return options;
}

function checkRosArguments(args: string[], { name, namespace, security }: NodeOptions, stampsWallTime: boolean): void {
  const agreed = new Set([
    `__node:=${name}`,
    `__name:=${name}`,
    `__ns:=${namespace || '/'}`,
    security.enclave,
    'use_sim_time:=false',
    ...(stampsWallTime ? [] : ['use_sim_time:=true']),
  ]);
  for (const [index, flag] of args.entries()) {
    if (!['-r', '--remap', '-e', '--enclave', '-p', '--param', '--params-file'].includes(flag)) continue;
    const value = args[index + 1] ?? '';
    if (agreed.has(value.replace(/^(use_sim_time:=)(\w+)$/, (text) => text.toLowerCase()))) continue;
    const key = value.startsWith('__ns')
      ? 'namespace'
      : value.startsWith('use_sim_time')
        ? "the target's options.use_sim_time"
        : 'it';
    const message = `${flag} ${value} differs from the signed manifest, and only what is signed is proven; set ${key} there`;
    throw new InterlockError('refused', message);
  }
}
