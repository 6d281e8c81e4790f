import { serviceShapes } from '../../interfaces.js';
import { decoderOf } from '../cdr/decode.js';
import type { Endpoint, RequestHandler, ServeOptions } from '../driver.js';
import { TURN_MS } from '../limits.js';
import { Requests, type Service } from '../requests.js';
import { millisecondsOf } from '../time.js';
import { rcl } from './addon.js';
import { measurerOf } from './measure.js';
import { native, type Struct, structOf } from './native.js';
import type { RclNode } from './node.js';
import { type Exchange, SERVICE_QOS } from './services.js';
import { slotOf, typeName } from './slot.js';

/** Offsets in an `rmw_service_info_t`. */
const INFO = { sentAt: 0, requestId: 16, size: 40 };

/** Takes the next request into `struct`, if there is one, and gives the way to answer it. */
export type Server = (struct: Buffer) => { sentAt: number | undefined; send(response: Buffer): void } | undefined;

export function timedServer(service: Struct): Server {
  return (struct) => {
    const info = Buffer.alloc(INFO.size);
    if (native().rcl_take_request_with_info(service, info, struct) !== 0) return undefined;
    return {
      sentAt: millisecondsOf(info.readBigInt64LE(INFO.sentAt)),
      send: (response) => native().rcl_send_response(service, info.subarray(INFO.requestId), response),
    };
  };
}

/** The answering side of one service, which may be part of an action. Returns the function that takes one turn. */
export function responder(shapes: Exchange, service: Service) {
  const requestSlot = slotOf(shapes.request);
  const responseSlot = slotOf(shapes.response);
  const decode = decoderOf(shapes.request, service.options);
  const measure = measurerOf(shapes.request, service.options.maxBytes);
  const requests = new Requests(service);
  return (server: Server, endpoint: { open: boolean }): void => {
    const deadline = performance.now() + TURN_MS;
    do {
      const taken = endpoint.open && requestSlot.take(server);
      if (!taken) break;
      requests.take({
        sentAt: taken.sentAt,
        convert: () => decode(requestSlot.cdr(measure)).message,
        respond(response) {
          if (endpoint.open) taken.send(responseSlot.fill(response));
        },
      });
    } while (performance.now() < deadline);
    requests.drops.report();
  };
}

export function serve(
  node: RclNode,
  service: string,
  type: string,
  answer: RequestHandler,
  options: ServeOptions = {},
): Endpoint {
  const [pkg, , name] = typeName(type);
  const drain = responder(serviceShapes(type), { handle: answer, options });
  const handle = node.create(`serve ${service}`, (on) => rcl().createService(on, service, name, pkg, SERVICE_QOS));
  const server = timedServer(structOf(handle));
  const endpoint = node.watch('_services', handle, () => drain(server, endpoint));
  return endpoint;
}
