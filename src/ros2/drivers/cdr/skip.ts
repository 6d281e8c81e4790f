// Moves past a value by its lengths alone. Nothing is copied or built.
import type { Shape, Struct } from '../../../core/policy/shape.js';
import { OVERSIZED } from '../limits.js';
import { isNumeric, type List, NUMBERS } from './format.js';
import type { Input } from './input.js';

/** What the items of lists may still come to. A list is charged before any of its items is looked at. */
export interface Budget {
  left: number;
}

export type Skip = (input: Input, budget: Budget) => void;

/** What one item of a list is charged. */
export type Price = (item: Shape) => number;

export function skipperOf(shape: Shape, price: Price): Skip {
  if (shape.type === 'map') throw new TypeError('a ROS 2 message has no maps');
  if (shape.type === 'struct') return skipStruct(shape, price);
  if (shape.type === 'list') return skipList(shape, price);
  if (shape.type === 'string') return (input) => input.advance(1, input.length());
  const size = isNumeric(shape.type) ? NUMBERS[shape.type][0].BYTES_PER_ELEMENT : 1;
  return (input) => input.advance(size, size);
}

/** Whether every value of the shape has the same fields and lengths. */
export function isFixed(shape: Shape): boolean {
  if (shape.type === 'struct') return shape.fields.every((field) => isFixed(field.shape));
  if (shape.type === 'list') return shape.length !== undefined && isFixed(shape.of);
  return shape.type !== 'string';
}

function skipStruct({ fields }: Struct, price: Price): Skip {
  // ROS 2 gives a message without fields one byte.
  if (fields.length === 0) return (input) => input.advance(1, 1);
  const members = fields.map((field) => skipperOf(field.shape, price));
  return (input, budget) => {
    for (const skip of members) skip(input, budget);
  };
}

function skipList({ of, length, max }: List, price: Price): Skip {
  const skip = skipperOf(of, price);
  const cost = price(of);
  const fixed = isFixed(of);
  return (input, budget) => {
    const count = length ?? input.length(max);
    budget.left -= count * cost;
    if (budget.left < 0) throw OVERSIZED;
    if (!fixed || count <= 2) {
      for (let index = 0; index < count; index++) skip(input, budget);
      return;
    }
    // Only the first item's padding depends on what came before the list. The rest all take what the second does.
    skip(input, budget);
    const second = input.offset;
    const before = budget.left;
    skip(input, budget);
    budget.left -= (before - budget.left) * (count - 2);
    if (budget.left < 0) throw OVERSIZED;
    input.advance(1, (input.offset - second) * (count - 2));
  };
}
