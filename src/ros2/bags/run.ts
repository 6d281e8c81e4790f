import { InterlockError, messageOf } from '../../core/errors.js';
import type { ReplayedDecision } from '../../core/policy/comparison.js';
import type { Policy } from '../../core/policy/compile.js';
import { type PolicyProposal, PolicyRun } from '../../core/policy/run.js';
import { JOINT_STATE } from '../../robot/type-names.js';
import { resolveName } from '../../sros2/names.js';
import { rosStamps } from '../policy-stamps.js';
import type { SimulatedClock } from '../stamps.js';
import { type BagMessage, requireType } from './bag.js';

/** A run of a policy that takes its state from a bag. */
export class BagRun {
  readonly #run: PolicyRun;
  readonly #states: { name: string; topic: string; schema: string; needed: boolean; heard: boolean }[];

  constructor(
    private readonly policy: Policy,
    simulated: SimulatedClock,
  ) {
    const { manifest } = policy;
    // A bag does not say who published a message, so the number of publishers cannot be required.
    this.#run = new PolicyRun(policy, rosStamps(policy, simulated), { publishers: 1 });
    this.#states = Object.entries(manifest.state).map(([name, { topic, schema }]) => {
      return { name, topic: resolveName(manifest, topic), schema, needed: false, heard: false };
    });
  }

  stateTopics(): string[] {
    return this.#states.map(({ topic }) => topic);
  }

  /** The topics of state that the rules needed, and that never had a message. */
  silentTopics(): string[] {
    return this.#states.filter(({ needed, heard }) => needed && !heard).map(({ topic }) => topic);
  }

  /** Ignores a message that is no state of this policy. */
  observe(recorded: BagMessage): void {
    const { file, topic, at, sentAt } = recorded;
    for (const state of this.#states.filter((each) => each.topic === topic)) {
      requireType(recorded, state.schema);
      const message = recorded.read();
      // The publishers of an arm and its gripper can be told apart by their joints.
      const publisher = state.schema === JOINT_STATE ? `${message.name}` : '';
      try {
        this.#run.observe(state.name, message, at, { publisher, sentAt });
      } catch (cause) {
        throw new InterlockError('unreadable', `${file}: ${topic}: ${messageOf(cause)}`, { cause });
      }
      state.heard = true;
    }
  }

  /** The proposal may come from another manifest, and name an action or a proposer that this one lacks. */
  decide(proposal: PolicyProposal): ReplayedDecision {
    const action = this.policy.actions.get(proposal.action);
    if (!action) return { verdict: 'deny', reason: 'execution-boundary: missing', rule: '' };
    for (const state of this.#states) if (action.reads.includes(state.name)) state.needed = true;
    if (!Object.hasOwn(this.policy.manifest.proposers, proposal.proposer)) {
      return { verdict: 'deny', reason: 'proposal: not_permitted', rule: '' };
    }
    const { verdict, reason, rule, authorized, pending } = this.#run.propose(proposal);
    return { verdict, reason, rule, authorized: authorized ?? pending };
  }
}
