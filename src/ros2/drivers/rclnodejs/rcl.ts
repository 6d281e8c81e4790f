// The only calls into ROS 2's C libraries. They are here because rclnodejs offers none of these:
// - a serialized message together with its source timestamp and its publisher;
// - a liveliness lease in a QoS profile;
// - a request's source timestamp, and its size before it is converted;
// - the services of an action, one by one.
// Every function and struct is one that a public header of rcl, rmw, rcutils or rosidl declares.
import koffi, { type LibraryHandle } from 'koffi';
import { InterlockError } from '../../../core/errors.js';
import type { Endpoint, NodeOptions } from '../driver.js';
import { MALFORMED } from '../limits.js';
import { toMilliseconds } from '../time.js';
import { DEFAULT_PROFILE, type QosProfile } from './qos-profile.js';

/** More bytes than any struct here takes in any distribution, so that members which are not used go undeclared. */
const ROOM = 1024;
const UNDECLARED = koffi.array('uint8', ROOM, 'Typed');
const TIME = koffi.struct({ sec: 'uint64', nsec: 'uint64' });
koffi.struct('rcl_opaque', { members: UNDECLARED });
koffi.struct('rcl_allocator', { functions_and_state: koffi.array('uint64', 5, 'Typed') });
// The options of a publisher, a subscription, a service and a client all start with an `rmw_qos_profile_t`.
koffi.struct('rcl_options', {
  history: 'int',
  depth: 'size_t',
  reliability: 'int',
  durability: 'int',
  deadline: TIME,
  lifespan: TIME,
  liveliness: 'int',
  liveliness_lease_duration: TIME,
  rest: UNDECLARED,
});
const SERIALIZED = koffi.struct({ buffer: 'void *', length: 'size_t', capacity: 'size_t', allocator: 'rcl_allocator' });
const MESSAGE_INFO = koffi.struct({
  source_timestamp: 'int64',
  received_timestamp: 'int64',
  sequence_numbers: 'uint64 [2]',
  gid_implementation: 'void *',
  gid: 'uint8 [16]',
});
const SERVICE_INFO = koffi.struct({
  source_timestamp: 'int64',
  received_timestamp: 'int64',
  request_id: 'uint8 [16]',
  sequence_number: 'int64',
});
const TYPE_SUPPORT = koffi.struct({ identifier: 'void *', data: 'void *' });
const MESSAGE_MEMBERS = koffi.struct({ namespace: 'void *', name: 'void *', count: 'uint32', size_of: 'size_t' });

/** Decoding a whole struct for each message would be slow, so these members are read by their offsets. */
const AT = {
  buffer: koffi.offsetof(SERIALIZED, 'buffer'),
  length: koffi.offsetof(SERIALIZED, 'length'),
  capacity: koffi.offsetof(SERIALIZED, 'capacity'),
  messageTime: koffi.offsetof(MESSAGE_INFO, 'source_timestamp'),
  gidImplementation: koffi.offsetof(MESSAGE_INFO, 'gid_implementation'),
  gid: koffi.offsetof(MESSAGE_INFO, 'gid'),
  requestTime: koffi.offsetof(SERVICE_INFO, 'source_timestamp'),
  requestId: koffi.offsetof(SERVICE_INFO, 'request_id'),
  sequence: koffi.offsetof(SERVICE_INFO, 'sequence_number'),
};

const OK = 0;
const EVENT_LIVELINESS_CHANGED = 1;
const ENTITY_KINDS = ['publisher', 'subscription', 'service', 'client'] as const;
type EntityKind = (typeof ENTITY_KINDS)[number];

