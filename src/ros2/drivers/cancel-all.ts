import { setTimeout as sleep } from 'node:timers/promises';
import { CANCEL, goalKey, STATUS, STATUS_QOS, STATUS_TYPE } from './action-types.js';
import type { Client, Driver, Message } from './driver.js';
import { MAX_MESSAGE_BYTES } from './limits.js';

const EVERY_GOAL = { goal_info: { goal_id: { uuid: new Uint8Array(16) }, stamp: { sec: 0, nanosec: 0 } } };
const POLL_MS = 5;
/** How long the server's status has to arrive. A server that never had a goal publishes none. */
const STATUS_MS = 250;

/**
 * Asks an action's server to cancel every goal. rclcpp says when it refuses them all. rclpy answers a refusal as it
 * does when there is nothing to cancel, and neither tells of refusing only some, so the server's status is read too.
 */
export async function cancelAll(
  action: string,
  server: { cancelGoal: Client['call']; subscribe: Driver['subscribe'] },
  signal: AbortSignal,
): Promise<void> {
  const response = await server.cancelGoal(EVERY_GOAL, signal);
  const refused = new Error(`the server of ${action} refuses to cancel its goals`);
  if (response.return_code === CANCEL.rejected) throw refused;
  const cancelling = new Set((response.goals_canceling as Message[]).map(goalKey));

  let running: string[] | undefined;
  const options = { ...STATUS_QOS, maxBytes: MAX_MESSAGE_BYTES };
  const statuses = server.subscribe(`${action}/_action/status`, STATUS_TYPE, options, (samples) => {
    for (const { message } of samples) running = runningIn(message).filter((key) => !cancelling.has(key));
  });
  try {
    for (signal.throwIfAborted(); statuses.publishers() === 0; signal.throwIfAborted()) await sleep(POLL_MS);
    // Rounds are counted instead of time, so that a stall of this thread does not pass for the server's silence.
    for (let round = 0; round < STATUS_MS / POLL_MS && running?.length !== 0; round++) {
      await sleep(POLL_MS);
      signal.throwIfAborted();
    }
    if (running?.length) throw refused;
  } finally {
    statuses.close();
  }
}

function runningIn({ status_list }: Message): string[] {
  return (status_list as Message[])
    .filter(({ status }) => status === STATUS.accepted || status === STATUS.executing)
    .map(({ goal_info }) => goalKey(goal_info as Message));
}
