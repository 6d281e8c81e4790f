import type { Manifest } from '../../core/manifest/schema.js';
import type { Runtime } from '../../core/runtime/runtime.js';
import type { HealthPublisher } from '../../core/transports.js';
import { channelName } from '../../sros2/names.js';
import type { Driver, Message } from '../drivers/driver.js';
import { stampOf } from '../stamps.js';

/** DiagnosticStatus's OK, WARN and ERROR. */
const LEVELS = { healthy: 0, unproven: 1, unhealthy: 2 };
const QOS = { reliable: true, latched: false, depth: 1 };
const COALESCE_MS = 10;

type Reports = ReturnType<Runtime['boundaries']>;

/** Publishes boundary health, latched, and the same on `/diagnostics`. The runtime must have a live bundle. */
export function rosHealthPublisher(driver: Driver, runtime: Runtime): HealthPublisher {
  const manifest = (): Manifest => runtime.bundle?.manifest as Manifest;
  const healthTopic = channelName(manifest(), 'health');
  const health = driver.publisher(healthTopic, 'interlock_msgs/msg/Health', { ...QOS, latched: true });
  const diagnostics = driver.publisher('/diagnostics', 'diagnostic_msgs/msg/DiagnosticArray', QOS);
  let timer: NodeJS.Timeout | undefined;

  const publish = (): void => {
    clearTimeout(timer);
    timer = undefined;
    const reports = runtime.boundaries();
    health.publish(healthMessage(manifest(), reports));
    diagnostics.publish(diagnosticsMessage(manifest(), reports));
  };
  return {
    publish,
    publishSoon() {
      timer ??= setTimeout(publish, COALESCE_MS);
    },
    close: () => clearTimeout(timer),
  };
}

function healthMessage({ version }: Manifest, reports: Reports): Message {
  const boundaries = reports.map(({ id, healthy, reason, detail, provider, target }) => {
    return { id, healthy, reason, detail, provider, target };
  });
  return { policy_version: `${version}`, boundaries };
}

function diagnosticsMessage({ version, namespace }: Manifest, reports: Reports): Message {
  const status = reports.map(({ id, state, reason, detail, provider, target, adapter }) => {
    const facts = { provider, adapter, policy_version: `${version}`, detail };
    return {
      level: LEVELS[state],
      name: `${namespace}/interlock_runtime: boundary ${id}`,
      message: reason || state,
      hardware_id: target,
      values: Object.entries(facts).map(([key, value]) => ({ key, value })),
    };
  });
  return { header: { stamp: stampOf(Date.now()), frame_id: '' }, status };
}
