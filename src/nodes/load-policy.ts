import { dirname } from 'node:path';
import type { Domain } from '../core/domain.js';
import { InterlockError } from '../core/errors.js';
import { PolicyRun } from '../core/policy/run.js';
import { compileManifest } from './compile-manifest.js';

export interface LoadedPolicy {
  /** Begins a run that has seen no state and no proposal. Runs share nothing. */
  start(): PolicyRun;
}

/**
 * Checks and compiles a manifest's rules, to ask them about proposals from code. It needs no keys, keystore or ROS 2.
 *
 * @example
 * const run = (await loadPolicy('manifest.yaml')).start();
 * run.observe('estop', { data: false }, at);
 * const { verdict, authorized } = run.propose({ proposer: 'planner', action: 'base.velocity', value, at });
 */
export async function loadPolicy(manifestFile: string, extensions: Domain[] = []): Promise<LoadedPolicy> {
  if (typeof manifestFile !== 'string') throw new InterlockError('usage', 'give the path of a manifest, as a string');
  if (!Array.isArray(extensions)) throw new InterlockError('usage', 'give the extensions as a list of domains');
  const { policy } = await compileManifest(dirname(manifestFile), manifestFile, extensions);
  // These are imported late, because importing the package must load no ROS 2 code.
  const { rosStamps } = await import('../ros2/policy-stamps.js');
  const { isDate } = await import('../ros2/stamps.js');
  // A simulator may count from zero. The times that it gives are then the clock of its stamps.
  const simulatedTimeAt = (at: number): number | undefined => (isDate(at) ? undefined : at);
  return { start: () => new PolicyRun(policy, rosStamps(policy, simulatedTimeAt)) };
}
