import { InterlockError } from '../../core/errors.js';
import type { StoredMessage } from './stored.js';

const WINDOW_BYTES = 1 << 24;
/** Roughly what a message takes in memory besides its data. */
const OVERHEAD_BYTES = 512;

const sizeOf = ({ data }: StoredMessage): number => data.length + OVERHEAD_BYTES;
const byTime = (one: StoredMessage, other: StoredMessage): number => Number(one.receivedNs - other.receivedNs);

/**
 * Puts messages in the order received. A recorder with several threads writes them slightly out of order, even across
 * a split, so the newest are held back and sorted. A message that comes later than that is an error: the decisions
 * that should have seen it are already made.
 */
export class TimeOrder {
  #held: StoredMessage[] = [];
  #heldBytes = 0;
  #last?: StoredMessage;

  constructor(private readonly take: (message: StoredMessage) => void) {}

  add(message: StoredMessage): void {
    if (this.#last && message.receivedNs < this.#last.receivedNs) {
      const { file, name } = message.topic;
      const seconds = byTime(this.#last, message) / 1e9;
      throw new InterlockError(
        'unreadable',
        `${file}: a message on ${name} lies ${seconds} s before messages that were written well ahead of it. ` +
          'Replay each recording alone, or merge them with `ros2 bag convert`',
      );
    }
    this.#held.push(message);
    this.#heldBytes += sizeOf(message);
    if (this.#heldBytes > 2 * WINDOW_BYTES) this.#release(WINDOW_BYTES);
  }

  end(): void {
    this.#release(0);
  }

  #release(keptBytes: number): void {
    let released = 0;
    for (const message of this.#held.sort(byTime)) {
      if (this.#heldBytes - sizeOf(message) < keptBytes) break;
      this.#heldBytes -= sizeOf(message);
      this.#last = message;
      this.take(message);
      released++;
    }
    this.#held = this.#held.slice(released);
  }
}
