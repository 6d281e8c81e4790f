import { systemClock, TokenBucket } from '../../core/clock.js';
import type { Entrance } from '../../core/domain.js';
import type { Manifest } from '../../core/manifest/schema.js';
import { normalizer } from '../../core/policy/normalize.js';
import type { Struct } from '../../core/policy/shape.js';
import { fromLossless } from '../../core/protocol/lossless.js';
import { MAX_ACTION_BYTES } from '../../core/protocol/packet.js';
import type { Decision, Intake, Outcome, Proposal } from '../../core/runtime/ports.js';
import { channelName, mediumOf, proposalNames } from '../../sros2/names.js';
import type {
  Driver,
  Endpoint,
  GoalHandler,
  GoalResult,
  Message,
  RequestHandler,
  ServeOptions,
  SubscribeOptions,
} from '../drivers/driver.js';
import { actionShapes, serviceShapes } from '../interfaces.js';
import { commandedAt } from '../stamps.js';
import { WRITER_QOS } from './qos.js';
import { simulatedClock } from './simulated-clock.js';

const FLOOD_DROPS_PER_S = 2000;
const OVERSIZED_WEIGHT = 400;
const CUT_OFF_MS = 1500;
/** After a cut-off, any drop brings another for this long: DDS hides most of a flood from a reader that joins it. */
const PROBATION_MS = 5000;

/** One proposal name. Only its proposer's enclave can write there, so nothing in a message says who sent it. */
interface Door extends Pick<Proposal, 'proposer' | 'action'> {
  driver: Driver;
  intake: Intake;
  name: string;
  type: string;
  onDecision(decision: Decision): void;
}

export function rosEntrance(driver: Driver): Entrance {
  return {
    admit(proposer, manifest, intake) {
      const { actions = [], options = {} } = manifest.proposers[proposer] ?? {};
      const feedback = decisionPublisher(driver, manifest, proposer);
      const endpoints: Endpoint[] = [feedback];
      const close = () => {
        for (const endpoint of endpoints) endpoint.close();
      };
      try {
        for (const action of actions) {
          for (const [index, { name, type }] of proposalNames(manifest, proposer, action).entries()) {
            const door = { driver, intake, proposer, action, name, type, onDecision: feedback.tell };
            const medium = mediumOf(type);
            if (medium === 'topic') endpoints.push(takeMessages(door, options.best_effort !== true, index > 0));
            else endpoints.push(medium === 'service' ? takeRequests(door) : takeGoals(door));
          }
        }
      } catch (error) {
        close();
        throw error;
      }
      return { close };
    },
  };
}

function decisionPublisher(
  driver: Driver,
  manifest: Manifest,
  proposer: string,
): Endpoint & { tell: Door['onDecision'] } {
  const publisher = driver.publisher(
    channelName(manifest, 'decisions', proposer),
    'interlock_msgs/msg/Decision',
    WRITER_QOS,
  );
  let [open, toldOfShedding] = [true, -Infinity];
  return {
    tell({ decision_id, action, verdict, reason, rule, authorized }) {
      // What is shed has no decision of its own, and is told of once a second.
      if (!open || (decision_id === '' && performance.now() - toldOfShedding < 1000)) return;
      if (decision_id === '') toldOfShedding = performance.now();
      const replacement = verdict === 'replace' ? JSON.stringify(authorized) : '';
      publisher.publish({ decision_id, action, verdict, reason, rule, authorized: replacement });
    },
    close() {
      open = false;
      publisher.close();
    },
  };
}

/** It waits for the batch that it came with, so that the stop it causes follows those commands. */
function drop({ intake, proposer, action, onDecision }: Door, given: string, count: number): void {
  const cause = given === 'not_admitted' ? 'rate_limited' : given;
  queueMicrotask(() => {
    intake.dropped(proposer, cause, count, action);
    onDecision({ decision_id: '', proposer, action, verdict: 'deny', reason: `proposal: ${cause}`, rule: '' });
  });
}

function limitsOf(door: Door): ServeOptions {
  return {
    maxBytes: MAX_ACTION_BYTES,
    admit: () => door.intake.hasRoom(door.proposer),
    onDropped: (cause, count) => drop(door, cause, count),
  };
}

/** Even a message that is dropped has been received and decrypted, so a flood is cut off at its source for a while. */
function takeMessages(door: Door, reliable: boolean, stamped: boolean): Endpoint {
  const { driver, intake, proposer, action, onDecision } = door;
  const shedding = new TokenBucket(systemClock, FLOOD_DROPS_PER_S, FLOOD_DROPS_PER_S / 4);
  let cutOff: NodeJS.Timeout | undefined;
  let trustedAt = 0;
  const simulated = simulatedClock(driver);
  const options: SubscribeOptions = {
    reliable,
    latched: false,
    depth: 1024,
    ...limitsOf(door),
    onDropped(cause, count) {
      drop(door, cause, count);
      shedding.charge(cause === 'oversized' ? count * OVERSIZED_WEIGHT : count);
      if (cutOff || (shedding.available() && performance.now() > trustedAt)) return;
      trustedAt = performance.now() + CUT_OFF_MS + PROBATION_MS;
      drop(door, 'flood_cut_off', 1);
      queueMicrotask(() => subscription.close());
      cutOff = setTimeout(() => {
        [cutOff, subscription] = [undefined, subscribe()];
      }, CUT_OFF_MS);
    },
  };
  const subscribe = () =>
    driver.subscribe(door.name, door.type, options, (samples) =>
      intake.propose(
        samples.map(({ message, sentAt }) => ({
          proposer,
          action,
          value: stamped ? message.twist : message,
          sentAt: commandedAt(message, sentAt, simulated),
          onDecision,
        })),
      ),
    );
  let subscription = subscribe();
  return { close: () => (cutOff ? clearTimeout(cutOff) : subscription.close()) };
}

function takeRequests(door: Door): Endpoint {
  const { driver, intake, proposer, action, name, type, onDecision } = door;
  const { response } = serviceShapes(type);
  const [toResponse, fields] = [
    resultReader(response),
    new Map(response.fields.map(({ name, shape }) => [name, shape.type])),
  ];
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
  return driver.serve(name, type, handle, { ...limitsOf(door), admit: undefined });
}

function takeGoals(door: Door): Endpoint {
  const { driver, intake, proposer, action, name, type, onDecision } = door;
  const toResult = resultReader(actionShapes(type).result);
  const handle: GoalHandler = (value, signal, sentAt) => {
    let latest: Decision | undefined;
    const cancel = () => latest && intake.cancel(proposer, latest.decision_id);
    const decided = (decision: Decision) => {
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
        status: status === 'enacted' ? 'succeeded' : signal.aborted ? 'cancelled' : 'aborted',
        result: result === undefined ? undefined : toResult(result),
      }),
    );
  };
  return driver.serveAction(name, type, handle, limitsOf(door));
}

/** Turns a receipt's result back into the message that the target gave. */
function resultReader(shape: Struct): (result: Outcome['result']) => Message {
  const normalize = normalizer(shape);
  return (result) => normalize(fromLossless(result ?? {}));
}
