import koffi from 'koffi';
import { InterlockError } from '../../../core/errors.js';
import type { Struct } from '../../../core/policy/shape.js';
import { type Decode, decoderOf } from '../cdr/decode.js';
import { type Encode, encoderOf } from '../cdr/encode.js';
import type { Message } from '../driver.js';
import { MALFORMED, MAX_MESSAGE_BYTES } from '../limits.js';
import { rcl, type TypeName } from './addon.js';
import { native } from './native.js';

export const typeName = (type: string) => type.split('/') as TypeName;

const slots = new Map<string, Slot>();

/** The one slot of a type. Throws when no sourced workspace has built the type. */
export function slotOf(shape: Struct): Slot {
  if (!slots.has(shape.name)) slots.set(shape.name, new Slot(shape));
  return slots.get(shape.name) as Slot;
}

/**
 * One message in its C layout. rcl gives requests and responses in no other form. The layout
 * differs between distributions, so only ROS 2's own code touches it: what goes in and comes out is CDR.
 */
export class Slot {
  readonly encode: Encode;
  readonly #decode: Decode;
  readonly #address: bigint;
  readonly release: () => void;
  readonly #type: TypeName;
  readonly #struct: Buffer;
  readonly #free: () => void;
  readonly #forget: () => void;

  constructor(shape: Struct) {
    this.encode = encoderOf(shape);
    this.#decode = decoderOf(shape, { maxBytes: MAX_MESSAGE_BYTES });
    this.#type = typeName(shape.name);
    const [pkg] = this.#type;
    try {
      const library = koffi.load(`lib${pkg}__rosidl_generator_c.so`);
      const symbol = this.#type.join('__');
      const address = library.func(`void *${symbol}__create()`)();
      const [fini, init] = [library.func(`void ${symbol}__fini(void *)`), library.func(`bool ${symbol}__init(void *)`)];
      const destroy = library.func(`void ${symbol}__destroy(void *)`);
      this.release = () => destroy(address);
      this.#address = address;
      // rclnodejs reads only the address of this Buffer.
      this.#struct = Buffer.from(koffi.view(address, 1));
      this.#free = () => fini(address);
      this.#forget = () => init(address);
    } catch (cause) {
      const fix = `Build ${pkg} with colcon and source its install/setup.bash, or choose the cyclonedds driver.`;
      throw new InterlockError('usage', `no sourced ROS 2 workspace has built ${shape.name}. ${fix}`, { cause });
    }
  }

  /** Lets rcl fill the slot. Follow it with `cdr` or `message` before any other call to rcl. */
  take<T>(take: (struct: Buffer) => T): T {
    this.#free();
    this.#forget();
    native().rcutils_reset_error();
    return take(this.#struct);
  }

  /**
   * Throws on a message that did not parse: rmw_cyclonedds hands over the part that did, and only leaves an error.
   * `measure` may refuse the message before it is serialized.
   */
  cdr(measure?: (address: bigint) => void): Buffer {
    if (native().rcutils_error_is_set()) throw MALFORMED;
    measure?.(this.#address);
    try {
      return rcl().serialize(...this.#type, this.#struct);
    } catch {
      throw MALFORMED;
    }
  }

  /** Nothing, when what was taken is malformed. */
  message(): Message | undefined {
    try {
      return this.#decode(this.cdr()).message;
    } catch {
      return undefined;
    }
  }

  /** Lets rcl replace the message in the slot, which stays as it is if rcl has none. Read it with `kept`. */
  update<T>(take: (struct: Buffer) => T): T {
    return take(this.#struct);
  }

  kept(): Message | undefined {
    native().rcutils_reset_error();
    return this.message();
  }

  fill(message: Message): Buffer {
    this.#free();
    this.#forget();
    rcl().deserialize(...this.#type, this.encode(message), this.#struct);
    return this.#struct;
  }
}
