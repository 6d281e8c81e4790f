// What `ros2 node list` and `ros2 node info` read: which node owns which readers and writers.
import type { Message, NodeOptions, Qos } from '../driver.js';
import { list, struct } from '../shapes.js';
import { dds } from './library.js';

/** An id is a GUID of 16 bytes, which older distributions pad. */
const GID_BYTES = ['foxy', 'galactic', 'humble'].includes(process.env.ROS_DISTRO || 'humble') ? 24 : 16;
const GID = struct('rmw_dds_common/msg/Gid', { data: { type: 'list', of: { type: 'uint8' }, length: GID_BYTES } });
const NODE = struct('rmw_dds_common/msg/NodeEntitiesInfo', {
  node_namespace: { type: 'string', max: 256 },
  node_name: { type: 'string', max: 256 },
  reader_gid_seq: list(GID),
  writer_gid_seq: list(GID),
});

export const DISCOVERY_QOS: Qos = { reliable: true, latched: true, depth: 1 };
export const DISCOVERY_SHAPE = struct('rmw_dds_common/msg/ParticipantEntitiesInfo', {
  gid: GID,
  node_entities_info_seq: list(NODE),
});

export function announcement(
  { name, namespace }: NodeOptions,
  participant: number,
  entities: Record<'reader' | 'writer', Set<number>>,
): Message {
  const node = {
    node_namespace: namespace || '/',
    node_name: name,
    reader_gid_seq: [...entities.reader].map(gidOf),
    writer_gid_seq: [...entities.writer].map(gidOf),
  };
  return { gid: gidOf(participant), node_entities_info_seq: [node] };
}

function gidOf(entity: number): Message {
  const data = new Uint8Array(GID_BYTES);
  dds.get_guid(entity, data);
  return { data };
}
