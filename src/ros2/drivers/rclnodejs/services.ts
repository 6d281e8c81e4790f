// rcl carries requests and responses only as C structs. Their layout differs between distributions, so ROS 2's own
// code converts them to and from CDR, and the driver's codec does the rest.
import { attempt } from '../../../core/errors.js';
import {
  type Requester,
  type RequestInbox,
  type ResponseListener,
  SERVICE_QOS,
  type ServiceShapes,
} from '../base-driver.js';
import { decoderOf } from '../cdr/decode.js';
import { encoderOf } from '../cdr/encode.js';
import type { Endpoint, Message } from '../driver.js';
import { MALFORMED, MAX_MESSAGE_BYTES } from '../limits.js';
import { measurerOf } from './measure.js';
import type { Opened, SecuredNode } from './node.js';
import { profileOf } from './qos-profile.js';
import { CMessageType, type RclClient, type RclService, typeSupportOf } from './rcl.js';

const PROFILE = profileOf(SERVICE_QOS);

function serviceTypeOf({ request }: ServiceShapes): bigint {
  return typeSupportOf('service', request.name.replace(/_Request$/, ''));
}

export function openRequester(
  node: SecuredNode,
  name: string,
  shapes: ServiceShapes,
  receive: ResponseListener,
): Requester {
  const type = serviceTypeOf(shapes);
  const requests = new CMessageType(shapes.request.name);
  const responses = new CMessageType(shapes.response.name);
  const encode = encoderOf(shapes.request);
  const decode = decoderOf(shapes.response, { maxBytes: MAX_MESSAGE_BYTES });

  function takeInto(response: bigint): boolean {
    const taken = client.entity?.take(response);
    if (!taken) return false;
    receive(taken.sequence, taken.isWhole ? attempt(() => decode(responses.serialize(response)).message) : undefined);
    return true;
  }

  const client: Opened<RclClient> = node.openReceiver(
    `call ${name}`,
    { takeOne: () => responses.lend(undefined, takeInto) },
    (arrivals) => node.rcl.client(name, type, PROFILE, arrivals),
  );
  return {
    // rcl does not say which server it has found.
    servers: () => (client.entity?.hasServer() ? [name] : []),
    send(request): bigint {
      if (!client.entity) throw new Error(`the client of ${name} was closed`);
      return requests.lend(encode(request), client.entity.send);
    },
    close: client.close,
  };
}

export function openReplier(node: SecuredNode, name: string, shapes: ServiceShapes, inbox: RequestInbox): Endpoint {
  const type = serviceTypeOf(shapes);
  const requests = new CMessageType(shapes.request.name);
  const responses = new CMessageType(shapes.response.name);
  const measure = measurerOf(shapes.request, inbox.maxBytes);
  const decode = decoderOf(shapes.request, { maxBytes: inbox.maxBytes });
  const encode = encoderOf(shapes.response);

  function takeInto(request: bigint): boolean {
    const taken = service.entity?.take(request);
    if (!taken) return false;
    inbox.take({
      sentAt: taken.sentAt,
      convert(): Message {
        if (!taken.isWhole) throw MALFORMED;
        measure(request);
        return decode(requests.serialize(request)).message;
      },
      respond: (response) =>
        responses.lend(encode(response), (struct) => service.entity?.send(taken.requestId, struct)),
    });
    return true;
  }

  const service: Opened<RclService> = node.openReceiver(
    `serve ${name}`,
    { takeOne: () => requests.lend(undefined, takeInto), endTurn: () => inbox.drops.report() },
    (arrivals) => node.rcl.service(name, type, PROFILE, arrivals),
  );
  return { close: service.close };
}
