import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { InterlockError } from '../../core/errors.js';
import type { Driver, DriverName, NodeOptions } from './driver.js';
import { showParameters } from './parameters.js';

/** rclnodejs where that package is installed and ROS 2 is sourced with interlock_msgs; otherwise the embedded driver. */
export function defaultDriver(): DriverName {
  const prefixes = process.env.AMENT_PREFIX_PATH?.split(':') ?? [];
  if (!prefixes.some((prefix) => existsSync(`${prefix}/share/interlock_msgs`))) return 'cyclonedds';
  try {
    createRequire(import.meta.url).resolve('rclnodejs');
    return 'rclnodejs';
  } catch {
    return 'cyclonedds';
  }
}

/** Joins the ROS 2 graph as one node. Only the chosen driver's code is loaded. */
export async function openDriver(name: DriverName | undefined, options: NodeOptions): Promise<Driver> {
  const driver = await openNode(name ?? defaultDriver(), options);
  try {
    if (options.parameters) showParameters(driver, `${options.namespace}/${options.name}`, options.parameters);
  } catch (error) {
    await driver.close();
    throw error;
  }
  return driver;
}

async function openNode(chosen: DriverName, options: NodeOptions): Promise<Driver> {
  if (chosen === 'cyclonedds') return (await import('./cyclonedds/index.js')).openCyclonedds(options);
  if (chosen === 'rclnodejs') return (await import('./rclnodejs/index.js')).openRclnodejs(options);
  throw new InterlockError('usage', `${options.name}: there is no driver "${chosen}". Use rclnodejs or cyclonedds.`);
}
