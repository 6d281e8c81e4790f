// Moves past a value by its lengths alone. Nothing is copied or built. The library's reader trusts a length: it
// allocates that much, or reads on past the message into whatever shares its buffer. So this always runs first.
import type { CdrReader } from '@foxglove/cdr';
import type { Shape, Struct } from '../../../core/policy/shape.js';
import { MALFORMED, OVERSIZED } from '../limits.js';
import { isNumeric, type List } from './format.js';
import { numberReader } from './read.js';

/** What the items of lists may still cost. A list is charged before any of its items is looked at. */
export interface Budget {
  left: number;
}

export type Skip = (reader: CdrReader, budget: Budget) => void;

/** What each item of the list is charged. */
export type ItemCost = (list: List) => number;

export function skipperOf(shape: Shape, itemCost: ItemCost): Skip {
  if (shape.type === 'struct') return structSkipper(shape, itemCost);
  if (shape.type === 'list') return listSkipper(shape, itemCost);
  if (shape.type === 'string') return (reader) => skipBytes(reader, reader.sequenceLength());
  return numberReader(isNumeric(shape.type) ? shape.type : 'uint8');
}

/** Whether every value of the shape has the same fields and lengths. */
export function isFixed(shape: Shape): boolean {
  if (shape.type === 'struct') return shape.fields.every((field) => isFixed(field.shape));
  if (shape.type === 'list') return shape.length !== undefined && isFixed(shape.of);
  return shape.type !== 'string';
}

function structSkipper({ fields }: Struct, itemCost: ItemCost): Skip {
  // ROS 2 gives a message without fields one byte.
  if (fields.length === 0) return (reader) => skipBytes(reader, 1);
  const members = fields.map((field) => skipperOf(field.shape, itemCost));
  return (reader, budget) => {
    for (const skip of members) skip(reader, budget);
  };
}

function listSkipper(list: List, itemCost: ItemCost): Skip {
  const skip = skipperOf(list.of, itemCost);
  const cost = itemCost(list);
  const fixed = isFixed(list.of);
  return (reader, budget) => {
    const count = list.length ?? readCount(reader, list.max);
    budget.left -= count * cost;
    if (budget.left < 0) throw OVERSIZED;
    if (!fixed || count <= 2) {
      for (let index = 0; index < count; index++) skip(reader, budget);
      return;
    }
    // Only the first item's padding depends on what came before the list. The rest all take what the second does.
    skip(reader, budget);
    const second = reader.decodedBytes;
    skip(reader, budget);
    skipBytes(reader, (reader.decodedBytes - second) * (count - 2));
  };
}

/** Every item takes at least a byte. */
function readCount(reader: CdrReader, max = Infinity): number {
  const count = reader.sequenceLength();
  if (count > max || count > bytesLeft(reader)) throw MALFORMED;
  return count;
}

function skipBytes(reader: CdrReader, count: number): void {
  if (count > bytesLeft(reader)) throw MALFORMED;
  reader.seek(count);
}

function bytesLeft(reader: CdrReader): number {
  return reader.byteLength - reader.decodedBytes;
}
