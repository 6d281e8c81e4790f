import { partiesOf } from '../core/manifest/parties.js';
import type { Manifest } from '../core/manifest/schema.js';
import {
  channelName,
  hasRosTarget,
  isFollowTrajectory,
  type Medium,
  mediumOf,
  proposalNames,
  proposesOverRos,
  resolveName,
  trajectoryTopicOf,
} from './names.js';

/** One ROS 2 name that a manifest uses. Keystores are granted from this list, and proofs are checked against it. */
export interface Channel {
  role: 'proposal' | 'decision' | 'link' | 'health' | 'state' | 'target' | 'control' | 'diagnostics' | 'clock';
  medium: Medium;
  name: string;
  /** The enclaves that publish, request or call. Empty where the robot's own nodes do. */
  from: string[];
  /** The enclaves that subscribe, reply or execute. Empty where the robot's own nodes or tools do. */
  to: string[];
  /** The boundaries whose proof depends on it. */
  boundaries: string[];
}

export function channelsOf(manifest: Manifest): Channel[] {
  const runtime = [manifest.runtime.identity];
  const all = manifest.execution_boundaries;
  const channels: Channel[] = [];
  const add = (role: Channel['role'], name: string, from: string[], to: string[], boundaries: string[], type = '') =>
    channels.push({ role, medium: mediumOf(type), name, from, to, boundaries });

  for (const { id, proposer, isolation } of partiesOf(manifest)) {
    if (!proposesOverRos(manifest, proposer)) continue;
    const enclave = [isolation.credentials];
    for (const kind of proposer.actions) {
      const boundaries = all.filter((boundary) => boundary.action_kinds.includes(kind)).map(({ id }) => id);
      for (const { name, type } of proposalNames(manifest, id, kind)) {
        add('proposal', name, enclave, runtime, boundaries, type);
      }
    }
    add('decision', channelName(manifest, 'decisions', id), runtime, enclave, []);
  }
  for (const [name, { topic }] of Object.entries(manifest.state)) {
    // Any mention in a rule counts as a read, which errs on the side of proving more.
    const mention = new RegExp(`\\b${name}\\b`);
    const readers = all.filter(({ action_kinds }) =>
      action_kinds.some((kind) => mention.test(JSON.stringify(manifest.actions[kind]?.rules))),
    );
    const boundaries = readers.map(({ id }) => id);
    add('state', resolveName(manifest, topic), [], runtime, boundaries);
  }
  const targets = all.filter(hasRosTarget).map(({ target }) => resolveName(manifest, target.resource));
  for (const { id, adapter, target, action_kinds } of all.filter(hasRosTarget)) {
    const enclave = [adapter.identity];
    const medium = target.kind.slice('ros2_'.length) as Medium;
    const name = resolveName(manifest, target.resource);
    channels.push({ role: 'target', medium, name, from: enclave, to: [], boundaries: [id] });
    add('link', channelName(manifest, 'authorized', adapter.id), runtime, enclave, [id]);
    add('link', channelName(manifest, 'control', adapter.id), runtime, enclave, [id]);
    add('link', channelName(manifest, 'receipts', adapter.id), enclave, runtime, [id]);
    add('link', channelName(manifest, 'status', adapter.id), enclave, runtime, [id]);
    if (target.options.use_sim_time === true) add('clock', '/clock', [], enclave, [id]);
    const topic = trajectoryTopicOf(name);
    const type = target.schema ?? manifest.actions[action_kinds[0] as string]?.schema;
    if (isFollowTrajectory(type) && !targets.includes(topic)) add('control', topic, [], [], [id]);
  }
  for (const service of manifest.runtime.pause_service ? ['pause', 'resume'] : []) {
    add('control', channelName(manifest, service), [], runtime, [], 'std_srvs/srv/Trigger');
  }
  add('health', channelName(manifest, 'health'), runtime, [], []);
  add('diagnostics', '/diagnostics', runtime, [], []);
  return channels;
}
