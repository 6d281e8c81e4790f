import { messageOf } from '../errors.js';
import { canonical, type JsonObject } from '../protocol/canonical.js';
import { withinScope } from '../protocol/envelope.js';
import { MAX_ACTION_BYTES } from '../protocol/packet.js';
import type { Fault } from '../protocol/reasons.js';
import { finite } from './builtins.js';
import type { CompiledAction, CompiledRule, Policy, Resolved } from './compile.js';
import { Denial, type SchemaValidator, type Step, type TransformContext } from './extensions.js';
import { FaultError } from './fault-error.js';
import { SchemaError } from './normalize.js';
import { combinations, type Readings, requireFresh, stateView } from './readings.js';

const MAX_DETAIL_LENGTH = 300;

/** All that the rules can see of one proposal. */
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

/** The action that the rules let through. `parameters` is the canonical form of `value`. */
export interface GrantedAction {
  value: JsonObject;
  parameters: string;
  scope: string[];
  replaced: boolean;
}

/** What policy makes of one proposal. */
export interface Ruling extends Fault {
  verdict: 'allow' | 'replace' | 'require_approval' | 'deny';
  rule: string;
  /** Normalised; absent if the value did not fit its schema. */
  proposed?: JsonObject;
  /** Absent on a denial. */
  grant?: GrantedAction;
  resolved: Resolved[];
  validators: string[];
  guards: Guard[];
}

/** A denial in which no rule had a part. */
export function deny(reason: string, detail = ''): Ruling {
  return { verdict: 'deny', reason, detail, rule: '', resolved: [], validators: [], guards: [] };
}

/**
 * Asks the rules about each publisher's value of the state.
 * Only what they allow for all is allowed. It never throws.
 */
export function evaluate(policy: Policy, input: PolicyInput): Ruling {
  let all: Readings[];
  try {
    all = combinations(input.readings);
  } catch (error) {
    const { reason, detail } = faultOf(error);
    return deny(reason, detail);
  }
  return all.length === 1 ? runRules(policy, input) : runRulesOnEach(policy, input, all);
}

function runRulesOnEach(policy: Policy, input: PolicyInput, all: Readings[]): Ruling {
  const askAll = (value: unknown): Ruling[] => all.map((readings) => runRules(policy, { ...input, value, readings }));
  const rulings = askAll(input.value);
  const denied = rulings.find(({ grant }) => !grant);
  if (denied) return denied;

  // Two lidars may give two speeds. A value is taken if the rules leave it unchanged for every publisher.
  for (const candidate of rulings) {
    const { value, parameters } = candidate.grant as GrantedAction;
    const agrees = ({ grant }: Ruling): boolean => grant?.parameters === parameters;
    const rechecks = rulings.every(agrees) ? [] : askAll(value);
    const passes = rechecks.every((recheck, index) => agrees(recheck) || agrees(rulings[index] as Ruling));
    if (!passes) continue;
    const asked = [...rulings, ...rechecks];
    const { verdict, reason, rule } = asked.find((each) => each.verdict === 'require_approval') ?? candidate;
    return { ...candidate, verdict, reason, rule, guards: asked.flatMap(({ guards }) => guards) };
  }
  return { ...deny('state: conflicting', 'its publishers call for different actions'), proposed: rulings[0]?.proposed };
}

/** What the rules that matched have come to. Each id is empty if there was no such rule. */
interface Matches {
  value: JsonObject;
  lastMatchedBy: string;
  lastChangedBy: string;
  approvalRequiredBy: string;
  /** The `resource_scope` of each that has one. */
  scopes: string[][];
}

/** The ruling is filled in along the way, so that a denial records how far the rules came. */
function runRules(policy: Policy, input: PolicyInput): Ruling {
  const { action } = input;
  const ruling = deny('policy: no_matching_rule');
  try {
    const proposed = action.normalize(input.value);
    ruling.proposed = proposed;
    ruling.validators = [finite.id];
    validate([finite], proposed);

    const matches = matchRules(policy, input, proposed, ruling);
    ruling.rule = matches.approvalRequiredBy || matches.lastChangedBy || matches.lastMatchedBy;
    if (!matches.lastMatchedBy) return ruling;

    // Invariant "Same validators": whatever made the value, the same validators see it.
    // The first is `finite`, which has seen this value already.
    ruling.validators = action.validators.map(({ id }) => id);
    validate(action.validators.slice(1), matches.value);
    ruling.grant = grantOf(action, proposed, matches);
    return Object.assign(ruling, verdictOf(matches, ruling.grant));
  } catch (error) {
    return Object.assign(ruling, faultOf(error));
  }
}

