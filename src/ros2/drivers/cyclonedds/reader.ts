import koffi from 'koffi';
import { type Drops, TURN_MS } from '../limits.js';
import { millisecondsOf } from '../time.js';
import { dds, serdata } from './library.js';
import { Memory } from './memory.js';
import { unwatch, type Waker, watch } from './wake.js';

/** Offsets in a `dds_sample_info_t`. */
export const INFO = { instanceState: 8, valid: 12, sentAt: 16, instance: 24, writer: 32, size: 64 };
const BATCH = 128;
const ANY_STATE = 0;

/** One sample, as it was received. */
export interface Serialized {
  /** Cyclone's own memory, which is freed when `convert` returns. */
  cdr(): Buffer;
  sentAt: number;
  /** The writer's instance handle, which is the same for every reader in this process. */
  writer: bigint;
}

export interface Consumer<Item> {
  /** Reported at the end of each turn. */
  drops: Drops;
  /** Copies what is wanted of a sample, or returns nothing. */
  convert(sample: Serialized): Item | undefined;
  receive?(items: Item[]): void;
}

/** A `struct iovec`: an address and a length. */
const span = new Memory(16);

/** Takes from one DDS reader in batches. Samples stay serialized, so Cyclone neither copies nor expands them. */
export class Reader<Item> implements Waker {
  announced = 0;
  readonly #batch: number;
  readonly #samples: Memory;
  readonly #infos: Memory;
  /** How many samples are taken from Cyclone, and how many of those are dealt with. */
  #taken = 0;
  #done = 0;
  #open = true;

  constructor(
    readonly handle: number,
    readonly depth: number,
    readonly consumer: Consumer<Item>,
  ) {
    this.#batch = Math.min(depth, BATCH);
    this.#samples = new Memory(this.#batch * 8);
    this.#infos = new Memory(this.#batch * INFO.size);
    watch(handle, this);
  }

  turn(): boolean {
    if (!this.#open) return false;
    const resumed = this.#done < this.#taken;
    if (!resumed) this.#take();
    if (this.#taken === 0) return false;
    const items: Item[] = [];
    const deadline = this.#taken > 1 ? performance.now() + TURN_MS : 0;
    do {
      const item = this.#convert(this.#done++);
      if (item !== undefined) items.push(item);
    } while (this.#done < this.#taken && performance.now() < deadline);
    this.consumer.drops.report();
    if (items.length > 0 && this.#open) this.consumer.receive?.(items);
    return resumed || this.#done < this.#taken || this.#taken === this.#batch;
  }

  stop(): void {
    this.#open = false;
    unwatch(this.handle);
    while (this.#done < this.#taken) serdata.unref(this.#samples.pointer(this.#done++ * 8));
  }

  #take(): void {
    // What was announced beyond the history's depth has been overwritten.
    const lost = Math.max(0, this.announced - this.depth);
    if (lost > 0) this.consumer.drops.add('lost', lost);
    const taken = dds.takecdr(this.handle, this.#samples.address, this.#batch, this.#infos.address, ANY_STATE);
    this.#taken = Math.max(0, taken);
    this.#done = 0;
    // A sample can be taken before its announcement is read, which leaves this below zero for a moment.
    const left = this.announced - lost - this.#taken;
    this.announced = Math.max(-BATCH, taken === this.#batch ? left : Math.min(left, 0));
  }

  #convert(index: number): Item | undefined {
    const sample = this.#samples.pointer(index * 8);
    const { view } = this.#infos;
    const at = index * INFO.size;
    try {
      if (!view.getUint8(at + INFO.valid)) return undefined;
      return this.consumer.convert({
        cdr: () => bytesOf(sample),
        sentAt: millisecondsOf(view.getBigInt64(at + INFO.sentAt, true)),
        writer: view.getBigUint64(at + INFO.writer, true),
      });
    } finally {
      serdata.unref(sample);
    }
  }
}

/** Cyclone keeps a sample in one piece, so its bytes stay where they are for as long as the sample is held. */
function bytesOf(sample: number): Buffer {
  const size = serdata.size(sample);
  const reference = serdata.to_ser_ref(sample, 0, size, span.address);
  const bytes = Buffer.from(koffi.view(BigInt(span.pointer(0)), size));
  serdata.to_ser_unref(reference, span.address);
  return bytes;
}
