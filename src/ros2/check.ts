import type { Manifest } from '../core/manifest/schema.js';
import type { Problem } from '../core/validator.js';
import { channelsOf } from '../sros2/channels.js';
import {
  hasRosTarget,
  isWrappedAs,
  mediumOf,
  proposesOverRos,
  resolveName,
  sros2Configuration,
  usesRos,
} from '../sros2/names.js';

const NAME = /^(\/[A-Za-z_]\w*)+$/;
/** The options that each part of a manifest takes, with what `typeof` must give for them. */
const OPTIONS = {
  target: { latched: 'boolean', use_sim_time: 'boolean', use_wall_time: 'boolean', frame_id: 'string' },
  state: { latched: 'boolean', own_clock: 'boolean' },
  proposer: { best_effort: 'boolean', nodes: 'object' },
};

/** What a manifest gets wrong in ROS 2's terms. */
export function* rosProblems(manifest: Manifest): Generator<Problem> {
  for (const [id, { topic, schema, options }] of Object.entries(manifest.state)) {
    yield* badName(['state', id, 'topic'], resolveName(manifest, topic));
    yield* badOptions(['state', id], options, OPTIONS.state);
    if (!schema.includes('/msg/')) yield { path: ['state', id, 'schema'], message: 'state is a message: pkg/msg/Name' };
  }
  for (const [id, proposer] of Object.entries(manifest.proposers)) {
    if (!proposesOverRos(manifest, proposer)) continue;
    yield* badOptions(['proposers', id], proposer.options, OPTIONS.proposer);
    const foreign = proposer.actions.find((kind) => !/\/(msg|srv|action)\//.test(manifest.actions[kind]?.schema ?? ''));
    if (foreign) {
      yield { path: ['proposers', id, 'actions'], message: `${foreign} has no ROS 2 type; set via to unix or http` };
    }
  }
  yield* targetProblems(manifest);
  yield* proofProblems(manifest);
}

function* badName(path: Problem['path'], name: string): Generator<Problem> {
  if (!NAME.test(name)) yield { path, message: `${JSON.stringify(name)} is not a ROS 2 name` };
}

function* badOptions(parent: Problem['path'], options: object, types: Record<string, string>): Generator<Problem> {
  const known = Object.keys(types);
  for (const [key, value] of Object.entries(options)) {
    const path = [...parent, 'options', key];
    const type = types[key];
    if (!known.includes(key)) yield { path, message: `unknown key; the keys here are ${known.join(', ')}` };
    else if (typeof value !== type) yield { path, message: `must be ${type === 'object' ? 'a list' : type}` };
  }
}

function* targetProblems(manifest: Manifest): Generator<Problem> {
  for (const [index, boundary] of manifest.execution_boundaries.entries()) {
    if (!hasRosTarget(boundary)) continue;
    const { target, action_kinds } = boundary;
    const path = ['execution_boundaries', index, 'target'];
    yield* badName([...path, 'resource'], resolveName(manifest, target.resource));
    yield* badOptions(path, target.options, OPTIONS.target);
    if (target.namespace) {
      yield { path: [...path, 'namespace'], message: "put it in the resource, or in the manifest's namespace" };
    }
    const schemas = action_kinds.map((kind) => manifest.actions[kind]?.schema as string);
    const type = target.schema ?? (schemas[0] as string);
    if (`ros2_${mediumOf(type)}` !== target.kind) {
      yield { path, message: `a ${type} needs kind ros2_${mediumOf(type)}` };
    }
    const other = schemas.find((schema) => schema !== type && !isWrappedAs(schema, type));
    if (other) yield { path, message: `it takes ${type}, but its action is a ${other}` };
    const unguarded = action_kinds.filter((kind) => !manifest.actions[kind]?.safe_action);
    if (unguarded.length > 0 && unguarded.length < action_kinds.length) {
      const message = 'it shares its target with an action that has a safe_action, so it needs one too';
      yield { path: ['actions', unguarded[0] as string], message };
    }
    if (target.options.use_sim_time && target.options.use_wall_time) {
      yield { path: [...path, 'options'], message: 'choose one of use_sim_time and use_wall_time' };
    }
  }
}

/** Each ROS 2 name must have one meaning, and a proof. */
function* proofProblems(manifest: Manifest): Generator<Problem> {
  const all = manifest.execution_boundaries;
  const roles = new Map<string, string>();
  const unproven = new Set<string>();
  for (const { role, medium, name, boundaries } of channelsOf(manifest)) {
    const earlier = roles.get(`${medium} ${name}`);
    if (earlier && (earlier !== role || role === 'proposal' || role === 'target')) {
      yield { path: [], message: `${name} would be both a ${earlier} and a ${role}; give each its own name` };
    }
    roles.set(`${medium} ${name}`, role);
    for (const id of boundaries) unproven.add(id);
  }
  const networks = new Set<string>();
  for (const [index, boundary] of all.entries()) {
    const configuration = sros2Configuration(boundary);
    if (configuration) networks.add(JSON.stringify([configuration.keystore, configuration.domain ?? 0]));
    else if (unproven.has(boundary.id)) {
      const message =
        'it relies on ROS 2 proposals, state or topics; add a channel_protection with builtin.sros2 to prove them';
      yield { path: ['execution_boundaries', index], message };
    }
  }
  if (usesRos(manifest) && networks.size !== 1) {
    yield {
      path: ['execution_boundaries'],
      message: 'one runtime joins ROS 2 with exactly one builtin.sros2 keystore and domain',
    };
  }
}
