import { toLossless } from '../protocol/lossless.js';
import { FaultError } from './fault-error.js';
import type { Shape, Struct } from './shape.js';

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
    if (this.maxBytes === Infinity) return number;
    if (number === 0) {
      this.add(1);
    } else if (!Number.isFinite(number)) {
      // Such a value is denied, and logged in this form.
      this.add(JSON.stringify(toLossless(number)).length);
    } else {
      this.#unmeasured.push(number);
      this.expect(0);
    }
    return number;
  }
}

/** The brackets and commas around that many items. */
export const punctuationBytes = (items: number): number => 2 + Math.max(items - 1, 0);

/** A struct's JSON without its values. */
export function frameBytes({ fields }: Struct): number {
  return fields.reduce((sum, { name }) => sum + Buffer.byteLength(`"${name}":`), punctuationBytes(fields.length));
}

/** No value of this shape takes less as JSON. */
export function leastJsonBytes(shape: Shape): number {
  switch (shape.type) {
    case 'struct':
      return shape.fields.reduce((sum, field) => sum + leastJsonBytes(field.shape), frameBytes(shape));
    case 'list': {
      const length = shape.length ?? 0;
      return punctuationBytes(length) + length * leastJsonBytes(shape.of);
    }
    case 'bool':
      return 'true'.length;
    default:
      return 1;
  }
}
