// rcl's C API, for what rclnodejs's binding leaves out: serialized messages with their sender, request times and leases.
import koffi from 'koffi';
import { type Handle, rcl } from './addon.js';

type Call = (...values: unknown[]) => number;

const SIGNATURES = {
  rcl_take_serialized_message: 'int(void*, void*, void*, void*)',
  rcl_subscription_get_publisher_count: 'int(void*, void*)',
  rcl_take_request_with_info: 'int(void*, void*, void*)',
  rcl_send_response: 'int(void*, void*, void*)',
  rcl_service_get_service_name: 'str(void*)',
  rcutils_error_is_set: 'bool()',
  rcutils_reset_error: 'void()',
};

let calls: Record<keyof typeof SIGNATURES, Call> | undefined;

export function native(): NonNullable<typeof calls> {
  if (calls) return calls;
  const library = koffi.load('librcl.so');
  const entries = Object.entries(SIGNATURES).map(([name, signature]) => {
    const [result, ...parameters] = signature.split(/[(), ]+/);
    return [name, library.func(name, result as string, parameters.filter(Boolean))];
  });
  calls = Object.fromEntries(entries) as NonNullable<typeof calls>;
  return calls;
}

/**
 * The first eight bytes of the rcl struct behind a handle. The binding gives no addresses, but it reads a time point
 * from there without asking what kind of handle it was given.
 */
export function firstMember(handle: Handle): bigint {
  return rcl().getNanoseconds(handle);
}

/** A copy of an `rcl_subscription_t` or `rcl_service_t`, each of which is one pointer. It is good until the release. */
export function structOf(handle: Handle): BigInt64Array {
  return BigInt64Array.of(firstMember(handle));
}

/** A source timestamp in milliseconds. */
export function millisecondsOf(nanoseconds: bigint): number {
  return Number(nanoseconds / 1000n) / 1000;
}
