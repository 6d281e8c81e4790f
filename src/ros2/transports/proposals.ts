import { systemClock, TokenBucket } from '../../core/clock.js';
import type { Manifest, Proposer } from '../../core/manifest/schema.js';
import { normalizer } from '../../core/policy/normalize.js';
import type { Struct } from '../../core/policy/shape.js';
import { fromLossless } from '../../core/protocol/lossless.js';
import { MAX_ACTION_BYTES } from '../../core/protocol/packet.js';
import type { Decision, Intake, Outcome, Proposal } from '../../core/runtime/ports.js';
import type { Closable, ProposalTransport } from '../../core/transports.js';
import { channelName, mediumOf, proposalNames } from '../../sros2/names.js';
import type {
  Driver,
  DropCause,
  GoalHandler,
  GoalResult,
  Message,
  Publisher,
  RequestHandler,
  Sample,
  ServeOptions,
  Subscription,
} from '../drivers/driver.js';
import { actionShapes, serviceShapes } from '../interfaces.js';
import { simulatedClock } from '../simulated-clock.js';
import { commandedAt } from '../stamps.js';
import { WRITER_QOS } from './qos.js';

const FLOOD_DROPS_PER_S = 2000;
/** How many drops one oversized message counts as. */
const OVERSIZED_WEIGHT = 400;
const CUT_OFF_MS = 1500;
/** For this long after a cut-off, one drop is enough for another, as a new reader sees only a little of a flood. */
const PROBATION_MS = 5000;
/** The least time between two notices that tell a proposer of dropped proposals. */
const DROP_NOTICE_MS = 1000;

/** One proposal name. Only its proposer's enclave can write there, so nothing in a message says who sent it. */
interface ProposalEndpoint extends Pick<Proposal, 'proposer' | 'action'> {
  driver: Driver;
  intake: Intake;
  name: string;
  type: string;
  onDecision(decision: Decision): void;
}

/** `via: ros2`: each of a proposer's actions has its own topic, service or action, and decisions return on a topic. */
export function rosProposalTransport(driver: Driver): ProposalTransport {
  return {
    endpoint(proposer, manifest, intake) {
      const { actions, options } = manifest.proposers[proposer] as Proposer;
      return {
        address: `ros2 ${proposer}`,
        usage: [options, actions.map((kind) => [kind, manifest.actions[kind]?.schema])],
        open: () => openProposer(driver, proposer, manifest, intake),
      };
    },
  };
}

function openProposer(driver: Driver, proposer: string, manifest: Manifest, intake: Intake): Closable {
  const { actions, options } = manifest.proposers[proposer] as Proposer;
  const decisions = new DecisionPublisher(driver, channelName(manifest, 'decisions', proposer));
  const onDecision = (decision: Decision): void => decisions.publish(decision);
  const opened: Closable[] = [decisions];
  const close = (): void => {
    for (const each of opened) each.close();
  };
  try {
    for (const action of actions) {
      for (const { name, type } of proposalNames(manifest, proposer, action)) {
        const endpoint = { driver, intake, proposer, action, name, type, onDecision };
        const medium = mediumOf(type);
        const stamped = type !== manifest.actions[action]?.schema;
        if (medium === 'topic') opened.push(takeMessages(endpoint, options.best_effort !== true, stamped));
        else if (medium === 'service') opened.push(takeRequests(endpoint));
        else opened.push(takeGoals(endpoint));
      }
    }
  } catch (error) {
    close();
    throw error;
  }
  return { close };
}

class DecisionPublisher implements Closable {
  readonly #publisher: Publisher;
  #closed = false;
  #lastDropNoticeAt = -Infinity;

  constructor(driver: Driver, topic: string) {
    this.#publisher = driver.publisher(topic, 'interlock_msgs/msg/Decision', WRITER_QOS);
  }

