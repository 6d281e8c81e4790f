// An action is three services and two topics, as https://design.ros2.org/articles/actions.html describes.
import type { Struct } from '../../../core/policy/shape.js';
import { actionShapes, messageShape, serviceShapes } from '../../interfaces.js';
import type { Stamp } from '../../stamps.js';
import type { ServiceShapes } from '../base-driver.js';
import type { Qos } from '../driver.js';
import { struct } from '../shapes.js';

/** The values of `action_msgs/msg/GoalStatus`. */
export const GOAL_STATUS = {
  unknown: 0,
  accepted: 1,
  executing: 2,
  cancelling: 3,
  succeeded: 4,
  cancelled: 5,
  aborted: 6,
};

/** The return codes of `action_msgs/srv/CancelGoal`. */
export const CANCEL_CODE = { accepted: 0, rejected: 1, unknownGoal: 2, alreadyEnded: 3 };

export const STATUS_QOS: Qos = { reliable: true, latched: true, depth: 1 };

export interface GoalId {
  uuid: Uint8Array;
}

export interface GoalInfo {
  goal_id: GoalId;
  stamp: Stamp;
}

/** An entry of the status topic's list. */
export interface GoalStatus {
  goal_info: GoalInfo;
  status: number;
}

/** In a request to cancel, this id names no goal. With no time either, the request is for every goal. */
export const NO_GOAL: GoalId = { uuid: new Uint8Array(16) };
export const NO_TIME: Stamp = { sec: 0, nanosec: 0 };

export type ActionService = 'send_goal' | 'get_result' | 'cancel_goal';
export type ActionParts = Record<ActionService, ServiceShapes> & Record<'feedback' | 'status', Struct>;

/** The types of an action's services and topics, by the last part of their names. */
export function actionParts(type: string): ActionParts {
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
    status: messageShape('action_msgs/msg/GoalStatusArray'),
  };
}

export function partName(action: string, part: keyof ActionParts): string {
  return `${action}/_action/${part}`;
}

/** A goal's id, in hexadecimal. */
export function goalKey({ uuid }: GoalId): string {
  return Buffer.from(uuid).toString('hex');
}
