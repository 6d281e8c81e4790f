import { type Stamp, stampOf, stampToMilliseconds } from '../stamps.js';
import { actionParts, CANCEL, goalKey, STATUS } from './action-types.js';
import type { GoalHandler, GoalResult, Message, ServeOptions } from './driver.js';
import type { Service } from './requests.js';
import { defaultOf } from './shapes.js';

type GoalInfo = { goal_id: { uuid: Uint8Array }; stamp: Stamp };
interface Goal {
  info: GoalInfo;
  status: number;
  cancel: AbortController;
  ended: Promise<Message>;
}

/** Results are kept for clients that ask late, until this many newer goals have ended. */
const KEPT_RESULTS = 256;
/** Goals beyond this many are rejected, so that a client cannot fill memory. */
const MAX_RUNNING = 256;
const NO_GOAL = '0'.repeat(32);

/** Keeps an action server's goals, and answers its three services. `publish` sends on its status topic. */
export function goalServices(
  type: string,
  handle: GoalHandler,
  options: ServeOptions,
  publish: (status: Message) => void,
): Record<'send_goal' | 'get_result' | 'cancel_goal', Service> {
  const parts = actionParts(type);
  const nothing = defaultOf(parts.get_result.response) as Message;
  const running = new Map<string, Goal>();
  const ended = new Map<string, Goal>();

  function report(goals: Goal[]): void {
    publish({ status_list: goals.map(({ info, status }) => ({ goal_info: info, status })) });
  }

  async function accept(request: Message, sentAt: number | undefined): Promise<Message> {
    const key = goalKey(request);
    const stamp = stampOf(Date.now());
    const cancel = new AbortController();
    const known = running.has(key) || ended.has(key);
    const outcome = known ? undefined : handle(request.goal as Message, cancel.signal, sentAt);
    if (!outcome) return { accepted: false, stamp };
    const goal: Goal = {
      info: { goal_id: request.goal_id, stamp } as GoalInfo,
      status: STATUS.executing,
      cancel,
      ended: outcome.catch((): GoalResult => ({ status: 'aborted' })).then((word) => end(key, goal, word)),
    };
    report([...running.set(key, goal).values()]);
    return { accepted: true, stamp };
  }

  function end(key: string, goal: Goal, { status, result }: GoalResult): Message {
    goal.status = STATUS[status === 'rejected' ? 'aborted' : status];
    report([...running.values()]);
    running.delete(key);
    if (ended.set(key, goal).size > KEPT_RESULTS) ended.delete(ended.keys().next().value as string);
    return { status: goal.status, result: result ?? nothing.result };
  }

  async function resultOf(request: Message): Promise<Message> {
    return (running.get(goalKey(request)) ?? ended.get(goalKey(request)))?.ended ?? nothing;
  }

  /** Cancels the goal named and those accepted up to the time given; with neither, all of them. */
  async function cancel(request: Message): Promise<Message> {
    const info = request.goal_info as GoalInfo;
    const key = goalKey(info);
    const until = stampToMilliseconds(info.stamp) || (key === NO_GOAL ? Infinity : 0);
    const goals = [...running.values()].filter(
      (goal) => goal === running.get(key) || stampToMilliseconds(goal.info.stamp) <= until,
    );
    for (const goal of goals) goal.status = STATUS.cancelling;
    report([...running.values()]);
    for (const goal of goals) goal.cancel.abort();
    // As in rcl_action, only a request for one goal fails for want of a goal to cancel.
    const failure = ended.has(key) ? CANCEL.alreadyEnded : CANCEL.unknownGoal;
    const return_code = goals.length > 0 || until > 0 ? CANCEL.accepted : failure;
    return { return_code, goals_canceling: goals.map((goal) => goal.info) };
  }

  const admit = () => running.size < MAX_RUNNING && options.admit?.() !== false;
  const onDropped: ServeOptions['onDropped'] = (cause, count) => options.onDropped?.(cause, count);
  return {
    send_goal: {
      handle: accept,
      options: { maxBytes: options.maxBytes, admit, onDropped },
      refusal: defaultOf(parts.send_goal.response) as Message,
    },
    get_result: { handle: resultOf, options: { onDropped } },
    cancel_goal: { handle: cancel, options: { onDropped } },
  };
}
