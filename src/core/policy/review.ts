import type { Fault } from '../protocol/reasons.js';
import type { Policy } from './compile.js';
import { permitted } from './decider.js';
import { evaluate, faultOf, type Grant, type Guard, type PolicyInput, type Ruling } from './evaluate.js';
import { combinations, type Readings, requireFresh, stateView } from './readings.js';

/** What an action in effect rests on. */
export interface Basis {
  policy: Policy;
  question: PolicyInput;
  grant: Grant;
  guards: Guard[];
  /** A person approved exactly `grant`. */
  approved: boolean;
}

export type Review =
  | { result: 'stands'; basis: Basis }
  /** The rules would now give `ruling.grant` in its place. */
  | { result: 'changed'; basis: Basis; ruling: Ruling; fault: Fault }
  | { result: 'denied'; fault: Fault };

/** Judges an action in effect again, by all the rules of the live policy, on the state as it is now. */
export function review(policy: Policy, basis: Basis, readings: Readings): Review {
  const { proposer, action: decided } = basis.question;
  const action = policy.actions.get(decided.kind);
  if (action?.target !== decided.target || !permitted(policy, decided, proposer)) {
    return { result: 'denied', fault: { reason: 'proposal: not_permitted', detail: 'the bundle has changed' } };
  }
  const question = { ...basis.question, action, readings, start: basis.question.readings };
  if (policy === basis.policy) {
    const same = sameCourse(policy, question, basis.guards);
    if (same === true) return { result: 'stands', basis };
    if (same) return { result: 'denied', fault: same };
  }

  const again = evaluate(policy, question);
  // The rules may now allow more than is in effect, which is no reason to stop. So they are asked about that itself.
  const differs = again.grant && again.grant.parameters !== basis.grant.parameters;
  const ruling = differs ? evaluate(policy, { ...question, value: basis.grant.value }) : again;
  const fault = { reason: ruling.reason, detail: `rule ${ruling.rule} ${ruling.detail}`.trim() };
  if (!ruling.grant || (ruling.verdict === 'require_approval' && !basis.approved)) return { result: 'denied', fault };

  const guards = differs ? [...again.guards, ...ruling.guards] : again.guards;
  const next = { ...basis, policy, guards, grant: ruling.grant };
  if (ruling.grant.parameters === basis.grant.parameters) return { result: 'stands', basis: next };
  return { result: 'changed', basis: next, ruling, fault };
}

/** Whether every rule that read state would do as it did, which spares a long trajectory a second run of them all. */
function sameCourse(policy: Policy, question: PolicyInput, guards: Guard[]): boolean | Fault {
  let rule = '';
  try {
    for (const readings of combinations(question.readings)) {
      for (const guard of guards) {
        rule = guard.rule.id;
        if (!stillHolds(policy, question, readings, guard)) return false;
      }
    }
    return true;
  } catch (error) {
    const { reason, detail } = faultOf(error);
    return { reason, detail: `rule ${rule} ${detail}`.trim() };
  }
}

function stillHolds(policy: Policy, { action, proposer, at, previous }: PolicyInput, readings: Readings, guard: Guard) {
  const { condition, replacement } = guard.rule;
  const reads = (guard.part === 'when' ? condition?.reads : replacement?.step.reads) ?? [];
  requireFresh(policy, readings, reads);
  if (reads.every((name) => readings[name]?.observation === guard.readings[name]?.observation)) return true;
  if (guard.part === 'when') {
    const state = stateView(policy, readings, reads);
    return condition?.holds({ action: guard.view, state, proposer, target: action.target }) === guard.held;
  }
  replacement?.step.during?.(guard.value, { at, previous, state: (name) => readings[name]?.observation.value });
  return replacement?.step.during !== undefined;
}
