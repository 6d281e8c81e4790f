import { messageOf } from '../errors.js';
import { boundaryOf, targetName } from '../manifest/parties.js';
import type { Action, Manifest, Rule } from '../manifest/schema.js';
import type { Json, JsonObject } from '../protocol/canonical.js';
import { MAX_ACTION_BYTES } from '../protocol/packet.js';
import { type Problem, problemsIn } from '../validator.js';
import { checkNanField, stepSeeingNaN, validatorSeeingNaN } from './allow-nan.js';
import { finite, rateLimit } from './builtins.js';
import { type Condition, Conditions } from './conditions.js';
import type { PolicyExtensions, Schema, SchemaValidator, Step, Transform } from './extensions.js';
import { FaultError } from './fault-error.js';
import { normalizer, SchemaError, stateCopier } from './normalize.js';
import { checkNesting } from './shape.js';

/** How a `replace` rule was resolved, as each decision records it (invariant "Full record"). */
export type Resolved = {
  rule: string;
  /** These are left out for a direct replacement. */
  provider?: string;
  provider_version?: number;
  input_schema?: string;
  output_schema?: string;
  requested_inputs?: JsonObject;
  effective_inputs?: JsonObject;
};

export interface CompiledRule extends Rule {
  condition?: Condition;
  replacement?: { step: Step; resolved: Resolved };
}

export interface CompiledAction extends Omit<Action, 'rules'> {
  kind: string;
  target: string;
  definition: Schema;
  rules: CompiledRule[];
  validators: SchemaValidator[];
  /** All the state that its rules can read. */
  reads: string[];
  /** Throws a SchemaError, or `FaultError` if the result would be over `MAX_ACTION_BYTES`. */
  normalize(value: unknown): JsonObject;
  /** Converts a normalised value to the types that conditions work on. */
  view(value: JsonObject): unknown;
}

export interface CompiledState {
  maxAgeMs: number;
  definition: Schema;
  /** The top-level fields that any rule reads; undefined if one takes the whole message. */
  fields: string[] | undefined;
  /** Converts a message to the types that conditions work on. It may lack the fields that no rule reads. */
  view(value: unknown): unknown;
  /** Copies a message that no driver has checked, and fills in what it leaves out. Throws a SchemaError. */
  copy(message: unknown): Record<string, unknown>;
}

/** A manifest with its conditions, transforms and schemas compiled, once. */
export interface Policy {
  manifest: Manifest;
  actions: Map<string, CompiledAction>;
  state: Map<string, CompiledState>;
  /** The class of a condition's `state` variable. */
  State: new () => object;
}

/** Gives the result of the work. If that throws, it notes a problem at this path and gives nothing. */
type OrReport = <T>(path: Problem['path'], work: () => T) => T | undefined;

/** The policy is usable only if there are no problems. Safe actions in it are normalised. */
export function compilePolicy(
  manifest: Manifest,
  domains: PolicyExtensions[],
): { policy: Policy; problems: Problem[] } {
  const problems: Problem[] = [];
  const orReport: OrReport = (path, work) => {
    try {
      return work();
    } catch (error) {
      problems.push({ path, message: explain(error) });
      return undefined;
    }
  };
  const schemasOf = (section: 'actions' | 'state'): (readonly [string, Schema])[] =>
    Object.entries(manifest[section]).flatMap(([name, { schema }]) => {
      const definition = orReport([section, name, 'schema'], () => schemaNamed(schema, domains));
      return definition ? [[name, definition] as const] : [];
    });
  const actions = schemasOf('actions');
  const state = schemasOf('state');
  const conditions = new Conditions(
    actions.map(([, { shape }]) => shape),
    Object.fromEntries(state.map(([name, { shape }]) => [name, shape])),
    domains.flatMap(({ functions }) => functions ?? []),
  );
  const policy: Policy = { manifest, actions: new Map(), state: new Map(), State: conditions.State };
  for (const [kind, definition] of actions) {
    policy.actions.set(kind, compileAction(kind, definition, { manifest, domains, conditions, orReport }));
  }
  const rules = [...policy.actions.values()].flatMap(({ rules }) => rules);
  for (const [name, definition] of state) {
    const maxAgeMs = manifest.state[name]?.max_age_ms as number;
    const fields = fieldsRead(name, definition, rules);
    const { shape } = definition;
    policy.state.set(name, { maxAgeMs, definition, fields, view: conditions.view(shape), copy: stateCopier(shape) });
  }
  return { policy, problems };
}

function explain(error: unknown): string {
  if (error instanceof SchemaError) return `${error}`;
  return error instanceof FaultError ? error.detail : messageOf(error);
}

