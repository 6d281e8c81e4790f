import { Denial } from '../core/policy/extensions.js';
import type { Vector3 } from './twist.js';

export type Corner = [x: number, y: number];

export const POSE_SCHEMAS = [
  'nav_msgs/msg/Odometry',
  'geometry_msgs/msg/PoseStamped',
  'geometry_msgs/msg/PoseWithCovarianceStamped',
];

type Pose = { position: Vector3; orientation: Vector3 & { w: number } };
export type PoseMessage = { header: { frame_id: string }; pose: Pose | { pose: Pose } };

/** A message of one of `POSE_SCHEMAS`, seen from above. */
export function planarPose({ pose }: PoseMessage): { x: number; y: number; yaw: number } {
  const { position, orientation } = 'pose' in pose ? pose.pose : pose;
  const { x, y, z, w } = orientation;
  const isRotation = Math.abs(Math.hypot(x, y, z, w) - 1) < 0.05;
  if (!isRotation || !Number.isFinite(position.x + position.y)) throw new Denial('pose_malformed');
  return { x: position.x, y: position.y, yaw: Math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z) };
}

export function edgesOf(polygon: Corner[]): [Corner, Corner][] {
  return polygon.map((corner, index) => [polygon.at(index - 1) as Corner, corner]);
}

/** By the even-odd rule, so the polygon may be concave and wound either way. */
export function encloses(edges: [Corner, Corner][], x: number, y: number): boolean {
  let inside = false;
  for (const [[ax, ay], [bx, by]] of edges) {
    if (ay > y !== by > y && x < ax + ((y - ay) / (by - ay)) * (bx - ax)) inside = !inside;
  }
  return inside;
}

/** The vector from a point to the nearest point of an edge. */
export function towards([[ax, ay], [bx, by]]: [Corner, Corner], x: number, y: number): Corner {
  // An edge of no length gives NaN, which counts as its start.
  const along = ((x - ax) * (bx - ax) + (y - ay) * (by - ay)) / ((bx - ax) ** 2 + (by - ay) ** 2) || 0;
  const share = Math.min(Math.max(along, 0), 1);
  return [ax + share * (bx - ax) - x, ay + share * (by - ay) - y];
}
