import type { BaseDriver } from '../base-driver.js';
import type { Endpoint, GoalHandler, Message, ServeOptions } from '../driver.js';
import { openTogether } from '../endpoints.js';
import { ServiceServer } from '../services/server.js';
import { defaultOf } from '../shapes.js';
import { Goals } from './goals.js';
import { type ActionService, actionParts, partName, STATUS_QOS } from './protocol.js';

export function openActionServer(
  driver: BaseDriver,
  action: string,
  type: string,
  handle: GoalHandler,
  options: ServeOptions,
): Endpoint {
  const parts = actionParts(type);
  const blankResult = (defaultOf(parts.get_result.response) as Message).result as Message;
  const rejection = defaultOf(parts.send_goal.response) as Message;

  return openTogether((endpoints) => {
    const statuses = driver.publisher(partName(action, 'status'), parts.status, STATUS_QOS);
    endpoints.add(statuses);
    // No feedback is sent, but ROS 2's clients wait until this topic has a publisher.
    endpoints.add(driver.publisher(partName(action, 'feedback'), parts.feedback, { ...STATUS_QOS, latched: false }));

    let isOpen = true;
    const goals = new Goals(handle, blankResult, (status) => {
      if (isOpen) statuses.publish(status);
    });
    // The limits apply to goals alone, so that nothing holds up a request to cancel.
    const unlimited: ServeOptions = { onDropped: (cause, count) => options.onDropped?.(cause, count) };
    const admit = (): boolean => goals.hasRoom() && options.admit?.() !== false;
    const limited: ServeOptions = { ...unlimited, maxBytes: options.maxBytes, admit };

    function serve(part: ActionService, server: ServiceServer): void {
      endpoints.add(driver.replier(partName(action, part), parts[part], server));
    }
    serve('get_result', new ServiceServer((request) => goals.result(request), unlimited));
    serve('cancel_goal', new ServiceServer((request) => goals.cancel(request), unlimited));
    serve('send_goal', new ServiceServer((request, sentAt) => goals.accept(request, sentAt), limited, rejection));

    return {
      close(): void {
        isOpen = false;
        endpoints.close();
      },
    };
  });
}
