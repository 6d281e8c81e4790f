import type { Bundle } from '../manifest/bundle.js';
import { targetName } from '../manifest/parties.js';
import type { Action, Boundary } from '../manifest/schema.js';
import { canonical } from '../protocol/canonical.js';
import { Keyring } from '../protocol/keyring.js';
import type { Revocations } from '../protocol/revocations.js';

/** What a bundle says of one action kind that an adapter enacts. */
export interface ActionConfig {
  kind: string;
  action: Action;
  boundary: Boundary;
  target: string;
  policyDigest: string;
  /** The canonical form of the action's `limits`. */
  limits: string;
  /** Every `resource_scope` entry in its rules. */
  widestScope: string[];
  /** No path through its rules avoids approval, so not even the runtime's key can skip it. */
  needsApproval: boolean;
}

/** What one bundle asks of one adapter. */
export interface AdapterConfig {
  adapterId: string;
  bundle: Bundle;
  keyring: Keyring;
  /** By action kind. */
  actions: Map<string, ActionConfig>;
}

export function adapterConfig(adapterId: string, bundle: Bundle, revocations: Revocations): AdapterConfig {
  const actions = new Map<string, ActionConfig>();
  for (const boundary of bundle.manifest.execution_boundaries) {
    if (boundary.adapter.id !== adapterId) continue;
    for (const kind of boundary.action_kinds) actions.set(kind, actionConfig(kind, boundary, bundle));
  }
  return { adapterId, bundle, actions, keyring: new Keyring(bundle.keys, revocations.keys) };
}

function actionConfig(kind: string, boundary: Boundary, bundle: Bundle): ActionConfig {
  const action = bundle.manifest.actions[kind] as Action;
  const decisiveRule = action.rules.find(
    ({ verdict, when = true }) => verdict === 'allow' || (verdict === 'require_approval' && when === true),
  );
  return {
    kind,
    action,
    boundary,
    target: targetName(boundary),
    policyDigest: bundle.digest,
    limits: canonical(action.limits),
    widestScope: action.rules.flatMap(({ resource_scope }) => resource_scope ?? []),
    needsApproval: decisiveRule?.verdict === 'require_approval',
  };
}
