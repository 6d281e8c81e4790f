import koffi from 'koffi';
import type { Struct } from '../../../core/policy/shape.js';
import { decoderOf } from '../cdr/decode.js';
import type { Sample, SubscribeOptions } from '../driver.js';
import { Drops, TURN_MS } from '../limits.js';
import { millisecondsOf, native } from './native.js';

/** Offsets in an `rmw_message_info_t`, whose size is less than this in every distribution. */
const INFO = { sentAt: 0, writer: 40, size: 128 };
/** Offsets in an `rmw_serialized_message_t`. */
const MESSAGE = { buffer: 0, length: 8, allocator: 24, size: 64 };
const GUID_BYTES = 16;

const info = Buffer.alloc(INFO.size);
let message: Buffer | undefined;

/** The one buffer that rcl copies each message into, and grows as it needs. */
function sharedMessage(): Buffer {
  if (message) return message;
  const words = koffi.struct({ words: koffi.array('uint64', 5) });
  const allocator = koffi.load('librcutils.so').func('rcutils_get_default_allocator', words, [])();
  message = Buffer.alloc(MESSAGE.size);
  koffi.encode(message, MESSAGE.allocator, words, allocator);
  return message;
}

/** Returns the function that takes one turn's messages from an `rcl_subscription_t`. rcl expands none of them. */
export function drainOf(shape: Struct, options: SubscribeOptions, receive: (samples: Sample[]) => void) {
  const decode = decoderOf(shape, options);
  const drops = new Drops(options);
  const taken = sharedMessage();

  function convert(): Sample {
    const cdr = koffi.view(taken.readBigUInt64LE(MESSAGE.buffer), taken.readUInt32LE(MESSAGE.length));
    return {
      ...decode(Buffer.from(cdr)),
      sentAt: millisecondsOf(info.readBigInt64LE(INFO.sentAt)),
      writer: info.toString('hex', INFO.writer, INFO.writer + GUID_BYTES),
    };
  }

  return (subscription: ArrayBufferView, endpoint: { open: boolean }): void => {
    const samples: Sample[] = [];
    const deadline = performance.now() + TURN_MS;
    while (endpoint.open && native().rcl_take_serialized_message(subscription, taken, info, null) === 0) {
      const sample = drops.attempt(convert);
      if (sample) samples.push(sample);
      if (performance.now() > deadline) break;
    }
    drops.report();
    if (samples.length > 0 && endpoint.open) receive(samples);
  };
}
