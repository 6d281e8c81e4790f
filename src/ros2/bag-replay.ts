import { InterlockError } from '../core/errors.js';
import { boundaryOf } from '../core/manifest/parties.js';
import type { Policy } from '../core/policy/compile.js';
import { type Answer, answerOf, DryRun } from '../core/policy/dry-run.js';
import type { Observation, Readings } from '../core/policy/readings.js';
import { toLossless } from '../core/protocol/lossless.js';
import { Comparison } from '../core/runtime/replay.js';
import { type BagMessage, readBag, requireType } from './bag.js';
import { proposalNames, resolveName, TWIST, TWIST_STAMPED } from './names.js';

/** A policy, and the state that it has seen in the bag so far. */
class Listener {
  readonly #run: DryRun;
  readonly #latest = new Map<string, { at: number; observation: Observation }>();

  constructor(private readonly policy: Policy) {
    this.#run = new DryRun(policy);
  }

  hear(message: BagMessage, value: () => unknown): void {
    const { manifest } = this.policy;
    for (const [name, { topic, schema }] of Object.entries(manifest.state)) {
      if (resolveName(manifest, topic) !== message.topic) continue;
      requireType(message, schema);
      this.#latest.set(name, { at: message.at, observation: { value: value() } });
    }
  }

  answer(proposer: string, kind: string, value: unknown, at: number): Answer {
    const readings: Readings = {};
    for (const [name, latest] of this.#latest)
      readings[name] = { observation: latest.observation, ageMs: at - latest.at };
    return answerOf(this.#run.decide(proposer, kind, value, at, readings));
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
  const listeners = [new Listener(live), new Listener(candidate), new Listener(candidate)] as const;
  const [before, after, alone] = listeners;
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
        before: before.answer(proposer, action, value, at),
        after: after.answer(proposer, action, value, at),
      });
    } else {
      const answer = alone.answer(proposer, action, value, at);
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
  await readBag(path, take, new Set([...proposals.keys(), ...targets.keys(), ...stateTopics]));
  const comparison = governed.decisions > 0 ? governed : ungoverned;
  if (failures.has(comparison)) throw failures.get(comparison);
  if (comparison.decisions > 0) return comparison;
  throw new InterlockError(
    'unreadable',
    `${path} has no message on ${[...proposals.keys(), ...targets.keys()].join(', ')}`,
  );
}
