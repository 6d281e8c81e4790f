import type { Fault } from '../protocol/reasons.js';
import type { Policy } from './compile.js';
import { permitted } from './decider.js';
import { evaluate, faultOf, type GrantedAction, type Guard, type PolicyInput, type Ruling } from './evaluate.js';
import { combinations, type Readings, requireFresh, stateView } from './readings.js';

/** A command this near its end is stopped and not revised: the revision could arrive after the watchdog's stop. */
const LAST_MOMENT_MS = 50;

/** What an action in effect rests on. */
export interface Basis {
  policy: Policy;
  input: PolicyInput;
  grant: GrantedAction;
  guards: Guard[];
  /** A person approved exactly `grant`. */
  approved: boolean;
}

export type ReviewResult =
  | { result: 'stands'; basis: Basis }
  /** The rules would now give `ruling.grant` in its place. */
  | { result: 'changed'; basis: Basis; ruling: Ruling; fault: Fault }
  | { result: 'denied'; fault: Fault };

/** Judges an action in effect again, by all the rules of the active policy, on the state as it is now. */
export function reviewAction(policy: Policy, basis: Basis, readings: Readings): ReviewResult {
  const { proposer, action: decided } = basis.input;
  const action = policy.actions.get(decided.kind);
  if (action?.target !== decided.target || !permitted(policy, decided, proposer)) {
    return { result: 'denied', fault: { reason: 'proposal: not_permitted', detail: 'the bundle has changed' } };
  }
  const input = { ...basis.input, action, readings, start: basis.input.readings };
  const settled = policy === basis.policy ? reviewGuards(basis, input) : undefined;
  return settled ?? reviewAllRules(policy, basis, input);
}

/**
 * Only a stream's setpoint, such as a velocity, can be replaced while it runs.
 * What a person approved is not changed.
 */
export function mayRevise(basis: Basis, leftMs: number): boolean {
  const { safe_action, definition } = basis.input.action;
  return Boolean(safe_action && definition.setpoint) && !basis.approved && leftMs > LAST_MOMENT_MS;
}

/**
 * Runs only the parts of rules that read state. If each does as it did, the action stands, which spares a long
 * trajectory a second run of every rule. Gives nothing if one does otherwise.
 */
function reviewGuards(basis: Basis, input: PolicyInput): ReviewResult | undefined {
  let rule = '';
  try {
    for (const readings of combinations(input.readings)) {
      for (const guard of basis.guards) {
        rule = guard.rule.id;
        if (!stillHolds(basis.policy, input, readings, guard)) return undefined;
      }
    }
    return { result: 'stands', basis };
  } catch (error) {
    return { result: 'denied', fault: inRule(rule, faultOf(error)) };
  }
}

function reviewAllRules(policy: Policy, basis: Basis, input: PolicyInput): ReviewResult {
  const again = evaluate(policy, input);
  // The rules may now allow more than is in effect, which is no reason to stop. So where they give another value for
  // the proposal, they are asked about the value that is in effect.
  const differs = again.grant && again.grant.parameters !== basis.grant.parameters;
  const ruling = differs ? evaluate(policy, { ...input, value: basis.grant.value }) : again;
  const fault = inRule(ruling.rule, ruling);
  if (!ruling.grant || (ruling.verdict === 'require_approval' && !basis.approved)) return { result: 'denied', fault };

  const guards = differs ? [...again.guards, ...ruling.guards] : again.guards;
  const next = { ...basis, policy, guards, grant: ruling.grant };
  if (ruling.grant.parameters === basis.grant.parameters) return { result: 'stands', basis: next };
  return { result: 'changed', basis: next, ruling, fault };
}

/** Throws if the state is not fresh, or if a transform's `during` denies. */
function stillHolds(policy: Policy, input: PolicyInput, readings: Readings, guard: Guard): boolean {
  const { action, proposer, at, previous } = input;
  const { condition, replacement } = guard.rule;
  const reads = (guard.part === 'when' ? condition?.reads : replacement?.step.reads) ?? [];
  requireFresh(policy, readings, reads);
  if (reads.every((name) => readings[name]?.observation === guard.readings[name]?.observation)) return true;
  if (guard.part === 'when') {
    const state = stateView(policy, readings, reads);
    return condition?.holds({ action: guard.view, state, proposer, target: action.target }) === guard.held;
  }
  if (!replacement?.step.during) return false;
  replacement.step.during(guard.value, { at, previous, state: (name) => readings[name]?.observation.value });
  return true;
}

function inRule(rule: string, { reason, detail }: Fault): Fault {
  return { reason, detail: `rule ${rule} ${detail}`.trim() };
}
