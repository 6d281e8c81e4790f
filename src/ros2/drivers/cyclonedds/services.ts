// Services as rmw_cyclonedds has them: two topics, with the caller and a sequence number before each message.
import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Struct } from '../../../core/policy/shape.js';
import { decoderOf } from '../cdr/decode.js';
import type { Client, Endpoint, Message } from '../driver.js';
import { Drops, MAX_MESSAGE_BYTES } from '../limits.js';
import { Requests, type Service } from '../requests.js';
import { struct } from '../shapes.js';
import { Codec } from './codec.js';
import { allMatchedUserData, matchedUserData } from './graph.js';
import { dds } from './library.js';
import type { Node } from './node.js';
import type { Serialized } from './reader.js';

export type ServiceShapes = { request: Struct; response: Struct };
type Framed = { caller: bigint; sequence: bigint; body: Message };

const QOS = { reliable: true, latched: false, depth: 256 };
const POLL_MS = 5;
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

export interface ServiceClient extends Client {
  /** The ids of the servers that can both hear and answer. */
  servers(): (string | undefined)[];
}

export function createClient(node: Node, service: string, shapes: ServiceShapes): ServiceClient {
  const qos = { ...QOS, userData: `clientid=${randomUUID()};` };
  const waiting = new Map<bigint, (response: Message) => void>();
  const closed = new AbortController();
  setMaxListeners(0, closed.signal);
  const responses = framed(shapes.response);
  const decode = decoderOf(responses.shape, { maxBytes: MAX_MESSAGE_BYTES });
  const drops = new Drops({});
  const writer = node.writer(`rq${service}Request`, framed(shapes.request), qos);
  const reader = node.reader(`rr${service}Reply`, responses, qos, {
    drops,
    convert: ({ cdr }) => drops.attempt(() => decode(cdr()).message as Framed),
    receive(replies) {
      for (const reply of replies) if (reply.caller === caller) waiting.get(reply.sequence)?.(reply.body);
    },
  });
  const instance = new BigUint64Array(1);
  dds.get_instance_handle(writer.handle, instance);
  const [caller] = instance;
  let calls = 0n;

  function servers(): (string | undefined)[] {
    const repliers = allMatchedUserData(reader.handle, 'publication').map(idIn);
    const hearers = allMatchedUserData(writer.handle, 'subscription').map(idIn);
    return hearers.filter((id) => repliers.includes(id));
  }
  const ready = () => servers().length > 0;

  async function call(body: Message, signal: AbortSignal): Promise<Message> {
    const ends = [signal, closed.signal];
    for (; ; await sleep(POLL_MS)) {
      for (const end of ends) end.throwIfAborted();
      if (ready()) break;
    }
    const sequence = ++calls;
    writer.publish({ caller, sequence, body });
    let abort: (event: Event) => void;
    return new Promise<Message>((resolve, reject) => {
      abort = (event) => reject((event.target as AbortSignal).reason);
      for (const end of ends) end.addEventListener('abort', abort);
      waiting.set(sequence, resolve);
    }).finally(() => {
      for (const end of ends) end.removeEventListener('abort', abort);
      waiting.delete(sequence);
    });
  }

  const close = node.own(() => {
    closed.abort(new Error(`the client of ${service} was closed`));
    reader.close();
    writer.close();
  });
  return { ready, servers, call, close };
}

export function createServer(node: Node, name: string, shapes: ServiceShapes, service: Service): Endpoint {
  const qos = { ...QOS, userData: `serviceid=${randomUUID()};` };
  const codec = framed(shapes.request);
  const decodeFrame = decoderOf(codec.shape, { fields: ['caller', 'sequence'] });
  const decodeBody = decoderOf(codec.shape, { fields: ['body'], maxBytes: service.options.maxBytes });
  const requests = new Requests(service);
  const writer = node.writer(`rr${name}Reply`, framed(shapes.response), qos);
  const reader = node.reader(`rq${name}Request`, codec, qos, { drops: requests.drops, convert: take });
  let delayed = 0;

  function take({ cdr, sentAt, writer: client }: Serialized): void {
    const bytes = cdr();
    const frame = Buffer.from(bytes.subarray(0, FRAME_BYTES));
    requests.take({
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
      await sleep(10 * POLL_MS);
      delayed--;
    }
    writer.publish(response);
  }

  return {
    close() {
      reader.close();
      writer.close();
    },
  };
}
