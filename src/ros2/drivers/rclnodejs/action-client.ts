import { actionParts } from '../action-types.js';
import { cancelAll } from '../cancel-all.js';
import type { ActionClient, GoalResult, Message } from '../driver.js';
import { type GoalServer, pursue } from '../pursue.js';
import { rcl } from './addon.js';
import type { RclNode } from './node.js';
import { requester, SERVICE_QOS, untilReady } from './services.js';
import { Slot, slotOf, typeName } from './slot.js';

/** For goals, results, cancellations, feedback and status. */
export const ACTION_QOS = [
  SERVICE_QOS,
  SERVICE_QOS,
  SERVICE_QOS,
  'qos_profile_default',
  'qos_profile_action_status_default',
];
const WATCH_MS = 100;

export function actionClient(node: RclNode, action: string, type: string): ActionClient {
  const addon = rcl();
  const parts = actionParts(type);
  const [pkg, , name] = typeName(type);
  const goals = requester(parts.send_goal, addon.actionSendGoalRequest, addon.actionTakeGoalResponse);
  const results = requester(parts.get_result, addon.actionSendResultRequest, addon.actionTakeResultResponse);
  const cancels = requester(parts.cancel_goal, addon.actionSendCancelRequest, addon.actionTakeCancelResponse);
  const handle = node.create(`call ${action}`, (on) => {
    for (const topic of ['feedback', 'status']) node.checkRead?.(`${action}/_action/${topic}`);
    return addon.actionCreateClient(on, action, name, pkg, ...ACTION_QOS);
  });

  // A status lists every recent goal, so it is converted only when it is wanted.
  const statusSlot = new Slot(parts.status);
  let hasStatus = false;

  function drain(): void {
    for (const exchange of [goals, results, cancels]) exchange.drain(handle);
    // Nothing reads feedback, but the node would be woken until it is taken.
    slotOf(parts.feedback).take((struct) => addon.actionTakeFeedback(handle, struct));
    if (statusSlot.update((struct) => addon.actionTakeStatus(handle, struct))) hasStatus = true;
  }

  const endpoint = node.watch('_actionClients', handle, drain, () => {
    for (const exchange of [goals, results, cancels]) exchange.close();
    hasStatus = false;
    statusSlot.release();
  });
  const ready = () => endpoint.open && addon.actionServerIsAvailable(node.handle, handle);

  const server: GoalServer = {
    action,
    sendGoal: (...args) => goals.call(handle, ...args),
    getResult: (...args) => results.call(handle, ...args),
    cancelGoal: (...args) => cancels.call(handle, ...args),
    onSend: new Set(),
    hasLeft: () => !ready(),
    watchMs: WATCH_MS,
  };

  async function send(goal: Message, signal: AbortSignal): Promise<GoalResult> {
    await untilReady(endpoint, ready, signal);
    return pursue(server, goal, signal);
  }

  async function cancelEvery(signal: AbortSignal): Promise<void> {
    await untilReady(endpoint, ready, signal);
    const status = () => (hasStatus ? statusSlot.kept() : undefined);
    return cancelAll({ ...server, status }, signal);
  }

  return { ready, send, cancelAll: cancelEvery, close: endpoint.close };
}
