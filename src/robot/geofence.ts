import { Denial, type Transform } from '../core/policy/extensions.js';
import { checkInput, checkStateInput, inputsOf, NUMBER, POSITIVE, TEXT } from './inputs.js';
import { type Corner, edgesOf, encloses, POSE_SCHEMAS, type PoseMessage, planarPose, towards } from './plane.js';
import { limited, norm, type Twist } from './twist.js';
import { TWIST } from './type-names.js';

type Fence = { pose: string; frame: string; polygon: Corner[]; margin: number; lookahead_ms: number };

const CORNER = { type: 'array', items: NUMBER, minItems: 2, maxItems: 2 };
/** From outside, the robot must head within 60 degrees of the way back, so that it cannot roam along the fence. */
const MIN_CLOSING_FROM_OUTSIDE = Math.cos(Math.PI / 3);
const TINY = 1e-9;
/** In metres a second. A robot that is slowed in proportion never quite arrives, so this slow counts as arrived. */
const ARRIVED_SPEED = 0.01;

/** Slows the robot so that no command, held for `lookahead_ms`, takes it within `margin` of an edge. */
export const geofence: Transform = {
  id: 'builtin.geofence',
  version: 1,
  schemas: [TWIST],
  inputs: inputsOf({
    pose: TEXT,
    frame: TEXT,
    polygon: { type: 'array', items: CORNER, minItems: 3, maxItems: 1000 },
    margin: POSITIVE,
    lookahead_ms: { ...POSITIVE, default: 1000 },
  }),
  compile(inputs, stateSchemas) {
    const fence = inputs as Fence;
    const edges = edgesOf(fence.polygon);
    checkStateInput(fence.pose, stateSchemas, POSE_SCHEMAS);
    const area = edges.reduce((sum, [[ax, ay], [bx, by]]) => sum + ax * by - bx * ay, 0);
    checkInput(area !== 0, 'polygon has no area: list its corners in order around it');
    return {
      reads: [fence.pose],
      apply(value, context) {
        const message = context.state(fence.pose) as PoseMessage;
        if (message.header.frame_id !== fence.frame) throw new Denial('wrong_frame');
        const { x, y, yaw } = planarPose(message);
        const { linear } = value as Twist;
        if (linear.x === 0 && linear.y === 0) return value;
        const heading = yaw + Math.atan2(linear.y, linear.x);
        const cos = Math.cos(heading);
        const sin = Math.sin(heading);
        // `closing` is the share of the robot's speed that shortens the distance to the edge.
        const approaches = edges.map((edge) => {
          const [dx, dy] = towards(edge, x, y);
          const distance = Math.hypot(dx, dy);
          return { distance, closing: distance < TINY ? 0 : (dx * cos + dy * sin) / distance };
        });

        // The point is taken just ahead of the robot, which settles the case of a robot exactly on an edge.
        if (!encloses(edges, x + TINY * cos, y + TINY * sin)) {
          const nearest = approaches.reduce((a, b) => (b.distance < a.distance ? b : a));
          if (nearest.closing >= MIN_CLOSING_FROM_OUTSIDE) return value;
          throw new Denial('outside_fence');
        }
        let cap = Infinity;
        for (const { distance, closing } of approaches) {
          if (closing > TINY) cap = Math.min(cap, (distance - fence.margin) / closing / (fence.lookahead_ms / 1000));
        }
        if (cap < Math.min(ARRIVED_SPEED, norm(linear))) throw new Denial('at_fence');
        return limited(value as Twist, cap);
      },
    };
  },
};
