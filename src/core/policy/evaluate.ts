import { messageOf } from '../errors.js';
import { canonical, type JsonObject } from '../protocol/canonical.js';
import { withinScope } from '../protocol/envelope.js';
import { MAX_ACTION_BYTES } from '../protocol/packet.js';
import type { Fault } from '../protocol/reasons.js';
import { finite } from './builtins.js';
import type { CompiledAction, CompiledRule, Policy, Resolved } from './compile.js';
import { Denial, type SchemaValidator, type TransformContext } from './extensions.js';
import { SchemaError } from './normalize.js';
import { combinations, FaultError, type Readings, requireFresh, stateView } from './readings.js';

export interface PolicyInput {
  action: CompiledAction;
  proposer: string;
  /** Untrusted. */
  value: unknown;
  at: number;
  readings: Readings;
  previous?: TransformContext['previous'];
  /** The state at the decision, when an action in effect is judged again. */
  start?: Readings;
}

/** A part of a rule that read state on the way to an authorization, and the action as that part saw it. */
export type Guard = { rule: CompiledRule; readings: Readings } & (
  | { part: 'when'; view: unknown; held: boolean }
  | { part: 'transform'; value: JsonObject }
);

/** `parameters` is the canonical form of `value`. */
export interface Grant {
  value: JsonObject;
  parameters: string;
  scope: string[];
  replaced: boolean;
}

export interface Ruling extends Fault {
  verdict: 'allow' | 'replace' | 'require_approval' | 'deny';
  rule: string;
  /** Normalised; absent if the value did not fit its schema. */
  proposed?: JsonObject;
  /** Absent on a denial. */
  grant?: Grant;
  resolved: Resolved[];
  validators: string[];
  guards: Guard[];
}

export function deny(reason: string, detail = ''): Ruling {
  return { verdict: 'deny', reason, detail, rule: '', resolved: [], validators: [], guards: [] };
}

/** Asks the rules about each publisher's value of the state. Only what they allow for all is allowed. It never throws. */
export function evaluate(policy: Policy, question: PolicyInput): Ruling {
  let all: Readings[];
  try {
    all = combinations(question.readings);
  } catch (error) {
    return { ...deny(''), ...faultOf(error) };
  }
  if (all.length === 1) return runRules(policy, question);

  const runAll = (value: unknown) => all.map((readings) => runRules(policy, { ...question, value, readings }));
  const rulings = runAll(question.value);
  const denied = rulings.find(({ grant }) => !grant);
  if (denied) return denied;
  // Where they give different values, as two lidars give two speeds, one serves if the others would let it pass.
  for (const ruling of rulings) {
    const { value, parameters } = ruling.grant as Grant;
    const agrees = ({ grant }: Ruling) => grant?.parameters === parameters;
    const checks = rulings.every(agrees) ? [] : runAll(value);
    if (!checks.every((check, index) => agrees(check) || agrees(rulings[index] as Ruling))) continue;
    const weighed = [...rulings, ...checks];
    const { verdict, reason, rule } = weighed.find(({ verdict }) => verdict === 'require_approval') ?? ruling;
    return { ...ruling, verdict, reason, rule, guards: weighed.flatMap(({ guards }) => guards) };
  }
  return {
    ...deny('state: conflicting', 'its publishers call for different actions'),
    proposed: rulings[0]?.proposed,
  };
}

/** Runs an action's rules from the top. `allow` and `deny` end the run; the other verdicts go on. */
function runRules(policy: Policy, question: PolicyInput): Ruling {
  const { action, proposer, at, readings, previous, start } = question;
  const ruling = deny('policy: no_matching_rule');
  const context: TransformContext = { at, previous, state: (name) => readings[name]?.observation.value };
  const atStart: TransformContext = start
    ? { ...context, state: (name) => (start[name] ?? readings[name])?.observation.value }
    : context;
  const ceilings: string[][] = [];
  let [matched, changedBy, approvalBy] = ['', '', ''];
  try {
    const proposed = action.normalize(question.value);
    ruling.proposed = proposed;
    ruling.validators = [finite.id];
    validate([finite], proposed);

    let value = proposed;
    let view: unknown;
    for (const rule of action.rules) {
      const { condition, replacement } = rule;
      ruling.rule = rule.id;
      if (condition) {
        view ??= action.view(value);
        const state = stateView(policy, readings, condition.reads);
        const held = condition.holds({ action: view, state, proposer, target: action.target });
        if (condition.reads.length > 0) ruling.guards.push({ rule, readings, part: 'when', view, held });
        if (!held) continue;
      }
      if (rule.verdict === 'deny') throw new FaultError('policy: denied');
      matched = rule.id;
      if (rule.resource_scope) ceilings.push(rule.resource_scope);
      if (rule.verdict === 'allow') break;
      if (rule.verdict === 'require_approval') approvalBy ||= rule.id;
      if (replacement) {
        ruling.resolved.push(replacement.resolved);
        const { step } = replacement;
        if (step.reads?.length) ruling.guards.push({ rule, readings, part: 'transform', value });
        requireFresh(policy, readings, step.reads);
        if (start) step.during?.(value, context);
        const output = step.apply(value, step.during ? atStart : context);
        if (output === value) continue;
        [value, view, changedBy] = [action.normalize(output ?? null), undefined, rule.id];
        validate([finite], value);
      }
    }
    ruling.rule = approvalBy || changedBy || matched;
    if (!matched) return ruling;

    // INV-PEB-11: whatever made the value, the same validators see it.
    ruling.validators = action.validators.map(({ id }) => id);
    validate(action.validators.slice(1), value);
    const parameters = canonical(value);
    if (Buffer.byteLength(parameters) > MAX_ACTION_BYTES) throw new FaultError('proposal: oversized');
    const replaced = value !== proposed && parameters !== canonical(proposed);
    ruling.grant = { value, parameters, scope: scopeOf(action, value, ceilings), replaced };
    ruling.verdict = approvalBy ? 'require_approval' : replaced ? 'replace' : 'allow';
    ruling.reason = approvalBy ? 'policy: approval_required' : replaced ? 'policy: replaced' : 'policy: allowed';
    return ruling;
  } catch (error) {
    return Object.assign(ruling, faultOf(error));
  }
}

function validate(validators: SchemaValidator[], value: JsonObject): void {
  for (const validator of validators) {
    const problem = validator.validate(value);
    if (problem) throw new FaultError(validator === finite ? 'schema: non_finite' : 'schema: invalid', problem);
  }
}

/** What the value reaches, if that lies within the ceiling of every matching rule that has one, and one has. */
function scopeOf(action: CompiledAction, value: JsonObject, ceilings: string[][]): string[] {
  const resources = action.definition.resources?.(value) ?? [];
  const within = (name: string) => ceilings.length > 0 && ceilings.every((ceiling) => withinScope(name, ceiling));
  if (!resources.every(within)) throw new FaultError('policy: out_of_scope', 'it reaches outside the resource_scope');
  return resources;
}

export function faultOf(error: unknown): Fault {
  if (error instanceof FaultError) return { reason: error.reason, detail: error.detail };
  if (error instanceof Denial) return { reason: `policy: ${error.cause}`, detail: '' };
  if (error instanceof SchemaError) return { reason: 'schema: malformed', detail: `${error}`.slice(0, 300) };
  return { reason: 'policy: evaluation_error', detail: messageOf(error).slice(0, 300) };
}
