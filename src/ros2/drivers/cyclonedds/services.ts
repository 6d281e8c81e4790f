// Services as rmw_cyclonedds has them: two topics, with the caller and a sequence number before each message.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Struct } from '../../../core/policy/shape.js';
import {
  type Requester,
  type RequestInbox,
  type ResponseListener,
  SERVICE_QOS,
  type ServiceShapes,
} from '../base-driver.js';
import { decoderOf } from '../cdr/decode.js';
import type { Endpoint, Message } from '../driver.js';
import type { OpenEndpoints } from '../endpoints.js';
import { Drops, MAX_MESSAGE_BYTES } from '../limits.js';
import { struct } from '../shapes.js';
import { Codec } from './codec.js';
import { allMatchedUserData, matchedUserData } from './graph.js';
import { dds } from './library.js';
import type { Node } from './node.js';
import type { Serialized } from './reader.js';

type Framed = { caller: bigint; sequence: bigint; body: Message };

const POLL_MS = 50;
/** The CDR header, the caller and the sequence number. */
const FRAME_BYTES = 20;
/** How long a response waits for the reader of a client that is only half discovered. */
const DISCOVERY_MS = 5000;

function framed(body: Struct): Codec {
  return new Codec(struct(body.name, { caller: { type: 'uint64' }, sequence: { type: 'int64' }, body }));
}

/** The two halves of a client, or of a server, carry the same id in their user data. */
function idIn(userData: string): string | undefined {
  return /\b(?:client|service)id=([^;]*)/.exec(userData)?.[1];
}

export function createRequester(
  node: Node,
  parts: OpenEndpoints,
  service: string,
  shapes: ServiceShapes,
  receive: ResponseListener,
): Requester {
  const qos = { ...SERVICE_QOS, userData: `clientid=${randomUUID()};` };
  const responses = framed(shapes.response);
  const decode = decoderOf(responses.shape, { maxBytes: MAX_MESSAGE_BYTES });
  const drops = new Drops({});
  const writer = node.writer(`rq${service}Request`, framed(shapes.request), qos);
  parts.add(writer);
  const reader = node.reader(`rr${service}Reply`, responses, qos, {
    drops,
    convert: ({ cdr }) => drops.attempt(() => decode(cdr()).message as Framed),
    receive(replies): void {
      for (const reply of replies) if (reply.caller === caller) receive(reply.sequence, reply.body);
    },
  });
  parts.add(reader);
  const instance = new BigUint64Array(1);
  dds.get_instance_handle(writer.handle, instance);
  const [caller] = instance;
  let sequence = 0n;

  return {
    servers(): string[] {
      const answering = allMatchedUserData(reader.handle, 'publication').map(idIn);
      const hearing = allMatchedUserData(writer.handle, 'subscription').map(idIn);
      return hearing.filter((id) => answering.includes(id)).map((id) => id ?? '');
    },
    send(body): bigint {
      sequence++;
      writer.publish({ caller, sequence, body });
      return sequence;
    },
    close: () => parts.close(),
  };
}

export function createReplier(
  node: Node,
  parts: OpenEndpoints,
  service: string,
  shapes: ServiceShapes,
  inbox: RequestInbox,
): Endpoint {
  const qos = { ...SERVICE_QOS, userData: `serviceid=${randomUUID()};` };
  const codec = framed(shapes.request);
  const decodeFrame = decoderOf(codec.shape, { fields: ['caller', 'sequence'] });
  const decodeBody = decoderOf(codec.shape, { fields: ['body'], maxBytes: inbox.maxBytes });
  const writer = node.writer(`rr${service}Reply`, framed(shapes.response), qos);
  parts.add(writer);
  const reader = node.reader(`rq${service}Request`, codec, qos, { drops: inbox.drops, convert: take });
  parts.add(reader);
  let delayed = 0;

  function take({ cdr, sentAt, writer: client }: Serialized): void {
    const bytes = cdr();
    const frame = Buffer.from(bytes.subarray(0, FRAME_BYTES));
    inbox.take({
      sentAt,
      convert: () => decodeBody(bytes).message.body as Message,
      respond: (body) => respond({ ...decodeFrame(frame).message, body }, client),
    });
  }

  function halfDiscovered(client: bigint): boolean {
    const id = idIn(matchedUserData(reader.handle, 'publication', client) ?? '');
    return id !== undefined && !allMatchedUserData(writer.handle, 'subscription').some((data) => idIn(data) === id);
  }

  async function respond(response: Message, client: bigint): Promise<void> {
    const deadline = performance.now() + DISCOVERY_MS;
    // A client that never subscribes must not pile up responses.
    while (delayed < qos.depth && halfDiscovered(client) && performance.now() < deadline) {
      delayed++;
      await sleep(POLL_MS);
      delayed--;
    }
    writer.publish(response);
  }

  return { close: () => parts.close() };
}
