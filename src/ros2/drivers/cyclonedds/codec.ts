import type { Struct } from '../../../core/policy/shape.js';
import { checkerOf } from '../cdr/check.js';
import type { Message } from '../driver.js';
import { descriptorOf } from './descriptor.js';
import { sampleMakerOf } from './sample.js';

/** One message type, as Cyclone needs it described and as it takes samples to send. */
export class Codec {
  readonly descriptor: object;
  readonly #check: (message: Message) => void;
  readonly #makeSample: (message: Message) => Buffer;

  constructor(readonly shape: Struct) {
    this.#check = checkerOf(shape);
    this.#makeSample = sampleMakerOf(shape);
    this.descriptor = descriptorOf(shape);
  }

  /** Throws on a message that does not fit the type. The sample is good until the next message is encoded. */
  encode(message: Message): Buffer {
    this.#check(message);
    return this.#makeSample(message);
  }
}
