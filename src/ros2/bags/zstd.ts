import zstd from 'zstd-napi/binding.js';
import { requireWithinLimit } from './stored.js';

const PIECE_BYTES = 1 << 17;

const context = new zstd.DCtx();

/** Decompresses an MCAP chunk, which states its size. */
export function unzstdChunk(bytes: Uint8Array, size: number): Uint8Array {
  const output = Buffer.allocUnsafe(size);
  return output.subarray(0, context.decompress(output, bytes));
}

/** Decompresses one message. rosbag2 states the size in the frame. */
export function unzstdMessage(bytes: Uint8Array): Uint8Array {
  const size = zstd.getFrameContentSize(bytes);
  if (size === null) throw new Error('its zstd frame does not state a size');
  requireWithinLimit(size, 'it');
  return unzstdChunk(bytes, size);
}

/**
 * Decompresses a file piece by piece. A frame without an end is no error, because rosbag2 leaves the end out when the
 * file's size is a multiple of 128 KiB. The readers of MCAP and sqlite3 each find for themselves that a file was cut.
 */
export function* unzstdFile(pieces: Iterable<Uint8Array>): Generator<Uint8Array> {
  const stream = new zstd.DCtx();
  for (let input of pieces) {
    let outputFilled = false;
    while (input.length > 0 || outputFilled) {
      const output = Buffer.allocUnsafe(PIECE_BYTES);
      const [, produced, consumed] = stream.decompressStream(output, input);
      input = input.subarray(consumed);
      outputFilled = produced === output.length;
      if (produced > 0) yield output.subarray(0, produced);
    }
  }
}