  publish({ decision_id, action, verdict, reason, rule, authorized }: Decision): void {
    if (this.#closed) return;
    // A proposal that was dropped has no decision of its own, and there may be a flood of them.
    if (decision_id === '') {
      if (performance.now() - this.#lastDropNoticeAt < DROP_NOTICE_MS) return;
      this.#lastDropNoticeAt = performance.now();
    }
    const replacement = verdict === 'replace' ? JSON.stringify(authorized) : '';
    this.#publisher.publish({ decision_id, action, verdict, reason, rule, authorized: replacement });
  }

  close(): void {
    this.#closed = true;
    this.#publisher.close();
  }
}

/** A drop causes a stop. It is reported after the rest of its batch, so that those commands cannot undo the stop. */
function reportDrop({ intake, proposer, action, onDecision }: ProposalEndpoint, given: string, count: number): void {
  const cause = given === 'not_admitted' ? 'rate_limited' : given;
  queueMicrotask(() => {
    intake.dropped(proposer, cause, count, action);
    onDecision({ decision_id: '', proposer, action, verdict: 'deny', reason: `proposal: ${cause}`, rule: '' });
  });
}

function limitsOf(endpoint: ProposalEndpoint): ServeOptions {
  return {
    maxBytes: MAX_ACTION_BYTES,
    admit: () => endpoint.intake.hasRoom(endpoint.proposer),
    onDropped: (cause, count) => reportDrop(endpoint, cause, count),
  };
}

/**
 * Even a message that is dropped has been received and decrypted, so a flood ends the subscription for a while.
 * With `stamped`, the messages are TwistStamped, and the proposal is the Twist inside.
 */
function takeMessages(endpoint: ProposalEndpoint, reliable: boolean, stamped: boolean): Closable {
  const { driver, intake, proposer, action, name, type, onDecision } = endpoint;
  const simulated = simulatedClock(driver);
  const toleratedDrops = new TokenBucket(systemClock, FLOOD_DROPS_PER_S, FLOOD_DROPS_PER_S / 4);
  let cutOff: NodeJS.Timeout | undefined;
  let probationEndsAt = 0;

  function subscribe(): Subscription {
    const options = { reliable, latched: false, depth: 1024, ...limitsOf(endpoint), onDropped };
    return driver.subscribe(name, type, options, (samples) => intake.propose(samples.map(toProposal)));
  }

  function toProposal({ message, sentAt }: Sample): Proposal {
    const value = stamped ? message.twist : message;
    return { proposer, action, value, sentAt: commandedAt(message, sentAt, simulated), onDecision };
  }

  function onDropped(cause: DropCause, count: number): void {
    reportDrop(endpoint, cause, count);
    toleratedDrops.charge(cause === 'oversized' ? count * OVERSIZED_WEIGHT : count);
    if (cutOff) return;
    if (toleratedDrops.available() && performance.now() > probationEndsAt) return;
    probationEndsAt = performance.now() + CUT_OFF_MS + PROBATION_MS;
    reportDrop(endpoint, 'flood_cut_off', 1);
    queueMicrotask(() => subscription.close());
    cutOff = setTimeout(() => {
      subscription = subscribe();
      cutOff = undefined;
    }, CUT_OFF_MS);
  }

  let subscription = subscribe();
  return {
    close() {
      if (cutOff) clearTimeout(cutOff);
      else subscription.close();
    },
  };
}

function takeRequests(endpoint: ProposalEndpoint): Closable {
  const { driver, intake, proposer, action, name, type, onDecision } = endpoint;
  const { response } = serviceShapes(type);
  const toResponse = resultReader(response);
  const fields = new Map(response.fields.map(({ name, shape }) => [name, shape.type]));
  const handle: RequestHandler = async (value, sentAt) => {
    const outcome = await new Promise<Outcome>((onOutcome) =>
      intake.propose([{ proposer, action, value, sentAt, onDecision, onOutcome }]),
    );
    if (outcome.status === 'enacted') return toResponse(outcome.result);
    // A response with no way to say no would pass for the server's answer, so none is sent.
    if (fields.get('success') !== 'bool') throw new Error(outcome.reason);
    return toResponse({ success: false, ...(fields.get('message') === 'string' && { message: outcome.reason }) });
  };
  // A request over the rate is still read, so that its caller gets an answer.
  return driver.serve(name, type, handle, { ...limitsOf(endpoint), admit: undefined });
}

function takeGoals(endpoint: ProposalEndpoint): Closable {
  const { driver, intake, proposer, action, name, type, onDecision } = endpoint;
  const toResult = resultReader(actionShapes(type).result);
  const handle: GoalHandler = (value, signal, sentAt) => {
    let latest: Decision | undefined;
    const cancel = (): void => {
      if (latest) intake.cancel(proposer, latest.decision_id);
    };
    const decided = (decision: Decision): void => {
      latest = decision;
      onDecision(decision);
      if (signal.aborted) queueMicrotask(cancel);
    };
    const outcome = new Promise<Outcome>((onOutcome) =>
      intake.propose([{ proposer, action, value, sentAt, signal, onDecision: decided, onOutcome }]),
    );
    if (latest?.verdict === 'deny') return undefined;
    signal.addEventListener('abort', cancel);
    return outcome.then(
      ({ status, result }): GoalResult => ({
        status: goalStatusOf(status, signal.aborted),
        result: result === undefined ? undefined : toResult(result),
      }),
    );
  };
  return driver.serveAction(name, type, handle, limitsOf(endpoint));
}

function goalStatusOf(status: Outcome['status'], cancelRequested: boolean): GoalResult['status'] {
  if (status === 'enacted') return 'succeeded';
  return cancelRequested ? 'cancelled' : 'aborted';
}

/** Turns a receipt's result back into the message that the target gave. */
function resultReader(shape: Struct): (result: Outcome['result']) => Message {
  const normalize = normalizer(shape);
  return (result) => normalize(fromLossless(result ?? {}));
}
