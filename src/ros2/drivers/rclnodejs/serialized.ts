import koffi from 'koffi';
import type { Struct as Shape } from '../../../core/policy/shape.js';
import { decoderOf } from '../cdr/decode.js';
import type { Sample, SubscribeOptions } from '../driver.js';
import { Drops, TURN_MS } from '../limits.js';
import { millisecondsOf } from '../time.js';
import { native, returnedBy, type Struct, succeed } from './native.js';

/** Offsets in an `rmw_message_info_t`, whose size is less than this in every distribution. */
const INFO = { sentAt: 0, writer: 40, size: 128 };
/** Offsets in an `rmw_serialized_message_t`. */
const MESSAGE = { buffer: 0, length: 8, capacity: 16, allocator: 24, size: 64 };
const GUID_BYTES = 16;

/** What one caller of `subscribe` wants of each message. */
export interface Consumer {
  drops: Drops;
  convert(): Sample;
  receive(samples: Sample[]): void;
}

const info = Buffer.alloc(INFO.size);
const outgoing = Buffer.alloc(MESSAGE.size);
let incoming: Buffer | undefined;

/** The one buffer that rcl copies each message into, and resizes as it needs. */
function incomingMessage(): Buffer {
  incoming ??= Buffer.concat(
    [Buffer.alloc(MESSAGE.allocator), returnedBy('rcutils_get_default_allocator')],
    MESSAGE.size,
  );
  return incoming;
}

export function publish(publisher: Struct, cdr: Buffer): void {
  outgoing.writeBigUInt64LE(koffi.address(cdr), MESSAGE.buffer);
  outgoing.writeUInt32LE(cdr.length, MESSAGE.length);
  outgoing.writeUInt32LE(cdr.length, MESSAGE.capacity);
  succeed(native().rcl_publish_serialized_message(publisher, outgoing, null));
}

export function consumerOf(shape: Shape, options: SubscribeOptions, receive: Consumer['receive']): Consumer {
  const decode = decoderOf(shape, options);
  const taken = incomingMessage();

  function convert(): Sample {
    const cdr = koffi.view(taken.readBigUInt64LE(MESSAGE.buffer), taken.readUInt32LE(MESSAGE.length));
    return {
      ...decode(Buffer.from(cdr)),
      sentAt: millisecondsOf(info.readBigInt64LE(INFO.sentAt)),
      writer: info.toString('hex', INFO.writer, INFO.writer + GUID_BYTES),
    };
  }

  return { drops: new Drops(options), convert, receive };
}

/** Takes one turn's messages from a subscription. They are taken serialized, so rcl expands none of them. */
export function drain(subscription: Struct, endpoint: { open: boolean }, consumers: Set<Consumer>): void {
  const batches = [...consumers].map((consumer) => ({ consumer, samples: [] as Sample[] }));
  const deadline = performance.now() + TURN_MS;
  while (endpoint.open && native().rcl_take_serialized_message(subscription, incomingMessage(), info, null) === 0) {
    for (const { consumer, samples } of batches) {
      const sample = consumer.drops.attempt(consumer.convert);
      if (sample) samples.push(sample);
    }
    if (performance.now() > deadline) break;
  }
  for (const { consumer, samples } of batches) {
    consumer.drops.report();
    if (samples.length > 0 && endpoint.open && consumers.has(consumer)) consumer.receive(samples);
  }
}
