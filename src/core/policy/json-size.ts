import { toLossless } from '../protocol/lossless.js';
import { FaultError } from './readings.js';

/** No number takes more as JSON. */
const MAX_NUMBER_BYTES = 25;

/** Counts the bytes that a value will take as JSON while it is being built, and denies it once they pass a limit. */
export class JsonSize {
  #bytes = 0;
  /** Writing a number out is slow, so these wait until their worst case would pass the limit. Few values get there. */
  #unmeasured: number[] = [];

  constructor(private readonly maxBytes: number) {}

  /** Denies if that many more bytes cannot fit. It counts nothing. */
  expect(bytes: number): void {
    if (this.#bytes + bytes + this.#unmeasured.length * MAX_NUMBER_BYTES <= this.maxBytes) return;
    for (const number of this.#unmeasured) this.#bytes += `${number}`.length;
    this.#unmeasured = [];
    if (this.#bytes + bytes <= this.maxBytes) return;
    throw new FaultError(
      'proposal: oversized',
      `with every field filled in, it is over ${this.maxBytes} bytes as JSON`,
    );
  }

  add(bytes: number): void {
    this.expect(bytes);
    this.#bytes += bytes;
  }

  addText(text: string): string {
    this.expect(text.length);
    this.add(Buffer.byteLength(JSON.stringify(text)));
    return text;
  }

  addNumber(number: number): number {
    if (number === 0) this.add(1);
    // Such a value is denied, and logged in this form.
    else if (!Number.isFinite(number)) this.add(JSON.stringify(toLossless(number)).length);
    else {
      this.#unmeasured.push(number);
      this.expect(0);
    }
    return number;
  }
}
