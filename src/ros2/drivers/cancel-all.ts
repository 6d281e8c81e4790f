import { setTimeout as sleep } from 'node:timers/promises';
import { CANCEL, goalKey, STATUS } from './action-types.js';
import type { Client, Message } from './driver.js';
import type { SendListeners } from './pursue.js';

const NO_TIME = { sec: 0, nanosec: 0 };
const EVERY_GOAL = { uuid: new Uint8Array(16) };
const POLL_MS = 5;
/** How long a server's first status has to arrive. One that never had a goal publishes none. */
const STATUS_MS = 250;

/** An action's server, as one driver reaches it. */
export interface CancelServer {
  action: string;
  cancelGoal: Client['call'];
  onSend: SendListeners;
  /** The latest message on the status topic, which may be out of date or from an earlier server. */
  status(): Message | undefined;
}

/** Asks an action's server to cancel every goal, but none that this client sends from now on. */
export async function cancelAll(server: CancelServer, signal: AbortSignal): Promise<void> {
  const spared = new Set<string>();
  const spare = (id: string) => spared.add(id);
  server.onSend.add(spare);
  try {
    await cancelAllBut(spared, server, signal);
  } finally {
    server.onSend.delete(spare);
  }
}

/**
 * rclcpp says when it refuses to cancel them all, but rclpy answers a refusal as it does when there is nothing to
 * cancel, and neither tells of refusing only some. So each goal that the status shows as running is then asked for by
 * its id, to which both give a clear answer.
 */
async function cancelAllBut(spared: Set<string>, server: CancelServer, signal: AbortSignal): Promise<void> {
  const cancel = (goal_id: unknown) => server.cancelGoal({ goal_info: { goal_id, stamp: NO_TIME } }, signal);
  const refused = new Error(`the server of ${server.action} refuses to cancel its goals`);
  if ((await cancel(EVERY_GOAL)).return_code === CANCEL.rejected) throw refused;

  let status = server.status();
  // Rounds are counted instead of time, so that a stall of this thread does not pass for the server's silence.
  for (let round = 0; !status && round < STATUS_MS / POLL_MS; round++) {
    await sleep(POLL_MS);
    signal.throwIfAborted();
    status = server.status();
  }
  for (const goal of (status?.status_list ?? []) as Message[]) {
    if (goal.status !== STATUS.accepted && goal.status !== STATUS.executing) continue;
    const info = goal.goal_info as Message;
    if (spared.has(goalKey(info))) continue;
    const { return_code, goals_canceling } = await cancel(info.goal_id);
    const isOver = return_code === CANCEL.unknownGoal || return_code === CANCEL.alreadyEnded;
    if (!isOver && (goals_canceling as Message[]).length === 0) throw refused;
  }
}