function fieldsRead(state: string, { shape }: Schema, rules: CompiledRule[]): string[] | undefined {
  if (rules.some(({ replacement }) => replacement?.step.reads?.includes(state))) return undefined;
  const uses = rules.flatMap(({ condition }) => condition?.uses ?? []).filter((use) => use.state === state);
  const named = new Set(uses.map(({ field }) => field));
  if (named.has(undefined)) return undefined;
  return shape.fields.map(({ name }) => name).filter((name) => named.has(name));
}

function schemaNamed(name: string, domains: PolicyExtensions[]): Schema {
  for (const domain of domains) {
    const schema = domain.schema?.(name);
    if (!schema) continue;
    checkNesting(schema.shape);
    return schema;
  }
  throw new Error(`unknown schema "${name}"`);
}

interface Compiler {
  manifest: Manifest;
  domains: PolicyExtensions[];
  conditions: Conditions;
  orReport: OrReport;
}

function compileAction(kind: string, definition: Schema, compiler: Compiler): CompiledAction {
  const { manifest, domains, conditions, orReport } = compiler;
  const action = manifest.actions[kind] as Action;
  const { allow_nan: allowNan } = action;
  for (const [index, path] of allowNan?.entries() ?? []) {
    orReport(['actions', kind, 'allow_nan', index], () => checkNanField(definition.shape, path));
  }
  const normalize = normalizer(definition.shape, { allowNan, maxBytes: MAX_ACTION_BYTES });
  const claiming = domains
    .flatMap(({ validators }) => validators ?? [])
    .filter((validator) => validator.claims(kind, action.schema));
  const validators = [finite, ...claiming.map((validator) => validatorSeeingNaN(validator, allowNan))];
  // A value in the manifest is checked as an authorized one is.
  const checkedValue = (value: JsonObject): JsonObject => {
    const normal = normalize(value);
    for (const validator of validators) {
      const problem = validator.validate(normal);
      if (problem) throw new Error(`${validator.id}: ${problem}`);
    }
    return normal;
  };

  const rules = action.rules.map((rule, index): CompiledRule => {
    const pathTo = (key: string): Problem['path'] => ['actions', kind, 'rules', index, key];
    const { when, transform, value } = rule;
    const compiled: CompiledRule = { ...rule };
    if (when !== undefined) {
      compiled.condition = orReport(pathTo('when'), () => conditions.compile(`${when}`, definition.shape));
    }
    if (transform) compiled.replacement = orReport(pathTo('transform'), () => compileTransform(rule, action, compiler));
    if (value) {
      const normal = orReport(pathTo('value'), () => checkedValue(value)) as JsonObject;
      compiled.replacement = { step: { apply: () => normal }, resolved: { rule: rule.id } };
    }
    return compiled;
  });
  const { safe_action: safe } = action;
  const reads = rules.flatMap(({ condition, replacement }) => [condition?.reads ?? [], replacement?.step.reads ?? []]);
  return {
    ...action,
    safe_action:
      safe && orReport(['actions', kind, 'safe_action'], () => ({ ...safe, value: checkedValue(safe.value) })),
    kind,
    target: targetName(boundaryOf(manifest, kind)),
    definition,
    rules,
    validators,
    reads: [...new Set(reads.flat())],
    normalize,
    view: conditions.view(definition.shape),
  };
}

function compileTransform(rule: Rule, action: Action, { manifest, domains }: Compiler): CompiledRule['replacement'] {
  const transforms: Transform[] = [rateLimit, ...domains.flatMap(({ transforms }) => transforms ?? [])];
  const transform = transforms.find(({ id }) => id === rule.transform);
  if (!transform) throw new Error(`unknown transform; there are ${transforms.map(({ id }) => id).join(', ')}`);
  if (transform.schemas && !transform.schemas.includes(action.schema)) {
    throw new Error(`it takes ${transform.schemas.join(' or ')}, not ${action.schema}`);
  }

  const requested = rule.inputs ?? {};
  const effective: Record<string, Json> = structuredClone(requested);
  const [problem] = problemsIn(effective, transform.inputs);
  if (problem) throw new Error(`${['inputs', ...problem.path].join('.')}: ${problem.message}`);
  // An action's `constraints` cap the inputs of the same name.
  for (const [name, cap] of Object.entries(action.constraints)) {
    const input = effective[name];
    if (typeof input === 'number') effective[name] = Math.min(input, cap);
  }

  const stateSchemas = Object.fromEntries(Object.entries(manifest.state).map(([name, { schema }]) => [name, schema]));
  const step = transform.compile(effective, stateSchemas);
  const unknown = step.reads?.find((name) => !Object.hasOwn(manifest.state, name));
  if (unknown) throw new Error(`it reads "${unknown}", which is not in state`);
  return {
    step: stepSeeingNaN(step, action.allow_nan),
    resolved: {
      rule: rule.id,
      provider: transform.id,
      provider_version: transform.version,
      input_schema: action.schema,
      output_schema: action.schema,
      requested_inputs: requested,
      effective_inputs: effective,
    },
  };
}
