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
const FLAGS = {
  target: ['latched', 'use_sim_time', 'use_wall_time', 'frame_id'],
  state: ['latched', 'own_clock'],
  proposer: ['best_effort', 'nodes'],
};

/** What a manifest gets wrong in ROS 2's terms. */
export function* rosProblems(manifest: Manifest): Generator<Problem> {
  for (const [id, { topic, schema, options }] of Object.entries(manifest.state)) {
    yield* badName(['state', id, 'topic'], resolveName(manifest, topic));
    yield* badOptions(['state', id], options, FLAGS.state);
    if (!schema.includes('/msg/')) yield { path: ['state', id, 'schema'], message: 'state is a message: pkg/msg/Name' };
  }
  for (const [id, proposer] of Object.entries(manifest.proposers)) {
    if (!proposesOverRos(manifest, proposer)) continue;
    yield* badOptions(['proposers', id], proposer.options, FLAGS.proposer);
    const foreign = proposer.actions.find((kind) => !/\/(msg|srv|action)\//.test(manifest.actions[kind]?.schema ?? ''));
    if (foreign)
      yield { path: ['proposers', id, 'actions'], message: `${foreign} has no ROS 2 type; set via to unix or http` };
  }
  yield* targets(manifest);
  yield* proofs(manifest);
}

function* badName(path: Problem['path'], name: string): Generator<Problem> {
  if (!NAME.test(name)) yield { path, message: `${JSON.stringify(name)} is not a ROS 2 name` };
}

function* badOptions(path: Problem['path'], options: object, known: string[]): Generator<Problem> {
  for (const [key, value] of Object.entries(options)) {
    const [at, type] = [[...path, 'options', key], { frame_id: 'string', nodes: 'object' }[key] ?? 'boolean'];
    if (!known.includes(key)) yield { path: at, message: `unknown key; the keys here are ${known.join(', ')}` };
    else if (typeof value !== type) yield { path: at, message: `must be ${type === 'object' ? 'a list' : type}` };
  }
}

function* targets(manifest: Manifest): Generator<Problem> {
  for (const [index, boundary] of manifest.execution_boundaries.entries()) {
    if (!hasRosTarget(boundary)) continue;
    const { target, action_kinds } = boundary;
    const path = ['execution_boundaries', index, 'target'];
    yield* badName([...path, 'resource'], resolveName(manifest, target.resource));
    yield* badOptions(path, target.options, FLAGS.target);
    if (target.namespace)
      yield { path: [...path, 'namespace'], message: "put it in the resource, or in the manifest's namespace" };
    const schemas = action_kinds.map((kind) => manifest.actions[kind]?.schema as string);
    const wanted = target.schema ?? (schemas[0] as string);
    if (`ros2_${mediumOf(wanted)}` !== target.kind)
      yield { path, message: `a ${wanted} needs kind ros2_${mediumOf(wanted)}` };
    const other = schemas.find((schema) => schema !== wanted && !isWrappedAs(schema, wanted));
    if (other) yield { path, message: `it takes ${wanted}, but its action is a ${other}` };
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
function* proofs(manifest: Manifest): Generator<Problem> {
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
  const seats = new Set<string>();
  for (const [index, boundary] of all.entries()) {
    const configuration = sros2Configuration(boundary);
    if (configuration) seats.add(JSON.stringify([configuration.keystore, configuration.domain ?? 0]));
    else if (unproven.has(boundary.id)) {
      const message =
        'it relies on ROS 2 proposals, state or topics; add a channel_protection with builtin.sros2 to prove them';
      yield { path: ['execution_boundaries', index], message };
    }
  }
  if (usesRos(manifest) && seats.size !== 1) {
    yield {
      path: ['execution_boundaries'],
      message: 'one runtime joins ROS 2 with exactly one builtin.sros2 keystore and domain',
    };
  }
}