const PROTOTYPES = [
  'int rcl_init_options_init(void *options, rcl_allocator)',
  'int rcl_init_options_set_domain_id(void *options, size_t)',
  'int rcl_init_options_fini(void *options)',
  'int rcl_init(int argc, const char **argv, void *options, void *context)',
  'int rcl_shutdown(void *context)',
  'int rcl_context_fini(void *context)',
  'rcl_opaque rcl_node_get_default_options()',
  'int rcl_node_init(void *node, str name, str space, void *context, rcl_opaque *options)',
  'int rcl_node_fini(void *node)',
  ...ENTITY_KINDS.flatMap(
    (kind) =>
      [
        `rcl_options rcl_${kind}_get_default_options()`,
        `int rcl_${kind}_init(void *entity, void *node, void *type, str name, rcl_options *)`,
        `int rcl_${kind}_fini(void *entity, void *node)`,
      ] as const,
  ),
  'int rcl_publish_serialized_message(void *publisher, void *message, void *allocation)',
  'int rcl_publisher_get_subscription_count(void *publisher, void *count)',
  'int rcl_publisher_wait_for_all_acked(void *publisher, int64 timeout)',
  'int rcl_take_serialized_message(void *subscription, void *message, void *info, void *allocation)',
  'int rcl_subscription_get_publisher_count(void *subscription, void *count)',
  'int rcl_subscription_set_on_new_message_callback(void *subscription, void *callback, intptr_t data)',
  'int rcl_subscription_event_init(void *event, void *subscription, int type)',
  'int rcl_take_event(void *event, void *status)',
  'int rcl_event_fini(void *event)',
  'int rcl_take_request_with_info(void *service, void *info, void *request)',
  'int rcl_send_response(void *service, void *id, void *response)',
  'int rcl_service_set_on_new_request_callback(void *service, void *callback, intptr_t data)',
  'int rcl_service_server_is_available(void *node, void *client, void *available)',
  'int rcl_send_request(void *client, void *request, void *sequence)',
  'int rcl_take_response_with_info(void *client, void *info, void *response)',
  'int rcl_client_set_on_new_response_callback(void *client, void *callback, intptr_t data)',
  'int rmw_serialize(void *message, void *type, void *serialized)',
  'int rmw_deserialize(void *serialized, void *type, void *message)',
  'uint64 rmw_get_implementation_identifier()',
  'rcl_allocator rcutils_get_default_allocator()',
  'bool rcutils_error_is_set()',
  'rcl_opaque rcutils_get_error_string()',
  'void rcutils_reset_error()',
] as const;

type NameOf<Prototype> = Prototype extends `${string} ${infer Name}(${string}` ? Name : never;
type CFunction = ReturnType<LibraryHandle['func']>;

const librcl = koffi.load('librcl.so');
const functions = PROTOTYPES.map((prototype) => librcl.func(prototype)).map((each) => [each.info.name, each]);
const c: Record<NameOf<(typeof PROTOTYPES)[number]>, CFunction> = Object.fromEntries(functions);

/** Every gid points to this string, which is how a message's info is known to have been read at the right offsets. */
const implementation = BigInt(c.rmw_get_implementation_identifier());
/** The middleware that ROS 2 has chosen, such as `rmw_fastrtps_cpp`. */
export const RMW: string = koffi.decode.string(implementation);

/** Throws unless this ROS 2 lays out its options as they are declared above. */
export function checkStructs(expected: QosProfile = DEFAULT_PROFILE): void {
  for (const kind of ENTITY_KINDS) {
    const options = c[`rcl_${kind}_get_default_options`]();
    for (const [policy, value] of Object.entries(expected)) {
      if (JSON.stringify(options[policy]) === JSON.stringify(value)) continue;
      const problem = `this ROS 2 does not keep a ${kind}'s ${policy} where the driver expects it`;
      throw new InterlockError('refused', `${problem}. Choose the cyclonedds driver.`);
    }
  }
}

/** Throws rcl's explanation, unless the call went well. */
function check(result: number): void {
  if (result === OK) return;
  const explanation = Buffer.from(c.rcutils_get_error_string().members);
  c.rcutils_reset_error();
  throw new Error(explanation.toString('utf8', 0, explanation.indexOf(0)));
}

/** The bytes at an address, without a copy. */
export function memoryAt(address: bigint, length: number): Buffer {
  return Buffer.from(koffi.view(address, length));
}

// One message is handled at a time, so these are shared. rcl resizes the buffer of `incoming` as it needs.
const incoming = Buffer.alloc(SERIALIZED.size);
koffi.encode(incoming, SERIALIZED, {
  buffer: null,
  length: 0,
  capacity: 0,
  allocator: c.rcutils_get_default_allocator(),
});
const outgoing = Buffer.alloc(SERIALIZED.size);
const info = Buffer.alloc(ROOM);
const output = Buffer.alloc(ROOM);

function incomingCdr(): Buffer {
  return memoryAt(incoming.readBigUInt64LE(AT.buffer), incoming.readUInt32LE(AT.length));
}

/** C gets only the buffer's address, so the buffer is held here until the next call. */
const held: { cdr?: Buffer } = {};

function serializedMessage(cdr: Buffer): Buffer {
  held.cdr = cdr;
  outgoing.writeBigUInt64LE(koffi.address(cdr), AT.buffer);
  outgoing.writeUInt32LE(cdr.length, AT.length);
  outgoing.writeUInt32LE(cdr.length, AT.capacity);
  return outgoing;
}

/** Libraries are kept, because koffi unloads one that nothing refers to. */
const libraries = new Map<string, LibraryHandle>();

