import { setTimeout as sleep } from 'node:timers/promises';
import { actionParts, STATUS_QOS, STATUS_TYPE } from '../action-types.js';
import { cancelAll } from '../cancel-all.js';
import type { ActionClient, GoalResult, Message } from '../driver.js';
import { MAX_MESSAGE_BYTES } from '../limits.js';
import { pursue, type SendListeners } from '../pursue.js';
import type { Node } from './node.js';
import { createClient } from './services.js';
import { subscribe } from './topics.js';

const POLL_MS = 5;
const WATCH_MS = 250;

/** Follows a goal through the action's three services. Feedback is not read. */
export function createActionClient(node: Node, action: string, type: string): ActionClient {
  const parts = actionParts(type);
  const client = (part: 'send_goal' | 'get_result' | 'cancel_goal') =>
    createClient(node, `${action}/_action/${part}`, parts[part]);
  const clients = [client('send_goal'), client('get_result'), client('cancel_goal')] as const;
  const [goals, results, cancels] = clients;
  const ready = () => clients.every((each) => each.ready());
  const onSend: SendListeners = new Set();
  let open = true;

  async function send(goal: Message, signal: AbortSignal): Promise<GoalResult> {
    // A goal is sent only when it can also be cancelled, and never late to a server that appears after the abort.
    for (signal.throwIfAborted(); open && !ready(); signal.throwIfAborted()) await sleep(POLL_MS);
    const present = results.servers();
    const hasLeft = () => !results.servers().some((id) => present.includes(id));
    const calls = { sendGoal: goals.call, getResult: results.call, cancelGoal: cancels.call };
    return pursue({ action, ...calls, onSend, hasLeft, watchMs: WATCH_MS }, goal, signal);
  }

  async function cancelEvery(signal: AbortSignal): Promise<void> {
    if (!open) throw new Error(`the client of ${action} was closed`);
    let status: Message | undefined;
    const options = { ...STATUS_QOS, maxBytes: MAX_MESSAGE_BYTES };
    const statuses = subscribe(node, `${action}/_action/status`, STATUS_TYPE, options, (samples) => {
      status = samples.at(-1)?.message;
    });
    try {
      await cancelAll({ action, cancelGoal: cancels.call, onSend, status: () => status }, signal);
    } finally {
      statuses.close();
    }
  }

  const close = node.own(() => {
    open = false;
    for (const each of clients) each.close();
  });
  return { ready, send, cancelAll: cancelEvery, close };
}
