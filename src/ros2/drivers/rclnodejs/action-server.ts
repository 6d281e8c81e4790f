import { actionParts, STATUS_QOS, STATUS_TYPE } from '../action-types.js';
import type { Driver, Endpoint, GoalHandler, ServeOptions } from '../driver.js';
import { goalServices } from '../goals.js';
import { ACTION_QOS } from './action-client.js';
import { type Handle, rcl, type SendResponse, type TakeRequest } from './addon.js';
import { firstMember, native } from './native.js';
import type { RclNode } from './node.js';
import { responder, type Server, timedServer } from './server.js';
import { typeName } from './slot.js';

const SYSTEM_TIME = 2;
/** rcl is told of no goal, so it has none to expire. */
const RESULT_TIMEOUT_S = 60;

/** rcl only carries the requests and responses. The goals are kept here, where their number is bounded. */
export function serveAction(
  node: RclNode,
  topics: Pick<Driver, 'publisher'>,
  action: string,
  type: string,
  run: GoalHandler,
  options: ServeOptions = {},
): Endpoint {
  const addon = rcl();
  const parts = actionParts(type);
  const [pkg, , name] = typeName(type);
  const services = goalServices(type, run, options, (status) => statuses.publish(status));
  const goals = responder(parts.send_goal, services.send_goal);
  const results = responder(parts.get_result, services.get_result);
  const cancels = responder(parts.cancel_goal, services.cancel_goal);

  const clock = addon.createClock(SYSTEM_TIME);
  const handle = node.create(`serve ${action}`, (on) =>
    addon.actionCreateServer(on, clock, action, name, pkg, ...ACTION_QOS, RESULT_TIMEOUT_S),
  );
  const statuses = topics.publisher(`${action}/_action/status`, STATUS_TYPE, STATUS_QOS);
  const goalServer = timedServer(goalServiceOf(handle, action));
  const resultServer = untimedServer(handle, addon.actionTakeResultRequest, addon.actionSendResultResponse);
  const cancelServer = untimedServer(handle, addon.actionTakeCancelRequest, addon.actionSendCancelResponse);

  function drain(): void {
    goals(goalServer, endpoint);
    results(resultServer, endpoint);
    cancels(cancelServer, endpoint);
  }

  const endpoint = node.watch('_actionServers', handle, drain, () => {
    statuses.close();
    clock.release();
  });
  return endpoint;
}

/** rcl_action drops the time at which a goal was sent. Its server starts with the `rcl_service_t` that has it. */
function goalServiceOf(server: Handle, action: string): bigint {
  const service = firstMember(server);
  const name: unknown = native().rcl_service_get_service_name(service);
  if (name !== `${action}/_action/send_goal`) throw new Error(`rcl_action keeps ${name} where its goal service was`);
  return service;
}

function untimedServer(server: Handle, take: TakeRequest, send: SendResponse): Server {
  return (struct) => {
    // The header is freed when it is collected.
    const header = take(server, struct);
    return header && { sentAt: undefined, send: (response) => send(server, header, response) };
  };
}
