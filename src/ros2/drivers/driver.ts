/**
 * A ROS 2 message as a plain object with the definition's field names. A driver delivers 64-bit integers as BigInt
 * and numeric lists as typed arrays that it never reuses. It also accepts decimal strings and plain arrays, and
 * expects every field to be present and in range.
 */
export type Message = Record<string, unknown>;

export interface Sample {
  message: Message;
  /** The writer's source timestamp, in milliseconds since 1970. */
  sentAt: number;
  /** Names the publisher. It stays the same for as long as this node is open, across subscriptions. */
  writer: string;
  /** About how many bytes on the wire were converted. */
  bytes: number;
}

export interface Qos {
  reliable: boolean;
  /** Transient-local rather than volatile. */
  latched: boolean;
  /** Keep-last depth. */
  depth: number;
  /**
   * Automatic liveliness with this lease. A publisher offers it. A subscription requests it: a publisher that offers a
   * longer lease, or none, does not match, and one that is killed or frozen stops counting within it.
   */
  leaseMs?: number;
}

/** `lost` covers what the middleware reports as lost, and `not_admitted` what is shed at one of the driver's caps. */
export type DropCause = 'oversized' | 'malformed' | 'not_admitted' | 'lost';

/** How messages, requests or goals are taken in. No message may be over 16 MiB in all. */
export interface ServeOptions {
  /**
   * A message is dropped as `oversized`, before anything is built, if what would be converted is larger than this on
   * the wire. So is one whose lists of structs, strings and booleans could not fit in this much JSON, or in 1 MiB if
   * that is more, with every field written out.
   */
  maxBytes?: number;
  /** Asked before each message is converted; a false drops it as cheaply as the driver can. */
  admit?(): boolean;
  /** Told of messages that were not delivered. */
  onDropped?(cause: DropCause, count: number): void;
}

export interface SubscribeOptions extends Qos, ServeOptions {
  /** Only these top-level fields are converted and count towards `maxBytes`. The others are absent from the message. */
  fields?: string[];
}

export interface Endpoint {
  close(): void;
}

export interface Subscription extends Endpoint {
  /**
   * How many publishers are matched and alive. Without `leaseMs`, a dead one counts until DDS discovery removes it.
   * Cheap enough to call 40 times a second.
   */
  publishers(): number;
}

export interface Publisher extends Endpoint {
  /** Does not wait for a slow reader. */
  publish(message: Message): void;
  /** Matched subscriptions. */
  subscriptionCount(): number;
}

export interface Client extends Endpoint {
  ready(): boolean;
  /** Rejects with the signal's reason once it is aborted. */
  call(request: Message, signal: AbortSignal): Promise<Message>;
}

export interface GoalResult {
  status: 'succeeded' | 'cancelled' | 'aborted' | 'rejected';
  /** Left out when the goal was rejected. A server that leaves it out sends the type's default. */
  result?: Message;
}

export interface ActionClient extends Endpoint {
  ready(): boolean;
  /** Aborting the signal cancels the goal, even before it is accepted; the promise still says how it ended. */
  send(goal: Message, signal: AbortSignal): Promise<GoalResult>;
  /**
   * Asks the server to cancel every goal, whoever sent it, and waits for a server if there is none yet. Resolves once
   * the server has accepted or has nothing to cancel. Rejects if it refuses, or if the signal is aborted first.
   * A goal that this client sends meanwhile is spared, unless it overtakes the request on its way to the server.
   */
  cancelAll(signal: AbortSignal): Promise<void>;
}

/** `sentAt` is the request's source timestamp, as in a `Sample`. A handler that rejects sends no response. */
export type RequestHandler = (request: Message, sentAt: number) => Promise<Message>;

/** Returns nothing to reject the goal. The signal is aborted when the client cancels, which is always accepted. */
export type GoalHandler = (goal: Message, signal: AbortSignal, sentAt: number) => Promise<GoalResult> | undefined;

/** A writer or reader in the live graph. */
export interface Peer {
  /** As `geometry_msgs/msg/Twist`. */
  type: string;
  reliable: boolean;
  latched: boolean;
  /** The liveliness lease that it offers or requests; Infinity if none. */
  leaseMs: number;
}

/**
 * One ROS 2 node. Names are absolute and are never remapped, because they are the names that were proven.
 * Types are spelled `pkg/msg/Name`, `pkg/srv/Name` and `pkg/action/Name`. What DDS Security refuses to create throws.
 * All the nodes that one process has open in a domain share one enclave.
 */
export interface Driver {
  readonly name: DriverName;
  /** Whether `leaseMs` works. Where it does not, a dead publisher may count until DDS discovery removes it. */
  readonly leases: boolean;
  publisher(topic: string, type: string, qos: Qos): Publisher;
  /**
   * Delivers what has queued up as one batch, oldest first. A busy topic cannot starve the others, or timers.
   * On Fast DDS, a second latched subscription to a topic makes the first match anew, and get those messages again.
   * If their QoS differs, the second gets the latched messages only once the first is closed.
   */
  subscribe(topic: string, type: string, options: SubscribeOptions, receive: (samples: Sample[]) => void): Subscription;
  client(service: string, type: string): Client;
  /** A request that is dropped gets no response. At most 1,024 are unanswered at a time. */
  serve(service: string, type: string, handle: RequestHandler, options?: ServeOptions): Endpoint;
  actionClient(action: string, type: string): ActionClient;
  /**
   * A goal that is dropped is rejected. At most 256 goals run, and 1,024 requests for results wait, at a time.
   * `admit` is asked about goals alone, never about a request to cancel or for a result.
   */
  serveAction(action: string, type: string, handle: GoalHandler, options?: ServeOptions): Endpoint;
  /** The writers on a topic that belong to other nodes. Cheap enough to call ten times a second. */
  writers(topic: string): Peer[];
  /** The readers on a topic that belong to other nodes. */
  readers(topic: string): Peer[];
  /** Gives reliable readers a moment to acknowledge what was published, then leaves the graph. */
  close(): Promise<void>;
}

export type DriverName = 'rclnodejs' | 'cyclonedds';

export interface NodeOptions {
  name: string;
  /** Empty, or as `/robot1`. */
  namespace: string;
  domain: number;
  /** DDS Security is always enforced: there is no way to open a driver without it. */
  security: { keystore: string; enclave: string };
  /** Shown read-only as ROS parameters. Without them the node has no parameter services. */
  parameters?: Record<string, string | boolean>;
}
