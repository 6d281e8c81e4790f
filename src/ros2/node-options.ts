import { resolve } from 'node:path';
import { InterlockError } from '../core/errors.js';
import type { Manifest } from '../core/manifest/schema.js';
import { checkEnvironment } from '../sros2/environment.js';
import { networkOf } from '../sros2/names.js';
import type { DriverName, NodeOptions } from './drivers/driver.js';

/** The ROS 2 arguments that could move a node in the graph or change its parameters. Each takes one value. */
const CHECKED_FLAGS = ['-r', '--remap', '-e', '--enclave', '-p', '--param', '--params-file'];

export interface RosNodeSettings {
  /** A deployment folder. */
  dir: string;
  /** The id of the adapter that this process is. The runtime has none. */
  adapter?: string;
  driver?: DriverName;
  /** What followed `--ros-args`. */
  rosArgs?: string[];
}

/** A node's place in the graph comes from the signed manifest. Arguments and environment may only agree with it. */
export function nodeOptions(manifest: Manifest, { dir, adapter, rosArgs = [] }: RosNodeSettings): NodeOptions {
  const isRuntime = adapter === undefined;
  const boundaries = manifest.execution_boundaries.filter((boundary) => isRuntime || boundary.adapter.id === adapter);
  const network = networkOf(dir, boundaries);
  if (!network) throw new InterlockError('refused', 'no boundary names a builtin.sros2 keystore');
  const enclave = isRuntime ? manifest.runtime.identity : (boundaries[0]?.adapter.identity as string);
  const security = { keystore: network.keystore, enclave };
  const options = {
    name: adapter ?? 'interlock_runtime',
    namespace: manifest.namespace,
    domain: network.domain,
    security,
    parameters: { deployment: resolve(dir), ...security },
  };

  checkEnvironment(process.env, enclave);
  const { ROS_DOMAIN_ID } = process.env;
  if (ROS_DOMAIN_ID && Number(ROS_DOMAIN_ID) !== options.domain) {
    const message = `ROS_DOMAIN_ID is ${ROS_DOMAIN_ID}, but the manifest proves domain ${network.domain}; change one of them`;
    throw new InterlockError('refused', message);
  }
  const stampsWallTime = !isRuntime && boundaries.some(({ target }) => target.options.use_wall_time);
  checkRosArguments(rosArgs, options, stampsWallTime);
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
    if (!CHECKED_FLAGS.includes(flag)) continue;
    const value = args[index + 1] ?? '';
    // A Python launch file writes True and False.
    if (agreed.has(value.replace(/^use_sim_time:=\w+$/, (text) => text.toLowerCase()))) continue;
    const fix = `set ${manifestKeyFor(value)} there`;
    const message = `${flag} ${value} differs from the signed manifest, and only what is signed is proven; ${fix}`;
    throw new InterlockError('refused', message);
  }
}

function manifestKeyFor(argument: string): string {
  if (argument.startsWith('__ns')) return 'namespace';
  if (argument.startsWith('use_sim_time')) return "the target's options.use_sim_time";
  return 'it';
}
