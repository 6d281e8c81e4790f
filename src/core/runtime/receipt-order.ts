import type { AuthenticReceipt } from './verify-receipt.js';

/** The most receipts that are kept behind a gap. The adapter sends any others again. */
const MOST_EARLY = 5000;

/** Puts one adapter's receipts in order and drops repeats, since a link may lose, repeat and reorder them. */
export class ReceiptOrder {
  /** The serial number of the last receipt that was taken. */
  received = 0;
  /** The last that is on this disk, and that the adapter may therefore forget. */
  acknowledged = 0;
  /** Receipts that came after a gap, by the serial number that they follow. */
  readonly #early = new Map<number, AuthenticReceipt>();

  /** Nothing up to `serial` is still to come. */
  skipTo(serial: number): void {
    this.received = Math.max(this.received, serial);
  }

  /** Gives the receipts whose turn has come with this one, oldest first. */
  add(arrived: AuthenticReceipt): AuthenticReceipt[] {
    const { serial, previous } = arrived.receipt;
    if (serial <= this.received) return [];
    if (previous > this.received) {
      if (this.#early.size < MOST_EARLY) this.#early.set(previous, arrived);
      return [];
    }
    const due = this.#takeEarlyBefore(serial);
    let next: AuthenticReceipt | undefined = arrived;
    while (next) {
      due.push(next);
      this.#early.delete(next.receipt.previous);
      this.received = Math.max(next.receipt.serial, this.received + 1);
      next = this.#early.get(this.received);
    }
    return due;
  }

  /** An adapter that has lost its ledger skips ahead, and can never fill the gap that these wait behind. */
  #takeEarlyBefore(serial: number): AuthenticReceipt[] {
    const stranded = [...this.#early.values()].filter(({ receipt }) => receipt.serial < serial);
    for (const { receipt } of stranded) this.#early.delete(receipt.previous);
    const unseen = stranded.filter(({ receipt }) => receipt.serial > this.received);
    return unseen.sort((one, other) => one.receipt.serial - other.receipt.serial);
  }
}
