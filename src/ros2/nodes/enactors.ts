import { EnactmentFailure, type Enactor } from '../../core/adapter/enactor.js';
import type { Boundary, Manifest } from '../../core/manifest/schema.js';
import type { JsonObject } from '../../core/protocol/canonical.js';
import { toResult } from '../../core/protocol/lossless.js';
import type { Driver, Message } from '../drivers/driver.js';
import { resolveName, sros2Configuration, TWIST, TWIST_STAMPED } from '../names.js';
import { WRITER_QOS } from './qos.js';
import { stampOf } from './stamp.js';

const SERVICE_TIMEOUT_MS = 30_000;

export function rosEnactor(driver: Driver, manifest: Manifest, boundary: Boundary): Enactor {
  const { target, action_kinds } = boundary;
  const schema = manifest.actions[action_kinds[0] as string]?.schema as string;
  const [name, type] = [resolveName(manifest, target.resource), target.schema ?? schema];
  if (target.kind === 'ros2_service') return serviceEnactor(driver, name, type);
  if (target.kind === 'ros2_action') return actionEnactor(driver, name, type);
  return topicEnactor(driver, name, type, boundary, schema === TWIST && type === TWIST_STAMPED);
}

function topicEnactor(driver: Driver, name: string, type: string, boundary: Boundary, addHeader: boolean): Enactor {
  const { latched, use_sim_time, frame_id = '' } = boundary.target.options;
  const publisher = driver.publisher(name, type, { ...WRITER_QOS, latched: latched === true });
  let simulated: unknown = stampOf(0);
  const clock =
    use_sim_time === true &&
    driver.subscribe('/clock', 'rosgraph_msgs/msg/Clock', { reliable: false, latched: false, depth: 1 }, (samples) => {
      simulated = samples.at(-1)?.message.clock;
    });
  const withHeader = (twist: JsonObject): Message => ({
    header: { stamp: clock ? simulated : stampOf(Date.now()), frame_id },
    twist,
  });
  // The graph does not say whose a writer is, so each waived enclave accounts for one.
  const waivers = (sros2Configuration(boundary)?.waivers ?? []) as { code: string }[];
  const waived = waivers.filter(({ code }) => code === 'other-writer').length;
  return {
    enact: (value) => publisher.publish(addHeader ? withHeader(value) : value),
    listeners: () => publisher.listeners(),
    lossy: () => driver.readers(name).some(({ reliable }) => !reliable),
    rivals: () => driver.writers(name).length - waived,
    close() {
      if (clock) clock.close();
      // The last stop is still on its way.
      setTimeout(() => publisher.close(), 2000).unref();
    },
  };
}

/** A request cannot be taken back, so a stop does not cut the call short. */
function serviceEnactor(driver: Driver, name: string, type: string): Enactor {
  const client = driver.client(name, type);
  return {
    async enact(request, { limits }) {
      if (!client.ready()) throw new EnactmentFailure('TARGET_UNAVAILABLE');
      return client.call(request, AbortSignal.timeout(limits.timeout_ms ?? SERVICE_TIMEOUT_MS)).catch(() => {
        throw new EnactmentFailure('NO_RESPONSE', undefined, 'unknown');
      });
    },
    listeners: () => Number(client.ready()),
    close: () => client.close(),
  };
}

function actionEnactor(driver: Driver, name: string, type: string): Enactor {
  const client = driver.actionClient(name, type);
  return {
    async enact(goal, { signal, limits: { timeout_ms } }) {
      if (!client.ready()) throw new EnactmentFailure('TARGET_UNAVAILABLE');
      // Not AbortSignal.any: on Node 20 the garbage collector takes a timeout that only it refers to.
      const ending = new AbortController();
      const timer = timeout_ms ? setTimeout(() => ending.abort(), timeout_ms) : undefined;
      signal.addEventListener('abort', () => ending.abort());
      const { status, result } = await client
        .send(goal, ending.signal)
        .catch(() => {
          throw new EnactmentFailure('NO_RESPONSE', undefined, 'unknown');
        })
        .finally(() => clearTimeout(timer));
      if (status === 'succeeded') return result;
      throw new EnactmentFailure(`GOAL_${status.toUpperCase()}`, result && toResult(result));
    },
    listeners: () => Number(client.ready()),
    close: () => client.close(),
  };
}
