import { EnactmentFailure, type Enactor } from '../../core/adapter/enactor.js';
import type { Boundary, Manifest } from '../../core/manifest/schema.js';
import { normalizer } from '../../core/policy/normalize.js';
import type { JsonObject } from '../../core/protocol/canonical.js';
import { toResult } from '../../core/protocol/lossless.js';
import { trajectoryOf } from '../../robot/trajectory.js';
import {
  FOLLOW_TRAJECTORY,
  isWrappedAs,
  resolveName,
  sros2Configuration,
  trajectoryTopicOf,
} from '../../sros2/names.js';
import type { Driver, Message } from '../drivers/driver.js';
import { actionShapes } from '../interfaces.js';
import { stampOf } from '../stamps.js';
import { WRITER_QOS } from '../transports/qos.js';

const SERVICE_TIMEOUT_MS = 30_000;
const CANCEL_TIMEOUT_MS = 1000;
/** A subscriber that starts late gets the command in effect, and none of those before it. */
const LATCHED_QOS = { ...WRITER_QOS, latched: true, depth: 1 };

export function rosEnactor(driver: Driver, manifest: Manifest, boundary: Boundary): Enactor {
  const { target, action_kinds } = boundary;
  const schema = manifest.actions[action_kinds[0] as string]?.schema as string;
  const [name, type] = [resolveName(manifest, target.resource), target.schema ?? schema];
  if (target.kind === 'ros2_service') return serviceEnactor(driver, name, type);
  if (type === FOLLOW_TRAJECTORY) return trajectoryEnactor(driver, name, boundary);
  if (target.kind === 'ros2_action') return actionEnactor(driver, name, type);
  return topicEnactor(driver, name, type, boundary, isWrappedAs(schema, type));
}

function topicEnactor(driver: Driver, name: string, type: string, boundary: Boundary, addHeader: boolean): Enactor {
  const { latched, use_sim_time, use_wall_time, frame_id = '' } = boundary.target.options;
  const publisher = driver.publisher(name, type, latched === true ? LATCHED_QOS : WRITER_QOS);
  // A controller gives a zero stamp its own time, whichever clock that is, so its timeout works.
  let stamp: unknown = stampOf(0);
  const clock =
    use_sim_time === true &&
    driver.subscribe('/clock', 'rosgraph_msgs/msg/Clock', { reliable: false, latched: false, depth: 1 }, (samples) => {
      stamp = samples.at(-1)?.message.clock;
    });
  const withHeader = (twist: JsonObject): Message => ({
    header: { stamp: use_wall_time === true ? stampOf(Date.now()) : stamp, frame_id },
    twist,
  });
  return {
    enact: (value) => publisher.publish(addHeader ? withHeader(value) : value),
    listeners: () => publisher.subscriptionCount(),
    lossy: () => driver.readers(name).some(({ reliable }) => !reliable),
    rivals: rivalsOn(driver, name, boundary),
    close() {
      if (clock) clock.close();
      // The last stop is still on its way.
      setTimeout(() => publisher.close(), 2000).unref();
    },
  };
}

/** The graph does not say whose a writer is, so each waived enclave accounts for one. */
function rivalsOn(driver: Driver, topic: string, boundary: Boundary): () => number {
  const waivers = (sros2Configuration(boundary)?.waivers ?? []) as { code: string }[];
  const waived = waivers.filter(({ code }) => code === 'other-writer').length;
  return () => driver.writers(topic).length - waived;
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

/**
 * A trajectory controller holds its position when its goal is cancelled. It has no message that means "stop" under its
 * default parameters, so a trajectory without points is enacted as the cancellation of every goal.
 */
function trajectoryEnactor(driver: Driver, name: string, boundary: Boundary): Enactor {
  const goals = actionEnactor(driver, name, FOLLOW_TRAJECTORY);
  const defaults = normalizer(actionShapes(FOLLOW_TRAJECTORY).goal)({});
  return {
    ...goals,
    rivals: rivalsOn(driver, trajectoryTopicOf(name), boundary),
    enact(value, enactment) {
      if (trajectoryOf(value).points.length === 0) return goals.cancelAll();
      return goals.enact(value.trajectory ? value : { ...defaults, trajectory: value }, enactment);
    },
  };
}

function actionEnactor(driver: Driver, name: string, type: string): Enactor & { cancelAll(): Promise<void> } {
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
    async cancelAll() {
      if (!client.ready()) throw new EnactmentFailure('TARGET_UNAVAILABLE');
      const timeout = AbortSignal.timeout(CANCEL_TIMEOUT_MS);
      await client.cancelAll(timeout).catch(() => {
        throw timeout.aborted
          ? new EnactmentFailure('NO_RESPONSE', undefined, 'unknown')
          : new EnactmentFailure('CANCEL_REFUSED');
      });
    },
    listeners: () => Number(client.ready()),
    close: () => client.close(),
  };
}
