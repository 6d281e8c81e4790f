// rcl's C API, for what rclnodejs's binding leaves out: serialized messages with their sender, request times and leases.
import koffi from 'koffi';
import { type Handle, rcl } from './addon.js';

/** An rcl struct, as its bytes or as its address. */
export type Struct = ArrayBufferView | bigint;

const SIGNATURES = [
  'int rcl_event_fini(void *)',
  'int rcl_node_fini(void *)',
  'int rcl_node_init(void *, str, str, void *, void *)',
  'int rcl_publish_serialized_message(void *, void *, void *)',
  'int rcl_publisher_fini(void *, void *)',
  'int rcl_publisher_get_subscription_count(void *, void *)',
  'int rcl_publisher_init(void *, void *, void *, str, void *)',
  'int rcl_publisher_wait_for_all_acked(void *, int64)',
  'int rcl_send_response(void *, void *, void *)',
  'str rcl_service_get_service_name(void *)',
  'int rcl_subscription_event_init(void *, void *, int)',
  'int rcl_subscription_fini(void *, void *)',
  'int rcl_subscription_get_publisher_count(void *, void *)',
  'int rcl_subscription_init(void *, void *, void *, str, void *)',
  'int rcl_take_event(void *, void *)',
  'int rcl_take_request_with_info(void *, void *, void *)',
  'int rcl_take_serialized_message(void *, void *, void *, void *)',
  'bool rcutils_error_is_set()',
  'void rcutils_reset_error()',
] as const;

type NameOf<Signature> = Signature extends `${string} ${infer Name}(${string}` ? Name : never;
type Calls = Record<NameOf<(typeof SIGNATURES)[number]>, (...values: unknown[]) => number>;

/** Room for any of the structs that rcl returns by value, whose sizes differ between distributions. */
const RETURNED = koffi.struct({ bytes: koffi.array('uint8', 1024, 'Typed') });

let calls: Calls | undefined;

export function native(): Calls {
  if (calls) return calls;
  const library = koffi.load('librcl.so');
  const functions = SIGNATURES.map((signature) => library.func(signature));
  calls = Object.fromEntries(functions.map((each) => [each.info.name, each])) as unknown as Calls;
  return calls;
}

/** The bytes of the struct that a function without parameters returns. */
export function returnedBy(name: string): Buffer {
  return Buffer.from(koffi.load('librcl.so').func(name, RETURNED, [])().bytes);
}

/** Throws rcl's explanation, unless the call went well. */
export function succeed(result: number): void {
  if (result === 0) return;
  const explanation = returnedBy('rcutils_get_error_string');
  native().rcutils_reset_error();
  throw new Error(explanation.toString('utf8', 0, explanation.indexOf(0)));
}

const count = new BigUint64Array(1);

/** What one of rcl's counting functions gives, or 0 if it fails. */
export function countOf(name: keyof Calls & `${string}_count`, entity: Struct): number {
  return native()[name](entity, count) === 0 ? Number(count[0]) : 0;
}

/**
 * The first eight bytes of the rcl struct behind a handle. The binding gives no addresses, but it reads a time point
 * from there without asking what kind of handle it was given.
 */
export function firstMember(handle: Handle): bigint {
  return BigInt.asUintN(64, rcl().getNanoseconds(handle));
}

/** A copy of a publisher, subscription or service, each of which is one pointer. It is good until the release. */
export function structOf(handle: Handle): Struct {
  return BigUint64Array.of(firstMember(handle));
}
