// rclnodejs's binding cannot set a liveliness lease, so endpoints that have one are made through rcl's C API.
import koffi from 'koffi';
import type { Qos } from '../driver.js';
import { nanosecondsOf } from '../time.js';
import { profileOf } from './graph.js';
import { firstMember, native, returnedBy, succeed } from './native.js';
import type { RclNode } from './node.js';
import { typeName } from './slot.js';

/** Offsets in the `rmw_qos_profile_t` that a publisher's and a subscription's options start with. */
const QOS = { history: 0, depth: 8, reliability: 16, durability: 20, liveliness: 56, leaseS: 64, leaseNs: 72 };
const AUTOMATIC = 1;
const LIVELINESS_CHANGED = 1;

/** The hidden node that owns a node's leased endpoints. */
export const leasedNodeName = (name: string) => `_${name}_leases`;

/**
 * A second `rcl_node_t`, because the binding keeps the first to itself. It shares the first one's context, and so its
 * DDS participant and enclave. Each endpoint must be released before it is.
 */
export class LeasedNode {
  readonly #node = new BigUint64Array(2);
  #subscriptions = 0n;

  constructor({ handle, options: { name, namespace } }: RclNode) {
    const context = firstMember(handle);
    const options = returnedBy('rcl_node_get_default_options');
    succeed(native().rcl_node_init(this.#node, leasedNodeName(name), namespace, context, options));
  }

  publisher(topic: string, type: string, qos: Qos, leaseMs: number) {
    const publisher = this.#create('publisher', topic, type, qos, nanosecondsOf(leaseMs));
    return { struct: publisher, release: () => void native().rcl_publisher_fini(publisher, this.#node) };
  }

  subscription(topic: string, type: string, qos: Qos, leaseMs: number) {
    // Fast DDS keeps one record for each publisher and lease, and never tells a later reader that it is already alive.
    // A lease that is longer by a nanosecond gets a record of its own.
    const leaseNs = nanosecondsOf(leaseMs) + this.#subscriptions++;
    const subscription = this.#create('subscription', topic, type, qos, leaseNs);
    const event = new BigUint64Array(1);
    const release = () => {
      native().rcl_event_fini(event);
      native().rcl_subscription_fini(subscription, this.#node);
    };
    try {
      succeed(native().rcl_subscription_event_init(event, subscription, LIVELINESS_CHANGED));
    } catch (error) {
      release();
      throw error;
    }
    // An `rmw_liveliness_changed_status_t`, which starts with the count of matched publishers that are alive.
    const status = new Int32Array(4);
    const alive = () => (native().rcl_take_event(event, status) === 0 ? Math.max(0, status[0] as number) : 0);
    return { struct: subscription, alive, release };
  }

  release(): void {
    native().rcl_node_fini(this.#node);
  }

  #create(kind: 'publisher' | 'subscription', topic: string, type: string, qos: Qos, leaseNs: bigint): BigUint64Array {
    const profile = profileOf(qos);
    const options = returnedBy(`rcl_${kind}_get_default_options`);
    for (const policy of ['history', 'depth', 'reliability', 'durability'] as const) {
      options.writeUInt32LE(profile[policy], QOS[policy]);
    }
    options.writeUInt32LE(AUTOMATIC, QOS.liveliness);
    options.writeBigUInt64LE(leaseNs / 1_000_000_000n, QOS.leaseS);
    options.writeBigUInt64LE(leaseNs % 1_000_000_000n, QOS.leaseNs);
    const entity = new BigUint64Array(1);
    succeed(native()[`rcl_${kind}_init`](entity, this.#node, typeSupportOf(type), topic, options));
    return entity;
  }
}

const typeSupports = new Map<string, () => unknown>();

function typeSupportOf(type: string): unknown {
  const parts = typeName(type);
  const symbol = `rosidl_typesupport_c__get_message_type_support_handle__${parts.join('__')}`;
  // The function is kept, because its library is unloaded once nothing refers to it.
  const get = typeSupports.get(type) ?? koffi.load(`lib${parts[0]}__rosidl_typesupport_c.so`).func(`void *${symbol}()`);
  typeSupports.set(type, get);
  return get();
}
