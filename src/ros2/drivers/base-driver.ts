// What each driver implements. Services and actions are built on this, once, and open.ts joins them into a `Driver`.
import type { Struct } from '../../core/policy/shape.js';
import type { Decode } from './cdr/decode.js';
import type { Driver, Endpoint, Message, Publisher, Qos, Sample, ServeOptions, Subscription } from './driver.js';
import type { Drops } from './limits.js';

/** The QoS of every service's requests and responses. */
export const SERVICE_QOS: Qos = { reliable: true, latched: false, depth: 256 };

/** Topics, requests and replies, and the graph. Closing it closes every endpoint that it made. */
export interface BaseDriver extends Pick<Driver, 'name' | 'leases' | 'writers' | 'readers' | 'close'> {
  publisher(topic: string, shape: Struct, qos: Qos): Publisher;
  subscribe(topic: string, shape: Struct, options: ReaderOptions, receive: (samples: Sample[]) => void): Subscription;
  requester(service: string, shapes: ServiceShapes, receive: ResponseListener): Requester;
  replier(service: string, shapes: ServiceShapes, inbox: RequestInbox): Endpoint;
}

export interface ReaderOptions extends Qos, Pick<ServeOptions, 'admit' | 'onDropped'> {
  /** Measures and converts each message that is admitted. */
  decode: Decode;
}

export interface ServiceShapes {
  request: Struct;
  response: Struct;
}

/** The calling side of a service. */
export interface Requester extends Endpoint {
  /** Names the servers that can both hear and answer. A driver that cannot tell them apart gives at most one name. */
  servers(): string[];
  /** Returns the sequence number that the response will carry. */
  send(request: Message): bigint;
}

/** The response is left out if it is malformed. */
export type ResponseListener = (sequence: bigint, response: Message | undefined) => void;

/** Where the answering side of a service puts the requests that arrive. */
export interface RequestInbox {
  /** As in `ServeOptions`. */
  readonly maxBytes: number | undefined;
  /** The driver reports these after each batch of requests. */
  readonly drops: Drops;
  take(request: IncomingRequest): void;
}

export interface IncomingRequest {
  /** The source timestamp, as in a `Sample`. */
  sentAt: number;
  /** Throws `OVERSIZED` or `MALFORMED`. It is called at once, or never. */
  convert(): Message;
  respond(response: Message): void | Promise<void>;
}