/** A function that one of rosidl's generators made for a type. In `prototype`, TYPE stands for the type's C name. */
function generated(generator: string, type: string, prototype: string): CFunction {
  const [pkg] = type.split('/');
  const file = `lib${pkg}__${generator}.so`;
  try {
    const library = libraries.get(file) ?? koffi.load(file);
    libraries.set(file, library);
    return library.func(prototype.replace('TYPE', type.replaceAll('/', '__')));
  } catch (cause) {
    const fix = `Build ${pkg} with colcon and source its install/setup.bash, or choose the cyclonedds driver.`;
    throw new InterlockError('usage', `no sourced ROS 2 workspace has built ${type}. ${fix}`, { cause });
  }
}

/** Throws when no sourced workspace has built the type. */
export function typeSupportOf(kind: 'message' | 'service', type: string, generator = 'rosidl_typesupport_c'): bigint {
  return generated(generator, type, `void *${generator}__get_${kind}_type_support_handle__TYPE()`)();
}

/** A message type in its C form, which is the only one in which rcl carries requests and responses. */
export class CMessageType {
  readonly #support: bigint;
  readonly #create: CFunction;
  readonly #destroy: CFunction;

  constructor(readonly name: string) {
    this.#support = typeSupportOf('message', name);
    this.#create = generated('rosidl_generator_c', name, 'void *TYPE__create()');
    this.#destroy = generated('rosidl_generator_c', name, 'void TYPE__destroy(void *)');
  }

  /** `sizeof` the struct. */
  size(): number {
    const support = koffi.decode(
      typeSupportOf('message', this.name, 'rosidl_typesupport_introspection_c'),
      TYPE_SUPPORT,
    );
    return Number(koffi.decode(support.data, MESSAGE_MEMBERS).size_of);
  }

