import { type Problem, problemsIn } from '../validator.js';
import { isolationProblems } from './isolation.js';
import { type Manifest, ManifestSchema, type Rule } from './schema.js';

/** Checks a manifest's form, fills in its defaults, and sees that every name in it resolves. */
export function manifestProblems(value: unknown): Problem[] {
  const malformed = problemsIn(value, ManifestSchema);
  if (malformed.length > 0) return malformed;
  const manifest = value as Manifest;
  const unresolved = [...reserved(manifest), ...references(manifest), ...boundaries(manifest), ...rules(manifest)];
  return unresolved.length > 0 ? unresolved : [...isolationProblems(manifest)];
}

function* declared(path: Problem['path'], name: string, section: string, names: string[]): Generator<Problem> {
  if (!names.includes(name)) yield { path, message: `"${name}" is not in ${section}, which has ${names.join(', ')}` };
}

/** A name such as `constructor` is inherited by every object, so a lookup of it would always succeed. */
function* reserved(manifest: Manifest): Generator<Problem> {
  for (const section of ['isolation', 'proposers', 'state', 'actions'] as const) {
    for (const name of Object.keys(manifest[section])) {
      if (name in {}) yield { path: [section, name], message: 'this name is reserved; choose another' };
    }
  }
}

function* references(manifest: Manifest): Generator<Problem> {
  const isolations = Object.keys(manifest.isolation);
  const kinds = Object.keys(manifest.actions);
  const { isolation } = manifest.runtime;
  if (isolation) yield* declared(['runtime', 'isolation'], isolation, 'isolation', isolations);
  for (const [id, proposer] of Object.entries(manifest.proposers)) {
    yield* declared(['proposers', id, 'isolation'], proposer.isolation, 'isolation', isolations);
    for (const kind of proposer.actions) yield* declared(['proposers', id, 'actions'], kind, 'actions', kinds);
  }
  for (const [index, { adapter, action_kinds }] of manifest.execution_boundaries.entries()) {
    const path = ['execution_boundaries', index];
    yield* declared([...path, 'adapter', 'isolation'], adapter.isolation, 'isolation', isolations);
    for (const kind of action_kinds) yield* declared([...path, 'action_kinds'], kind, 'actions', kinds);
  }
  for (const [name, entry] of Object.entries(manifest.isolation)) {
    for (const [part, names] of Object.entries(manifest.inventory ?? {})) {
      yield* declared(['isolation', name, part], entry[part as 'compute'], `inventory.${part}`, names);
    }
  }
}

function* boundaries({ actions, execution_boundaries: all }: Manifest): Generator<Problem> {
  for (const kind of Object.keys(actions)) {
    const count = all.filter(({ action_kinds }) => action_kinds.includes(kind)).length;
    // Invariant "One boundary"
    if (count !== 1) {
      const message = `execution-boundary: ${count ? 'invalid' : 'missing'}: ${count} boundaries protect it; list it in the action_kinds of exactly one`;
      yield { path: ['actions', kind], message };
    }
  }
  for (const [index, { id, adapter }] of all.entries()) {
    const path = ['execution_boundaries', index];
    if (all.findIndex((other) => other.id === id) < index) yield { path, message: `the id "${id}" is used twice` };
    const first = all.find((other) => other.adapter.id === adapter.id)?.adapter;
    if (first?.identity !== adapter.identity || first.isolation !== adapter.isolation) {
      yield { path: [...path, 'adapter'], message: `"${adapter.id}" is declared differently in an earlier boundary` };
    }
  }
}

function* rules({ actions }: Manifest): Generator<Problem> {
  for (const [kind, action] of Object.entries(actions)) {
    const ids = new Set<string>();
    let finalRule: Rule | undefined;
    for (const [index, rule] of action.rules.entries()) {
      const problem = (message: string): Problem => ({ path: ['actions', kind, 'rules', index], message });
      const replacements = [rule.transform, rule.value].filter((part) => part !== undefined).length;
      if (ids.has(rule.id)) yield problem(`the id "${rule.id}" is used twice`);
      if (finalRule) yield problem(`it can never run, because "${finalRule.id}" always ends the rules; move it up`);
      if (rule.verdict === 'replace' && replacements !== 1) yield problem('a replace needs a transform or a value');
      if (rule.verdict !== 'replace' && replacements > 0) yield problem('only a replace takes a transform or a value');
      if (rule.inputs && !rule.transform) yield problem('only a transform takes inputs');
      if ((rule.when ?? true) === true && ['allow', 'deny'].includes(rule.verdict)) finalRule ??= rule;
      ids.add(rule.id);
    }
  }
}
