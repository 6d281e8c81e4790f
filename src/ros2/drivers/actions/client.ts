import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { BaseDriver } from '../base-driver.js';
import { type Decode, decoderOf } from '../cdr/decode.js';
import type { ActionClient, GoalResult, Message } from '../driver.js';
import { type OpenEndpoints, openTogether } from '../endpoints.js';
import { MAX_MESSAGE_BYTES } from '../limits.js';
import { ServiceClient } from '../services/client.js';
import {
  type ActionService,
  actionParts,
  CANCEL_CODE,
  GOAL_STATUS,
  type GoalId,
  type GoalStatus,
  goalKey,
  NO_GOAL,
  NO_TIME,
  partName,
  STATUS_QOS,
} from './protocol.js';

const ENDINGS = ['succeeded', 'cancelled', 'aborted'] as const;
/** How often a running goal's server is looked for. */
const WATCH_MS = 250;
/** How long a server's first status has to arrive. One that never had a goal publishes none. */
const STATUS_WAIT_MS = 250;
const POLL_MS = 5;

const keepSerialized: Decode = (cdr) => ({ message: { cdr: Buffer.from(cdr) }, bytes: cdr.length });

export function openActionClient(driver: BaseDriver, action: string, type: string): ActionClient {
  return openTogether((endpoints) => new GoalClient(driver, action, type, endpoints));
}

/** Follows goals through an action's three services. It does not read feedback. */
class GoalClient implements ActionClient {
  readonly #goals: ServiceClient;
  readonly #results: ServiceClient;
  readonly #cancels: ServiceClient;
  /** The latest message on the status topic, still serialized. It may be out of date or from an earlier server. */
  #status: Buffer | undefined;
  readonly #decodeStatus: Decode;
  /** For each `cancelAll` that is under way, the keys of the goals that were sent after it began. */
  readonly #spared = new Set<Set<string>>();

  constructor(
    driver: BaseDriver,
    private readonly action: string,
    type: string,
    private readonly endpoints: OpenEndpoints,
  ) {
    const parts = actionParts(type);
    function clientOf(part: ActionService): ServiceClient {
      const client = new ServiceClient(driver, partName(action, part), parts[part]);
      endpoints.add(client);
      return client;
    }
    // A status lists every recent goal and is seldom read, so it is converted only then.
    this.#decodeStatus = decoderOf(parts.status, { maxBytes: MAX_MESSAGE_BYTES });
    const options = { ...STATUS_QOS, decode: keepSerialized };
    const statuses = driver.subscribe(partName(action, 'status'), parts.status, options, (samples) => {
      this.#status = samples.at(-1)?.message.cdr as Buffer;
    });
    endpoints.add(statuses);
    this.#goals = clientOf('send_goal');
    this.#results = clientOf('get_result');
    this.#cancels = clientOf('cancel_goal');
  }

  ready(): boolean {
    return this.#goals.ready() && this.#results.ready() && this.#cancels.ready();
  }

  async send(goal: Message, signal: AbortSignal): Promise<GoalResult> {
    // A goal is sent only when it can also be cancelled, and never late to a server that appears after the abort.
    if (!this.ready()) await this.#goals.waitUntil(() => this.ready(), signal);
    signal.throwIfAborted();
    const finished = new AbortController();
    const watch = this.#watchServer(finished);
    try {
      return await this.#runGoal(goal, signal, finished.signal);
    } finally {
      clearInterval(watch);
      finished.abort();
    }
  }

  /**
   * rclcpp says when it refuses to cancel every goal, but rclpy answers a refusal as it does when there is nothing to
   * cancel, and neither tells of refusing only some. So each goal that the status shows as running is then asked for by
   * its id, to which both give a clear answer.
   */
  async cancelAll(signal: AbortSignal): Promise<void> {
    const refused = new Error(`the server of ${this.action} refuses to cancel its goals`);
    const spared = new Set<string>();
    this.#spared.add(spared);
    try {
      const answer = await this.#cancel(NO_GOAL, signal);
      if (answer.return_code === CANCEL_CODE.rejected) throw refused;
      for (const id of await this.#runningGoals(signal)) {
        if (spared.has(goalKey(id))) continue;
        const { return_code, goals_canceling } = await this.#cancel(id, signal);
        const hasEnded = return_code === CANCEL_CODE.unknownGoal || return_code === CANCEL_CODE.alreadyEnded;
        if (!hasEnded && (goals_canceling as Message[]).length === 0) throw refused;
      }
    } finally {
      this.#spared.delete(spared);
    }
  }

  close(): void {
    this.endpoints.close();
  }

  /** Aborting `signal` asks the server to cancel the goal. Aborting `finished` stops waiting for the server. */
  async #runGoal(goal: Message, signal: AbortSignal, finished: AbortSignal): Promise<GoalResult> {
    const goal_id = { uuid: randomBytes(16) };
    for (const spared of this.#spared) spared.add(goalKey(goal_id));
    const { accepted } = await this.#goals.call({ goal_id, goal }, finished);
    if (!accepted) return { status: 'rejected' };

    const outcome = this.#results.call({ goal_id }, finished);
    // The result tells whether the goal was cancelled, so the answer to this request does not matter.
    const cancel = (): void => void this.#cancel(goal_id, finished).catch(() => {});
    if (signal.aborted) cancel();
    else signal.addEventListener('abort', cancel);
    const reply = await outcome.finally(() => signal.removeEventListener('abort', cancel));

    const status = ENDINGS.find((ending) => GOAL_STATUS[ending] === reply.status);
    if (!status) throw new Error(`the server of ${this.action} does not know how the goal ended`);
    return { status, result: reply.result as Message };
  }

  /** A server that has left never answers. Its last response gets one more round in which to arrive. */
  #watchServer(finished: AbortController): NodeJS.Timeout {
    const present = this.#results.servers();
    let hasLeft = false;
    return setInterval(() => {
      if (hasLeft) finished.abort(new Error(`the server of ${this.action} left before the goal ended`));
      hasLeft = !this.#results.servers().some((server) => present.includes(server));
    }, WATCH_MS);
  }

  #cancel(goal_id: GoalId, signal: AbortSignal): Promise<Message> {
    return this.#cancels.call({ goal_info: { goal_id, stamp: NO_TIME } }, signal);
  }

  async #runningGoals(signal: AbortSignal): Promise<GoalId[]> {
    // Rounds are counted instead of time, so that a stall of this thread does not pass for the server's silence.
    for (let round = 0; !this.#status && round < STATUS_WAIT_MS / POLL_MS; round++) {
      await sleep(POLL_MS);
      signal.throwIfAborted();
    }
    if (!this.#status) return [];
    const goals = this.#decodeStatus(this.#status).message.status_list as GoalStatus[];
    return goals
      .filter(({ status }) => status === GOAL_STATUS.accepted || status === GOAL_STATUS.executing)
      .map(({ goal_info }) => goal_info.goal_id);
  }
}
