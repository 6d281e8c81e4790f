import type { Manifest } from '../../core/manifest/schema.js';
import type { Runtime } from '../../core/runtime/runtime.js';
import { channelName } from '../../sros2/names.js';
import type { Driver } from '../drivers/driver.js';
import { stampOf } from '../stamps.js';

const LEVELS = { healthy: 0, unproven: 1, unhealthy: 2 };

/** Publishes boundary health, latched, and the same on `/diagnostics`. */
export function healthPublisher(driver: Driver, runtime: Runtime): { now(): void; soon(): void; close(): void } {
  const manifest = () => runtime.bundle?.manifest as Manifest;
  const qos = { reliable: true, latched: false, depth: 1 };
  const health = driver.publisher(channelName(manifest(), 'health'), 'interlock_msgs/msg/Health', {
    ...qos,
    latched: true,
  });
  const diagnostics = driver.publisher('/diagnostics', 'diagnostic_msgs/msg/DiagnosticArray', qos);
  let timer: NodeJS.Timeout | undefined;

  const now = (): void => {
    timer = undefined;
    const { version, namespace } = manifest();
    const reports = runtime.boundaries();
    const boundaries = reports.map(({ id, healthy, reason, detail, provider, target }) => ({
      id,
      healthy,
      reason,
      detail,
      provider,
      target,
    }));
    health.publish({ policy_version: `${version}`, boundaries });
    const status = reports.map(({ id, state, reason, detail, provider, target, adapter }) => ({
      level: LEVELS[state],
      name: `${namespace}/interlock_runtime: boundary ${id}`,
      message: reason || state,
      hardware_id: target,
      values: Object.entries({ provider, adapter, policy_version: `${version}`, detail }).map(([key, value]) => ({
        key,
        value,
      })),
    }));
    diagnostics.publish({ header: { stamp: stampOf(Date.now()), frame_id: '' }, status });
  };
  now();
  return {
    now,
    // Many boundaries may change in one turn.
    soon() {
      timer ??= setTimeout(now, 10);
    },
    close: () => clearTimeout(timer),
  };
}
