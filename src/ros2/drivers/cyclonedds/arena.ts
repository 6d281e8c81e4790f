import { MAX_MESSAGE_BYTES, OVERSIZED } from '../limits.js';
import { Memory } from './memory.js';

/** Where one message at a time is laid out as C has it. Pages that are never touched cost nothing. */
export const arena = new Memory(2 * MAX_MESSAGE_BYTES);

/** How much of the arena the message takes so far, and how many more bytes on the wire it may come to. */
export const usage = { top: 0, allowance: 0 };

export function begin(): void {
  usage.top = 0;
  usage.allowance = MAX_MESSAGE_BYTES;
}

export function spend(wireBytes: number): void {
  usage.allowance -= wireBytes;
  if (usage.allowance < 0) throw OVERSIZED;
}

/** The offset of that many free bytes, aligned for any type. */
export function reserve(size: number): number {
  const at = usage.top;
  if (size > arena.bytes.length - at) throw OVERSIZED;
  usage.top += (size + 7) & ~7;
  return at;
}
