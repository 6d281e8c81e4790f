import { stampOf, stampToMilliseconds } from '../../stamps.js';
import type { GoalHandler, GoalResult, Message } from '../driver.js';
import { CANCEL_CODE, GOAL_STATUS, type GoalId, type GoalInfo, type GoalStatus, goalKey, NO_GOAL } from './protocol.js';

/** Results are kept for clients that ask late, until this many newer goals have ended. */
const KEPT_RESULTS = 256;
/** Goals beyond this many are rejected, so that a client cannot fill memory. */
const MAX_RUNNING = 256;

interface RunningGoal extends GoalStatus {
  cancellation: AbortController;
  /** The response to a request for its result. */
  result: Promise<Message>;
}

/** An action server's goals, and its answers to the three services. */
export class Goals {
  readonly #running = new Map<string, RunningGoal>();
  /** The responses for the goals that have ended, oldest first. */
  readonly #results = new Map<string, Message>();

  /** `blankResult` stands in for a result that is left out. `publishStatus` sends on the status topic. */
  constructor(
    private readonly handle: GoalHandler,
    private readonly blankResult: Message,
    private readonly publishStatus: (status: Message) => void,
  ) {}

  hasRoom(): boolean {
    return this.#running.size < MAX_RUNNING;
  }

  async accept(request: Message, sentAt: number): Promise<Message> {
    const goal_id = request.goal_id as GoalId;
    const key = goalKey(goal_id);
    const stamp = stampOf(Date.now());
    if (this.#running.has(key) || this.#results.has(key)) return { accepted: false, stamp };
    const cancellation = new AbortController();
    const outcome = this.handle(request.goal as Message, cancellation.signal, sentAt);
    if (!outcome) return { accepted: false, stamp };
    const goal: RunningGoal = {
      goal_info: { goal_id, stamp },
      status: GOAL_STATUS.executing,
      cancellation,
      result: outcome.catch((): GoalResult => ({ status: 'aborted' })).then((ending) => this.#end(goal, ending)),
    };
    this.#running.set(key, goal);
    this.#report();
    return { accepted: true, stamp };
  }

  async result(request: Message): Promise<Message> {
    const key = goalKey(request.goal_id as GoalId);
    const known = this.#running.get(key)?.result ?? this.#results.get(key);
    return known ?? { status: GOAL_STATUS.unknown, result: this.blankResult };
  }

  /** Cancels the goal that is named and those accepted up to the time that is given; with neither, all of them. */
  async cancel(request: Message): Promise<Message> {
    const { goal_id, stamp } = request.goal_info as GoalInfo;
    const key = goalKey(goal_id);
    const isForAll = key === goalKey(NO_GOAL) && stampToMilliseconds(stamp) === 0;
    const until = isForAll ? Infinity : stampToMilliseconds(stamp);
    const goals = [...this.#running.values()].filter(
      (goal) => goal === this.#running.get(key) || stampToMilliseconds(goal.goal_info.stamp) <= until,
    );
    for (const goal of goals) goal.status = GOAL_STATUS.cancelling;
    this.#report();
    for (const goal of goals) goal.cancellation.abort();
    // As in rcl_action, only a request for one goal fails for want of a goal to cancel.
    const failure = this.#results.has(key) ? CANCEL_CODE.alreadyEnded : CANCEL_CODE.unknownGoal;
    const return_code = goals.length > 0 || until > 0 ? CANCEL_CODE.accepted : failure;
    return { return_code, goals_canceling: goals.map((goal) => goal.goal_info) };
  }

  #end(goal: RunningGoal, { status, result }: GoalResult): Message {
    const key = goalKey(goal.goal_info.goal_id);
    goal.status = GOAL_STATUS[status === 'rejected' ? 'aborted' : status];
    this.#report();
    const response = { status: goal.status, result: result ?? this.blankResult };
    this.#running.delete(key);
    this.#results.set(key, response);
    if (this.#results.size > KEPT_RESULTS) this.#results.delete(this.#results.keys().next().value as string);
    return response;
  }

  #report(): void {
    this.publishStatus({ status_list: [...this.#running.values()] });
  }
}
