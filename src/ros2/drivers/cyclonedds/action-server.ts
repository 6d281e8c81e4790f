import { actionParts, STATUS_QOS } from '../action-types.js';
import type { Endpoint, GoalHandler, ServeOptions } from '../driver.js';
import { goalServices } from '../goals.js';
import { Codec } from './codec.js';
import type { Node } from './node.js';
import { createServer } from './services.js';

export function createActionServer(
  node: Node,
  action: string,
  type: string,
  handle: GoalHandler,
  options: ServeOptions,
): Endpoint {
  const parts = actionParts(type);
  const base = `${action}/_action`;
  let open = true;
  const statuses = node.writer(`rt${base}/status`, new Codec(parts.status), STATUS_QOS);
  const services = goalServices(type, handle, options, (status) => open && statuses.publish(status));
  const endpoints = [
    statuses,
    // No feedback is sent, but ROS 2's clients wait until this topic has a writer.
    node.writer(`rt${base}/feedback`, new Codec(parts.feedback), { ...STATUS_QOS, latched: false }),
    createServer(node, `${base}/get_result`, parts.get_result, services.get_result),
    createServer(node, `${base}/cancel_goal`, parts.cancel_goal, services.cancel_goal),
    createServer(node, `${base}/send_goal`, parts.send_goal, services.send_goal),
  ];
  const close = node.own(() => {
    open = false;
    for (const endpoint of endpoints) endpoint.close();
  });
  return { close };
}
