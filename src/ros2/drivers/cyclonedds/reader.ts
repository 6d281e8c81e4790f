import koffi from 'koffi';
import { type Drops, TURN_MS } from '../limits.js';
import { toMilliseconds } from '../time.js';
import { dds, SAMPLE_INFO, serdata } from './library.js';
import { unwatch, type WatchedReader, watch } from './wake.js';

const MAX_BATCH = 128;
const ANY_STATE = 0;
const VALID_DATA = koffi.offsetof(SAMPLE_INFO, 'valid_data');
const SOURCE_TIMESTAMP = koffi.offsetof(SAMPLE_INFO, 'source_timestamp');
const PUBLICATION_HANDLE = koffi.offsetof(SAMPLE_INFO, 'publication_handle');

/** One sample, as it was received. */
export interface Serialized {
  /** Cyclone's own memory, which is freed when `convert` returns. */
  cdr(): Buffer;
  sentAt: number;
  /** The writer's instance handle, which is the same for every reader in this process. */
  writer: bigint;
}

export interface SampleConsumer<Item> {
  /** Reported at the end of each turn. */
  drops: Drops;
  /** Copies what is wanted of a sample, or returns nothing. */
  convert(sample: Serialized): Item | undefined;
  receive?(items: Item[]): void;
}

/** Takes from one DDS reader in batches. Samples stay serialized, so Cyclone neither copies nor expands them. */
export class BatchReader<Item> implements WatchedReader {
  pending = 0;
  readonly #batchSize: number;
  /** The address of each sample in the batch, and its `dds_sample_info_t`. */
  readonly #samples: BigUint64Array;
  readonly #infos: Buffer;
  /** A `struct iovec`: an address and a length. */
  readonly #iovec = new BigUint64Array(2);
  /** How many samples the batch has, and how many of those are converted and released. */
  #taken = 0;
  #done = 0;
  #open = true;

  constructor(
    readonly handle: number,
    readonly depth: number,
    readonly consumer: SampleConsumer<Item>,
  ) {
    this.#batchSize = Math.min(depth, MAX_BATCH);
    this.#samples = new BigUint64Array(this.#batchSize);
    this.#infos = Buffer.alloc(this.#batchSize * SAMPLE_INFO.size);
    watch(handle, this);
  }

  turn(): boolean {
    if (!this.#open) return false;
    const resumed = this.#done < this.#taken;
    if (!resumed) this.#takeBatch();
    if (this.#taken === 0) return false;
    const items: Item[] = [];
    const deadline = this.#taken > 1 ? performance.now() + TURN_MS : 0;
    do {
      const item = this.#convertNext();
      if (item !== undefined) items.push(item);
    } while (this.#done < this.#taken && performance.now() < deadline);
    this.consumer.drops.report();
    if (items.length > 0 && this.#open) this.consumer.receive?.(items);
    return resumed || this.#done < this.#taken || this.#taken === this.#batchSize;
  }

  stop(): void {
    this.#open = false;
    unwatch(this.handle);
    for (const sample of this.#samples.subarray(this.#done, this.#taken)) serdata.unref(sample);
    this.#done = this.#taken;
  }

  #takeBatch(): void {
    // What arrived beyond the history's depth has been overwritten.
    const lost = Math.max(0, this.pending - this.depth);
    if (lost > 0) this.consumer.drops.add('lost', lost);
    this.#taken = Math.max(0, dds.takecdr(this.handle, this.#samples, this.#batchSize, this.#infos, ANY_STATE));
    this.#done = 0;
    // A sample can be taken before the listener's report of it is read, which leaves this below zero for a moment.
    const left = this.pending - lost - this.#taken;
    const mayHaveMore = this.#taken === this.#batchSize;
    this.pending = Math.max(-MAX_BATCH, mayHaveMore ? left : Math.min(left, 0));
  }

  #convertNext(): Item | undefined {
    const sample = this.#samples[this.#done];
    const info = this.#done * SAMPLE_INFO.size;
    this.#done++;
    let reference: bigint | undefined;
    const cdr = (): Buffer => {
      const size = serdata.size(sample);
      reference ??= serdata.to_ser_ref(sample, 0, size, this.#iovec);
      return Buffer.from(koffi.view(this.#iovec[0], size));
    };
    try {
      if (!this.#infos[info + VALID_DATA]) return undefined;
      const sentAt = toMilliseconds(this.#infos.readBigInt64LE(info + SOURCE_TIMESTAMP));
      const writer = this.#infos.readBigUInt64LE(info + PUBLICATION_HANDLE);
      return this.consumer.convert({ cdr, sentAt, writer });
    } finally {
      if (reference) serdata.to_ser_unref(reference, this.#iovec);
      serdata.unref(sample);
    }
  }
}
