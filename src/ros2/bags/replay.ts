import { InterlockError } from '../../core/errors.js';
import { boundaryOf } from '../../core/manifest/parties.js';
import type { Manifest } from '../../core/manifest/schema.js';
import { Comparison, type ReplayedDecision } from '../../core/policy/comparison.js';
import type { Policy } from '../../core/policy/compile.js';
import type { PolicyProposal } from '../../core/policy/run.js';
import { toLossless } from '../../core/protocol/lossless.js';
import { TWIST, TWIST_STAMPED } from '../../robot/type-names.js';
import { proposalNames, resolveName } from '../../sros2/names.js';
import { commandedAt, type SimulatedClock, type Stamp, stampToMilliseconds } from '../stamps.js';
import { type BagMessage, readBag, requireType } from './bag.js';
import { BagRun } from './run.js';

/** A topic whose messages count as one proposer's proposals of one action. */
interface CommandTopic {
  proposer: string;
  action: string;
  schema: string;
  /** The types that it may have been recorded as. */
  types: string[];
}

/**
 * Compares what two policies make of the proposals in a bag. A bag with none, from a robot that is not governed yet,
 * is read another way: each command on a target is a proposal of the action's first proposer, and was allowed.
 */
export async function replayBag(path: string, active: Policy, candidate: Policy): Promise<Comparison> {
  let simulatedTime: number | undefined;
  const simulated = (): number | undefined => simulatedTime;
  // Only the end of the bag shows which kind it is, so both comparisons are made in one pass.
  const governed = new ProposalReplay(active, candidate, simulated);
  const ungoverned = new TargetReplay(candidate, simulated);
  const commandTopics = [...governed.topics.keys(), ...ungoverned.topics.keys()];

  const take = (message: BagMessage): void => {
    if (message.topic === '/clock') simulatedTime = stampToMilliseconds(message.read().clock as Stamp);
    governed.take(message);
    if (governed.comparison.decisions === 0) ungoverned.take(message);
  };
  await readBag(path, take, new Set([...commandTopics, ...governed.stateTopics(), '/clock']));

  if (governed.comparison.decisions > 0) return governed.finish(path);
  if (ungoverned.failure) throw ungoverned.failure;
  if (ungoverned.comparison.decisions > 0) return ungoverned.comparison;
  throw new InterlockError('unreadable', `${path} has no message on ${commandTopics.join(', ')}`);
}

/** Asks the active policy and the candidate about each message on a proposal topic. */
class ProposalReplay {
  readonly comparison = new Comparison();
  readonly topics = new Map<string, CommandTopic>();
  readonly #active: BagRun;
  readonly #candidate: BagRun;
  /** Why the active policy's state could not be read. That is no error in a bag without proposals. */
  #failure: unknown;

  constructor(
    active: Policy,
    candidate: Policy,
    private readonly simulated: SimulatedClock,
  ) {
    this.#active = new BagRun(active, simulated);
    this.#candidate = new BagRun(candidate, simulated);
    for (const permitted of permittedActions(candidate.manifest)) {
      for (const { name, type } of proposalNames(candidate.manifest, permitted.proposer, permitted.action)) {
        this.topics.set(name, { ...permitted, types: [type] });
      }
    }
  }

  stateTopics(): string[] {
    return [...this.#active.stateTopics(), ...this.#candidate.stateTopics()];
  }

  take(message: BagMessage): void {
    try {
      if (!this.#failure) this.#active.observe(message);
    } catch (error) {
      this.#failure = error;
    }
    this.#candidate.observe(message);

    const topic = this.topics.get(message.topic);
    if (!topic) return;
    const proposal = proposalOf(message, topic, this.simulated);
    const { at, proposer, action } = proposal;
    const before = this.#active.decide(proposal);
    this.comparison.add({ at, proposer, action, before, after: this.#candidate.decide(proposal) });
  }

  finish(path: string): Comparison {
    if (this.#failure) throw this.#failure;
    // Both policies would deny for want of that state, and so seem to agree.
    const silent = this.#active.silentTopics();
    if (silent.length === 0) return this.comparison;
    throw new InterlockError('unreadable', `${path} has no message on ${silent.join(', ')}, which the rules read`);
  }
}

/** Asks the candidate about each command that reached a target. */
class TargetReplay {
  readonly comparison = new Comparison();
  readonly topics = new Map<string, CommandTopic>();
  /** Why a command could not be read. That is no error in a bag with proposals. */
  failure: unknown;
  readonly #run: BagRun;

  constructor(
    candidate: Policy,
    private readonly simulated: SimulatedClock,
  ) {
    const { manifest } = candidate;
    this.#run = new BagRun(candidate, simulated);
    for (const permitted of permittedActions(manifest)) {
      const name = resolveName(manifest, boundaryOf(manifest, permitted.action).target.resource);
      const types = permitted.schema === TWIST ? [TWIST, TWIST_STAMPED] : [permitted.schema];
      this.topics.set(name, { ...permitted, types });
    }
  }

  take(message: BagMessage): void {
    if (this.failure) return;
    this.#run.observe(message);
    const topic = this.topics.get(message.topic);
    try {
      if (topic) this.#compare(proposalOf(message, topic, this.simulated));
    } catch (error) {
      this.failure = error;
    }
  }

  #compare(proposal: PolicyProposal): void {
    const { at, proposer, action, value } = proposal;
    const after = this.#run.decide(proposal);
    const authorized = after.verdict === 'allow' ? after.authorized : toLossless(value);
    const before: ReplayedDecision = { verdict: 'allow', reason: 'policy: allowed', rule: '', authorized };
    this.comparison.add({ at, proposer, action, before, after });
  }
}

/** The first proposer comes last, so that it is the one that a map by target keeps. */
function permittedActions({ proposers, actions }: Manifest): Omit<CommandTopic, 'types'>[] {
  return Object.entries(proposers)
    .reverse()
    .flatMap(([proposer, entry]) =>
      entry.actions.map((action) => ({ proposer, action, schema: actions[action]?.schema as string })),
    );
}

function proposalOf(recorded: BagMessage, topic: CommandTopic, simulated: SimulatedClock): PolicyProposal {
  const { proposer, action, schema, types } = topic;
  requireType(recorded, ...types);
  const message = recorded.read();
  const value = recorded.type === TWIST_STAMPED && schema === TWIST ? message.twist : message;
  return { proposer, action, value, at: recorded.at, sentAt: commandedAt(message, recorded.at, simulated) };
}
