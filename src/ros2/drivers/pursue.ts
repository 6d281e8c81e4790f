import { randomBytes } from 'node:crypto';
import { goalKey, STATUS } from './action-types.js';
import type { Client, GoalResult, Message } from './driver.js';

const ENDINGS = ['succeeded', 'cancelled', 'aborted'] as const;

/** Each is told of every goal that one client sends, by its id in hexadecimal. */
export type SendListeners = Set<(id: string) => void>;

/** An action's server, as one driver reaches it. */
export interface GoalServer {
  action: string;
  sendGoal: Client['call'];
  getResult: Client['call'];
  cancelGoal: Client['call'];
  onSend: SendListeners;
  /** Asked every `watchMs` while the goal runs. */
  hasLeft(): boolean;
  watchMs: number;
}

/** Follows one goal to its end. A server that has left never answers; its last response gets one more round. */
export async function pursue(server: GoalServer, goal: Message, signal: AbortSignal): Promise<GoalResult> {
  const finished = new AbortController();
  let left = false;
  const watch = setInterval(() => {
    if (left) finished.abort(new Error(`the server of ${server.action} left before the goal ended`));
    left = server.hasLeft();
  }, server.watchMs);
  const goal_id = { uuid: randomBytes(16) };
  const goal_info = { goal_id, stamp: { sec: 0, nanosec: 0 } };
  const cancel = () => void server.cancelGoal({ goal_info }, finished.signal).catch(() => {});
  try {
    for (const listener of server.onSend) listener(goalKey({ goal_id }));
    if (!(await server.sendGoal({ goal_id, goal }, finished.signal)).accepted) return { status: 'rejected' };
    const outcome = server.getResult({ goal_id }, finished.signal);
    if (signal.aborted) cancel();
    else signal.addEventListener('abort', cancel);
    const reply = await outcome;
    const status = ENDINGS.find((ending) => STATUS[ending] === reply.status);
    if (!status) throw new Error(`the server of ${server.action} does not know how the goal ended`);
    return { status, result: reply.result as Message };
  } finally {
    signal.removeEventListener('abort', cancel);
    clearInterval(watch);
    finished.abort();
  }
}
