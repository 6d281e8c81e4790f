import { actionShapes, messageShape, serviceShapes } from '../interfaces.js';
import type { Message, Qos } from './driver.js';
import { struct } from './shapes.js';

/** The values of `action_msgs/msg/GoalStatus`. */
export const STATUS = { unknown: 0, accepted: 1, executing: 2, cancelling: 3, succeeded: 4, cancelled: 5, aborted: 6 };

/** The return codes of `action_msgs/srv/CancelGoal`. */
export const CANCEL = { accepted: 0, rejected: 1, unknownGoal: 2, alreadyEnded: 3 };

export const STATUS_TYPE = 'action_msgs/msg/GoalStatusArray';
export const STATUS_QOS: Qos = { reliable: true, latched: true, depth: 1 };

/** The services and topics that make up an action, by the last part of their names. */
export function actionParts(type: string) {
  const { goal, result, feedback } = actionShapes(type);
  const goal_id = messageShape('unique_identifier_msgs/msg/UUID');
  const stamp = messageShape('builtin_interfaces/msg/Time');
  return {
    send_goal: {
      request: struct(`${type}_SendGoal_Request`, { goal_id, goal }),
      response: struct(`${type}_SendGoal_Response`, { accepted: { type: 'bool' }, stamp }),
    },
    get_result: {
      request: struct(`${type}_GetResult_Request`, { goal_id }),
      response: struct(`${type}_GetResult_Response`, { status: { type: 'int8' }, result }),
    },
    cancel_goal: serviceShapes('action_msgs/srv/CancelGoal'),
    feedback: struct(`${type}_FeedbackMessage`, { goal_id, feedback }),
    status: messageShape(STATUS_TYPE),
  };
}

/** A goal's id, in hexadecimal. */
export function goalKey({ goal_id }: Message): string {
  return Buffer.from((goal_id as { uuid: Uint8Array }).uuid).toString('hex');
}