  /** Lends `use` the address of a message, which is filled from `cdr` if that is given. */
  lend<Result>(cdr: Buffer | undefined, use: (message: bigint) => Result): Result {
    const message = this.#create();
    try {
      c.rcutils_reset_error();
      if (cdr) check(c.rmw_deserialize(serializedMessage(cdr), this.#support, message));
      return use(message);
    } finally {
      this.#destroy(message);
    }
  }

  /** The result is overwritten by the next message that is serialized or taken. */
  serialize(message: bigint): Buffer {
    if (c.rmw_serialize(message, this.#support, incoming) !== OK) throw MALFORMED;
    return incomingCdr();
  }
}

/** A C function that the middleware's own thread calls with `data` and the number of messages that have arrived. */
export interface ArrivalCallback {
  callback: unknown;
  data: number;
}

export interface RclPublisher extends Endpoint {
  publish(cdr: Buffer): void;
  subscriptionCount(): number;
  isAcknowledged(): boolean;
}

export interface RclSubscription extends Endpoint {
  /** The next message, if there is one. Its bytes are overwritten by the next take, from any subscription. */
  take(): { cdr: Buffer; sentAt: number; writer: string } | undefined;
  /** The publishers that are matched and, if the subscription has a lease, alive. */
  publishers(): number;
}

/** What is known of a request or a response that was taken. */
export interface TakenInfo {
  sentAt: number;
  sequence: bigint;
  /** What a response to the request must name. */
  requestId: Buffer;
  /** Whether it parsed. If not, rmw_cyclonedds still hands over the part that did. */
  isWhole: boolean;
}

export interface RclService extends Endpoint {
  take(request: bigint): TakenInfo | undefined;
  send(requestId: Buffer, response: bigint): void;
}

export interface RclClient extends Endpoint {
  hasServer(): boolean;
  /** Returns the request's sequence number. */
  send(request: bigint): bigint;
  take(response: bigint): TakenInfo | undefined;
}

function takenInfo(result: number): TakenInfo | undefined {
  if (result !== OK) return undefined;
  return {
    sentAt: toMilliseconds(info.readBigInt64LE(AT.requestTime)),
    sequence: info.readBigInt64LE(AT.sequence),
    requestId: Buffer.from(info.subarray(AT.requestId, SERVICE_INFO.size)),
    isWhole: !c.rcutils_error_is_set(),
  };
}

function takeSerialized(subscription: Buffer): ReturnType<RclSubscription['take']> {
  if (c.rcl_take_serialized_message(subscription, incoming, info, null) !== OK) return undefined;
  if (info.readBigUInt64LE(AT.gidImplementation) !== implementation) {
    throw new InterlockError('refused', "this ROS 2 does not keep a message's publisher where the driver expects it");
  }
  return {
    cdr: incomingCdr(),
    sentAt: toMilliseconds(info.readBigInt64LE(AT.messageTime)),
    writer: info.toString('hex', AT.gid, MESSAGE_INFO.size),
  };
}

/** What rcl writes through its last argument, where that is a count or a struct that starts with one; 0 on an error. */
function countFrom(call: CFunction, entity: Buffer): number {
  return call(entity, output) === OK ? Math.max(0, output.readInt32LE()) : 0;
}

/** An rcl context with one node. Each of its endpoints must be closed once, before it is, and not be used afterwards. */
export class RclNode {
  readonly #context = Buffer.alloc(ROOM);
  readonly #node = Buffer.alloc(ROOM);

  constructor({ name, namespace, domain, security }: NodeOptions) {
    const options = Buffer.alloc(ROOM);
    const argv = ['--ros-args', '--enclave', security.enclave];
    check(c.rcl_init_options_init(options, c.rcutils_get_default_allocator()));
    try {
      check(c.rcl_init_options_set_domain_id(options, domain));
      check(c.rcl_init(argv.length, argv, options, this.#context));
    } finally {
      c.rcl_init_options_fini(options);
    }
    try {
      check(c.rcl_node_init(this.#node, name, namespace, this.#context, c.rcl_node_get_default_options()));
    } catch (error) {
      this.close();
      throw error;
    }
  }

  publisher(topic: string, type: bigint, qos: QosProfile): RclPublisher {
    const publisher = this.#create('publisher', topic, type, qos);
    return {
      publish: (cdr) => check(c.rcl_publish_serialized_message(publisher, serializedMessage(cdr), null)),
      subscriptionCount: () => countFrom(c.rcl_publisher_get_subscription_count, publisher),
      isAcknowledged: () => c.rcl_publisher_wait_for_all_acked(publisher, 0) === OK,
      close: () => c.rcl_publisher_fini(publisher, this.#node),
    };
  }

  subscription(topic: string, type: bigint, qos: QosProfile, { callback, data }: ArrivalCallback): RclSubscription {
    const subscription = this.#create('subscription', topic, type, qos);
    const liveliness = qos.liveliness === DEFAULT_PROFILE.liveliness ? undefined : Buffer.alloc(ROOM);
    const close = (): void => {
      if (liveliness) c.rcl_event_fini(liveliness);
      c.rcl_subscription_fini(subscription, this.#node);
    };
    try {
      if (liveliness) check(c.rcl_subscription_event_init(liveliness, subscription, EVENT_LIVELINESS_CHANGED));
      check(c.rcl_subscription_set_on_new_message_callback(subscription, callback, data));
    } catch (error) {
      close();
      throw error;
    }
    return {
      take: () => takeSerialized(subscription),
      publishers: liveliness
        ? () => countFrom(c.rcl_take_event, liveliness)
        : () => countFrom(c.rcl_subscription_get_publisher_count, subscription),
      close,
    };
  }

  service(name: string, type: bigint, qos: QosProfile, { callback, data }: ArrivalCallback): RclService {
    const service = this.#create('service', name, type, qos);
    check(c.rcl_service_set_on_new_request_callback(service, callback, data));
    return {
      take: (request) => takenInfo(c.rcl_take_request_with_info(service, info, request)),
      send: (requestId, response) => check(c.rcl_send_response(service, requestId, response)),
      close: () => c.rcl_service_fini(service, this.#node),
    };
  }

  client(name: string, type: bigint, qos: QosProfile, { callback, data }: ArrivalCallback): RclClient {
    const client = this.#create('client', name, type, qos);
    check(c.rcl_client_set_on_new_response_callback(client, callback, data));
    return {
      hasServer: () => c.rcl_service_server_is_available(this.#node, client, output) === OK && output[0] === 1,
      send(request): bigint {
        check(c.rcl_send_request(client, request, output));
        return output.readBigInt64LE();
      },
      take: (response) => takenInfo(c.rcl_take_response_with_info(client, info, response)),
      close: () => c.rcl_client_fini(client, this.#node),
    };
  }

  close(): void {
    c.rcl_node_fini(this.#node);
    c.rcl_shutdown(this.#context);
    c.rcl_context_fini(this.#context);
  }

  #create(kind: EntityKind, name: string, type: bigint, qos: QosProfile): Buffer {
    const entity = Buffer.alloc(ROOM);
    const options = { ...c[`rcl_${kind}_get_default_options`](), ...qos };
    check(c[`rcl_${kind}_init`](entity, this.#node, type, name, options));
    return entity;
  }
}
