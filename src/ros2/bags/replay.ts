import { InterlockError } from '../../core/errors.js';
import { boundaryOf } from '../../core/manifest/parties.js';
import type { Policy } from '../../core/policy/compile.js';
import { type Answer, answerOf, DryRun } from '../../core/policy/dry-run.js';
import { Publishers } from '../../core/policy/publishers.js';
import type { Readings } from '../../core/policy/readings.js';
import { toLossless } from '../../core/protocol/lossless.js';
import { Comparison } from '../../core/runtime/replay.js';
import { JOINT_STATE, TWIST, TWIST_STAMPED } from '../../robot/type-names.js';
import { proposalNames, resolveName } from '../../sros2/names.js';
import type { Message } from '../drivers/driver.js';
import { AgeEstimator, commandedAt, type SimulatedClock, stampToMilliseconds } from '../stamps.js';
import { type BagMessage, readBag, requireType } from './bag.js';

/** A policy, and the state that it has seen in the bag so far. */
class Listener {
  readonly #run: DryRun;
  readonly #states: { name: string; topic: string; dating: AgeEstimator; publishers: Publishers }[];
  readonly #needed = new Set<string>();

  constructor(
    policy: Policy,
    private readonly simulated: SimulatedClock,
  ) {
    const { manifest } = policy;
    this.#run = new DryRun(policy);
    this.#states = Object.entries(manifest.state).map(([name, state]) => ({
      name,
      topic: resolveName(manifest, state.topic),
      dating: new AgeEstimator(state, manifest.runtime.max_skew_ms, simulated),
      // A bag does not say who published a message, so the number of publishers cannot be held to.
      publishers: new Publishers({ ...state, publishers: 1 }, policy.state.get(name)?.definition.join),
    }));
  }

  hear(recorded: BagMessage, read: () => Message): void {
    const { topic, type, at, sentAt } = recorded;
    for (const { dating, publishers } of this.#states.filter((state) => state.topic === topic)) {
      requireType(recorded, publishers.state.schema);
      const message = read();
      const publisher = type === JOINT_STATE ? `${message.name}` : '';
      publishers.observe(message, at, dating.originOf(message, publisher, sentAt, at));
    }
  }

  /** The topics of state that rules needed, and that never had a message. */
  unheard(): string[] {
    const states = this.#states.filter(({ name, publishers }) => this.#needed.has(name) && !publishers.read(0));
    return states.map(({ topic }) => topic);
  }

  answer(proposer: string, kind: string, value: unknown, message: Message, at: number): Answer {
    const readings: Readings = {};
    for (const name of this.#run.policy.actions.get(kind)?.reads ?? []) this.#needed.add(name);
    for (const { name, publishers } of this.#states) readings[name] = publishers.read(at);
    const sentAt = commandedAt(message, at, this.simulated);
    return answerOf(this.#run.decide(proposer, kind, value, at, readings, { sentAt }));
  }
}

/**
 * Compares what two policies make of the proposals in a bag. A bag with none, from a robot that is not governed yet,
 * is read another way: each command on a target is a proposal of the action's first proposer, and was allowed.
 */
export async function replayBag(path: string, live: Policy, candidate: Policy): Promise<Comparison> {
  const { manifest } = candidate;
  const [proposals, targets] = [new Map<string, [string, string]>(), new Map<string, [string, string]>()];
  for (const [proposer, { actions }] of Object.entries(manifest.proposers).reverse()) {
    for (const kind of actions) {
      for (const { name } of proposalNames(manifest, proposer, kind)) proposals.set(name, [proposer, kind]);
      targets.set(resolveName(manifest, boundaryOf(manifest, kind).target.resource), [proposer, kind]);
    }
  }
  const [governed, ungoverned] = [new Comparison(), new Comparison()];
  let simulatedTime: number | undefined;
  const listen = (policy: Policy) => new Listener(policy, () => simulatedTime);
  const before = listen(live);
  const after = listen(candidate);
  const alone = listen(candidate);
  // The active bundle's state matters only in a bag with proposals, and the targets only in one without.
  const failures = new Map<Comparison, unknown>();
  const neededFor = <T>(comparison: Comparison, work: () => T): T | undefined => {
    try {
      return failures.has(comparison) ? undefined : work();
    } catch (error) {
      failures.set(comparison, error);
      return undefined;
    }
  };
  const take = (message: BagMessage): void => {
    const { topic, type, at } = message;
    let read: Record<string, unknown> | undefined;
    const whole = () => (read ??= message.read());
    if (topic === '/clock') simulatedTime = stampToMilliseconds(whole().clock as never);
    neededFor(governed, () => before.hear(message, whole));
    for (const listener of [after, alone]) listener.hear(message, whole);
    const [proposer, action] =
      proposals.get(topic) ?? (governed.decisions === 0 ? targets.get(topic) : undefined) ?? [];
    if (!proposer || !action) return;
    const schema = manifest.actions[action]?.schema as string;
    const command = () => {
      // A proposal topic has one type. A target of Twist commands may take them stamped.
      const proposed = proposalNames(manifest, proposer, action).find(({ name }) => name === topic)?.type;
      requireType(message, ...(proposed ? [proposed] : schema === TWIST ? [TWIST, TWIST_STAMPED] : [schema]));
      return type === TWIST_STAMPED && schema === TWIST ? whole().twist : whole();
    };
    const value = proposals.has(topic) ? command() : neededFor(ungoverned, command);
    if (value === undefined) return;
    const subject = { at, proposer, action };
    if (proposals.has(topic)) {
      governed.add({
        ...subject,
        before: before.answer(proposer, action, value, whole(), at),
        after: after.answer(proposer, action, value, whole(), at),
      });
    } else {
      const answer = alone.answer(proposer, action, value, whole(), at);
      const authorized = answer.verdict === 'allow' ? answer.authorized : toLossless(value);
      ungoverned.add({
        ...subject,
        before: { verdict: 'allow', reason: 'policy: allowed', rule: '', authorized },
        after: answer,
      });
    }
  };
  const stateTopics = [live.manifest, manifest].flatMap((each) =>
    Object.values(each.state).map(({ topic }) => resolveName(each, topic)),
  );
  await readBag(path, take, new Set([...proposals.keys(), ...targets.keys(), ...stateTopics, '/clock']));
  const comparison = governed.decisions > 0 ? governed : ungoverned;
  if (failures.has(comparison)) throw failures.get(comparison);
  // Both policies would deny for want of it, and agree.
  const unheard = governed.decisions > 0 ? before.unheard() : [];
  if (unheard.length > 0) {
    throw new InterlockError('unreadable', `${path} has no message on ${unheard.join(', ')}, which the rules read`);
  }
  if (comparison.decisions > 0) return comparison;
  throw new InterlockError(
    'unreadable',
    `${path} has no message on ${[...proposals.keys(), ...targets.keys()].join(', ')}`,
  );
}
