import { MALFORMED } from '../limits.js';
import { aligned, HEADER_BYTES } from './format.js';

/** A position in one serialized message. Reading past its end throws `MALFORMED`. */
export class Input {
  readonly view: DataView;
  readonly littleEndian: boolean;
  offset = HEADER_BYTES;

  constructor(readonly bytes: Buffer) {
    // The first two bytes are 0 0 for big-endian CDR, and 0 1 for little-endian. ROS 2 uses no other encoding.
    if (bytes.length < HEADER_BYTES || bytes.readUInt16BE(0) > 1) throw MALFORMED;
    this.littleEndian = bytes[1] === 1;
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  /** Moves past padding and `size` bytes, and returns where those start. */
  advance(alignment: number, size: number): number {
    const start = aligned(this.offset, alignment);
    if (start + size > this.bytes.length) throw MALFORMED;
    this.offset = start + size;
    return start;
  }

  /** The length that comes before a string or a list. Every item takes at least a byte. */
  length(max = Infinity): number {
    const length = this.view.getUint32(this.advance(4, 4), this.littleEndian);
    if (length > max || length > this.bytes.length - this.offset) throw MALFORMED;
    return length;
  }
}