/** Runs an action's rules from the top. `allow` and `deny` end the run; the other verdicts go on. */
function matchRules(policy: Policy, input: PolicyInput, proposed: JsonObject, ruling: Ruling): Matches {
  const { action, proposer, readings } = input;
  const matches: Matches = {
    value: proposed,
    lastMatchedBy: '',
    lastChangedBy: '',
    approvalRequiredBy: '',
    scopes: [],
  };
  let view: unknown;
  for (const rule of action.rules) {
    const { condition, replacement } = rule;
    ruling.rule = rule.id;
    if (condition) {
      view ??= action.view(matches.value);
      const state = stateView(policy, readings, condition.reads);
      const held = condition.holds({ action: view, state, proposer, target: action.target });
      if (condition.reads.length > 0) ruling.guards.push({ rule, readings, part: 'when', view, held });
      if (!held) continue;
    }
    if (rule.verdict === 'deny') throw new FaultError('policy: denied');
    matches.lastMatchedBy = rule.id;
    if (rule.resource_scope) matches.scopes.push(rule.resource_scope);
    if (rule.verdict === 'allow') break;
    if (rule.verdict === 'require_approval') matches.approvalRequiredBy ||= rule.id;
    if (!replacement) continue;

    const { step, resolved } = replacement;
    ruling.resolved.push(resolved);
    if (step.reads?.length) ruling.guards.push({ rule, readings, part: 'transform', value: matches.value });
    const output = applyStep(policy, input, step, matches.value);
    if (output === matches.value) continue;
    // A step that returns nothing must not pass for one that returns every default.
    matches.value = action.normalize(output ?? null);
    matches.lastChangedBy = rule.id;
    view = undefined;
    validate([finite], matches.value);
  }
  return matches;
}

function applyStep(policy: Policy, input: PolicyInput, step: Step, value: JsonObject): JsonObject {
  const { at, previous, readings, start } = input;
  requireFresh(policy, readings, step.reads);
  const context: TransformContext = { at, previous, state: (name) => readings[name]?.observation.value };
  if (!start || !step.during) return step.apply(value, context);
  // The action is in effect, and this step reads where it began. So only `during` gets the state as it is now.
  step.during(value, context);
  return step.apply(value, { ...context, state: (name) => (start[name] ?? readings[name])?.observation.value });
}

function grantOf(action: CompiledAction, proposed: JsonObject, { value, scopes }: Matches): GrantedAction {
  const parameters = canonical(value);
  if (Buffer.byteLength(parameters) > MAX_ACTION_BYTES) throw new FaultError('proposal: oversized');
  const replaced = value !== proposed && parameters !== canonical(proposed);
  return { value, parameters, scope: scopeOf(action, value, scopes), replaced };
}

function verdictOf({ approvalRequiredBy }: Matches, { replaced }: GrantedAction): Pick<Ruling, 'verdict' | 'reason'> {
  if (approvalRequiredBy) return { verdict: 'require_approval', reason: 'policy: approval_required' };
  if (replaced) return { verdict: 'replace', reason: 'policy: replaced' };
  return { verdict: 'allow', reason: 'policy: allowed' };
}

function validate(validators: SchemaValidator[], value: JsonObject): void {
  for (const validator of validators) {
    const problem = validator.validate(value);
    if (problem) throw new FaultError(validator === finite ? 'schema: non_finite' : 'schema: invalid', problem);
  }
}

/**
 * The resources that the value reaches.
 * Each must lie within all these scopes, and there must be at least one scope.
 */
function scopeOf(action: CompiledAction, value: JsonObject, scopes: string[][]): string[] {
  const resources = action.definition.resources?.(value) ?? [];
  const within = (name: string): boolean => scopes.length > 0 && scopes.every((scope) => withinScope(name, scope));
  if (!resources.every(within)) throw new FaultError('policy: out_of_scope', 'it reaches outside the resource_scope');
  return resources;
}

/** The reason with which anything that is thrown within the rules denies. */
export function faultOf(error: unknown): Fault {
  if (error instanceof FaultError) return { reason: error.reason, detail: error.detail };
  if (error instanceof Denial) return { reason: `policy: ${error.cause}`, detail: '' };
  if (error instanceof SchemaError)
    return { reason: 'schema: malformed', detail: `${error}`.slice(0, MAX_DETAIL_LENGTH) };
  return { reason: 'policy: evaluation_error', detail: messageOf(error).slice(0, MAX_DETAIL_LENGTH) };
}
