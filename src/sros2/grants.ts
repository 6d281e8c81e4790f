import { InterlockError } from '../core/errors.js';
import { adapterIds, partiesOf } from '../core/manifest/parties.js';
import type { Manifest } from '../core/manifest/schema.js';
import { channelsOf } from './channels.js';
import { type Medium, proposesOverRos, resolveName } from './names.js';

/** DDS topic names or expressions. */
export interface Topics {
  publish: string[];
  subscribe: string[];
}

/** What one enclave may do. `deny` is checked first, and comes only from a policy file's DENY qualifiers. */
export interface Grants extends Topics {
  deny?: Topics;
}

export type Operation = 'publish' | 'subscribe' | 'request' | 'reply' | 'call' | 'execute';

/** For each medium, what its sender does and what its receiver does. */
export const OPERATIONS: Record<Medium, { send: Operation; receive: Operation }> = {
  topic: { send: 'publish', receive: 'subscribe' },
  service: { send: 'request', receive: 'reply' },
  action: { send: 'call', receive: 'execute' },
};

export const SIDES = ['publish', 'subscribe'] as const;

export const DISCOVERY_TOPIC = 'ros_discovery_info';

export const PARAMETER_SERVICES = [
  'describe_parameters',
  'get_parameter_types',
  'get_parameters',
  'list_parameters',
  'set_parameters',
  'set_parameters_atomically',
];

export function isEnclaveName(name: string): boolean {
  return name.length <= 255 && /^(\/|(\/[A-Za-z_]\w*)+)$/.test(name);
}

/** The DDS topics that an operation on an absolute ROS 2 name writes and reads. */
export function ddsTopics(operation: Operation, name: string): Topics {
  switch (operation) {
    case 'publish':
      return { publish: [`rt${name}`], subscribe: [] };
    case 'request':
      return { publish: [`rq${name}Request`], subscribe: [`rr${name}Reply`] };
    case 'call':
      return unite([
        ...['send_goal', 'cancel_goal', 'get_result'].map((part) => ddsTopics('request', `${name}/_action/${part}`)),
        ...['feedback', 'status'].map((part) => ddsTopics('subscribe', `${name}/_action/${part}`)),
      ]);
    default: {
      const sender = ({ subscribe: 'publish', reply: 'request', execute: 'call' } as const)[operation];
      const { publish, subscribe } = ddsTopics(sender, name);
      return { publish: subscribe, subscribe: publish };
    }
  }
}

export function unite(all: Topics[]): Topics {
  const merged = (side: keyof Topics) => [...new Set(all.flatMap((topics) => topics[side]))];
  return { publish: merged('publish'), subscribe: merged('subscribe') };
}

/** What every node needs. */
export const DISCOVERY_GRANTS: Topics = { publish: [DISCOVERY_TOPIC], subscribe: [DISCOVERY_TOPIC] };

/** What one of Interlock's own nodes needs to start, on either driver. It never writes to `/rosout`. */
function ownNode(node: string): Topics[] {
  const services = PARAMETER_SERVICES.map((service) => ddsTopics('reply', `${node}/${service}`));
  return [ddsTopics('publish', '/parameter_events'), ...services];
}

/** What unmodified rclpy and rclcpp nodes need to start. Their services are named in full, so none is another's. */
function proposerNodes(manifest: Manifest, id: string): Topics[] {
  const { nodes = [id] } = manifest.proposers[id]?.options ?? {};
  const refuse = (problem: string) => new InterlockError('usage', `proposers.${id}.options.nodes: ${problem}`);
  if (!Array.isArray(nodes)) throw refuse('write a list of node names, such as [planner]');
  const own = ['interlock_runtime', ...adapterIds(manifest)].map((node) => resolveName(manifest, node));
  const services = nodes.flatMap((name) => {
    const node = typeof name === 'string' ? resolveName(manifest, name) : '';
    if (!isEnclaveName(node) || node.endsWith('/')) throw refuse(`${JSON.stringify(name)} is no node name`);
    if (own.includes(node)) throw refuse(`${node} is the runtime's or an adapter's node; name another`);
    return [...PARAMETER_SERVICES, 'get_type_description'].map((service) => ddsTopics('reply', `${node}/${service}`));
  });
  return [
    { publish: ['rt/rosout', 'rt/parameter_events'], subscribe: ['rt/parameter_events', 'rt/clock'] },
    ...services,
  ];
}

/** By enclave, the DDS topics without which the manifest's runtime, adapters and proposers cannot work. */
export function requiredGrants(manifest: Manifest): Record<string, Topics> {
  const needs = new Map<string, Topics[]>();
  const add = (enclaves: string[], ...topics: Topics[]) => {
    for (const enclave of enclaves) needs.set(enclave, [...(needs.get(enclave) ?? [DISCOVERY_GRANTS]), ...topics]);
  };
  for (const { role, medium, name, from, to, boundaries } of channelsOf(manifest)) {
    const { send, receive } = OPERATIONS[medium];
    add(from, ddsTopics(send, name));
    add(to, ddsTopics(receive, name));
    if (role !== 'target') continue;
    const adapter = manifest.execution_boundaries.find(({ id }) => id === boundaries[0])?.adapter.id as string;
    add(from, ...ownNode(resolveName(manifest, adapter)));
  }
  for (const { id, proposer, isolation } of partiesOf(manifest)) {
    if (proposesOverRos(manifest, proposer)) add([isolation.credentials], ...proposerNodes(manifest, id));
  }
  add([manifest.runtime.identity], ...ownNode(resolveName(manifest, 'interlock_runtime')));
  return Object.fromEntries([...needs].map(([enclave, topics]) => [enclave, unite(topics)]));
}
