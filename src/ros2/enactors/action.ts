import { EnactmentFailure, type Enactor } from '../../core/adapter/enactor.js';
import type { Boundary } from '../../core/manifest/schema.js';
import { normalizer } from '../../core/policy/normalize.js';
import { toResult } from '../../core/protocol/lossless.js';
import { trajectoryOf } from '../../robot/trajectory.js';
import { FOLLOW_TRAJECTORY } from '../../robot/type-names.js';
import { trajectoryTopicOf } from '../../sros2/names.js';
import type { Driver } from '../drivers/driver.js';
import { actionShapes } from '../interfaces.js';
import { otherPublisherCounter } from './topic.js';

const CANCEL_TIMEOUT_MS = 1000;

/** Sends each value as a goal, and cancels it on a stop or when its time limit is over. */
export function actionEnactor(driver: Driver, name: string, type: string): Enactor & { cancelAll(): Promise<void> } {
  const client = driver.actionClient(name, type);
  return {
    async enact(goal, { signal, limits: { timeout_ms } }) {
      if (!client.ready()) throw new EnactmentFailure('TARGET_UNAVAILABLE');
      // AbortSignal.any will not do: on Node 20, a timeout signal that only it refers to is garbage-collected.
      const cancel = new AbortController();
      const timer = timeout_ms ? setTimeout(() => cancel.abort(), timeout_ms) : undefined;
      signal.addEventListener('abort', () => cancel.abort());
      const { status, result } = await client
        .send(goal, cancel.signal)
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

/**
 * A trajectory controller holds its position when its goal is cancelled. It has no message that means "stop" under its
 * default parameters, so a trajectory without points is enacted as the cancellation of every goal.
 */
export function trajectoryEnactor(driver: Driver, name: string, boundary: Boundary): Enactor {
  const goals = actionEnactor(driver, name, FOLLOW_TRAJECTORY);
  const defaults = normalizer(actionShapes(FOLLOW_TRAJECTORY).goal)({});
  return {
    ...goals,
    rivals: otherPublisherCounter(driver, trajectoryTopicOf(name), boundary),
    enact(value, enactment) {
      if (trajectoryOf(value).points.length === 0) return goals.cancelAll();
      return goals.enact(value.trajectory ? value : { ...defaults, trajectory: value }, enactment);
    },
  };
}
