import { resolve } from 'node:path';
import { boundaryOf } from '../core/manifest/parties.js';
import type { Boundary, Manifest, Proposer, Protection } from '../core/manifest/schema.js';

const TWIST = 'geometry_msgs/msg/Twist';
const TWIST_STAMPED = 'geometry_msgs/msg/TwistStamped';
const TRAJECTORY = 'trajectory_msgs/msg/JointTrajectory';
const FOLLOW_TRAJECTORY = 'control_msgs/action/FollowJointTrajectory';

export type Medium = 'topic' | 'service' | 'action';

/** A relative name lies under the manifest's namespace. */
export function resolveName(manifest: Manifest, name: string): string {
  return name.startsWith('/') ? name : `${manifest.namespace}/${name}`;
}

/** Interlock's own names, such as `/interlock/receipts/base_adapter`. */
export function channelName(manifest: Manifest, ...parts: string[]): string {
  return resolveName(manifest, ['interlock', ...parts].join('/'));
}

/** How an action of this schema travels: `pkg/msg/X` on a topic, `pkg/srv/X` in a request, `pkg/action/X` as a goal. */
export function mediumOf(schema: string): Medium {
  if (schema.includes('/srv/')) return 'service';
  return schema.includes('/action/') ? 'action' : 'topic';
}

/** Whether an action of one type is enacted inside a message of another, which the adapter fills in. */
export function isWrappedAs(schema: string, target: string): boolean {
  return (schema === TWIST && target === TWIST_STAMPED) || (schema === TRAJECTORY && target === FOLLOW_TRAJECTORY);
}

export const isFollowTrajectory = (type: string | undefined): boolean => type === FOLLOW_TRAJECTORY;

/** A trajectory controller takes commands on this topic too, beside its action. */
export function trajectoryTopicOf(action: string): string {
  return action.replace(/[^/]+$/, 'joint_trajectory');
}

export function hasRosTarget(boundary: Boundary): boolean {
  return boundary.target.kind.startsWith('ros2_');
}

/** A proposer comes in over ROS 2 when it says so, or by default when its first action's target is in ROS 2. */
export function proposesOverRos(manifest: Manifest, proposer: Proposer): boolean {
  return proposer.via ? proposer.via === 'ros2' : hasRosTarget(boundaryOf(manifest, proposer.actions[0] as string));
}

/** Where a proposer sends one kind of action. A Twist has a second topic, which takes TwistStamped. */
export function proposalNames(manifest: Manifest, proposer: string, kind: string): { name: string; type: string }[] {
  const name = channelName(manifest, 'proposals', proposer, kind.replaceAll('.', '_'));
  const type = manifest.actions[kind]?.schema as string;
  return [{ name, type }, ...(type === TWIST ? [{ name: `${name}_stamped`, type: TWIST_STAMPED }] : [])];
}

/** Whether the runtime needs a ROS 2 node at all. */
export function usesRos(manifest: Manifest): boolean {
  return (
    manifest.execution_boundaries.some(hasRosTarget) ||
    Object.keys(manifest.state).length > 0 ||
    Object.values(manifest.proposers).some((proposer) => proposesOverRos(manifest, proposer))
  );
}

/** The `builtin.sros2` configuration of a boundary, if it has one. */
export function sros2Configuration({
  protection,
  channel_protection,
}: Boundary): Protection['configuration'] | undefined {
  return [protection, channel_protection].find((each) => each?.provider === 'builtin.sros2')?.configuration;
}

export interface Network {
  keystore: string;
  domain: number;
}

/** The keystore's folder and the domain with which the nodes of these boundaries join ROS 2. */
export function networkOf(dir: string, boundaries: Boundary[]): Network | undefined {
  const { keystore, domain = 0 } = boundaries.map(sros2Configuration).find(Boolean) ?? {};
  return typeof keystore === 'string' ? { keystore: resolve(dir, keystore), domain: Number(domain) } : undefined;
}
