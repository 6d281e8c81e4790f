// Compiles a shape, once, to closures that write its values to C's memory.
import type { Shape, Struct } from '../../../core/policy/shape.js';
import type { Message } from '../driver.js';
import { Unfit } from '../limits.js';
import { arena, reserve, spend } from './arena.js';
import { BOOL, type Layout, NUMBERS, type NumberLayout, stringLayout } from './scalars.js';

export interface StructLayout extends Layout {
  members: { name: string; shape: Shape; offset: number; layout: Layout }[];
}

const { view, bytes, address } = arena;
const BAD_LENGTH = new Unfit('malformed', 'a list has a length that its type does not allow');
/** Up to this many numbers, a loop is quicker than a block copy. */
const SHORT_LIST = 16;
const structs = new WeakMap<Struct, StructLayout>();

export function layoutOf(shape: Shape): Layout {
  switch (shape.type) {
    case 'struct':
      return structLayout(shape);
    case 'list':
      return shape.length === undefined ? sequenceLayout(shape.of, shape.max) : arrayLayout(shape.of, shape.length);
    case 'string':
      return stringLayout(shape.max);
    case 'bool':
      return BOOL;
    case 'map':
      throw new TypeError('ROS 2 has no map type');
    default:
      return NUMBERS[shape.type];
  }
}

export function structLayout(shape: Struct): StructLayout {
  if (!structs.has(shape)) structs.set(shape, compileStruct(shape));
  return structs.get(shape) as StructLayout;
}

function compileStruct({ name: type, fields }: Struct): StructLayout {
  // ROS 2 gives an empty message one byte.
  if (fields.length === 0) return { ...BOOL, members: [], write: (at) => view.setUint8(at, 0) };
  let size = 0;
  let align = 1;
  let wire = 0;
  const members = fields.map(({ name, shape }) => {
    const layout = layoutOf(shape);
    const offset = Math.ceil(size / layout.align) * layout.align;
    size = offset + layout.size;
    align = Math.max(align, layout.align);
    wire += layout.wire;
    return { name, shape, offset, layout };
  });
  return {
    size: Math.ceil(size / align) * align,
    align,
    wire,
    members,
    write(at, message: Message) {
      for (const { name, offset, layout } of members) {
        const value = message[name];
        if (value === undefined) throw new Unfit('malformed', `${type} lacks its field ${name}`);
        layout.write(at + offset, value as never);
      }
    },
  };
}

function arrayLayout(of: Shape, length: number): Layout {
  const item = layoutOf(of);
  return {
    size: item.size * length,
    align: item.align,
    wire: item.wire * length,
    write(at, items: ArrayLike<never>) {
      if (items.length !== length) throw BAD_LENGTH;
      writeItems(item, at, items);
    },
  };
}

/** A `dds_sequence_t`: capacity, length, pointer, and whether Cyclone owns the items. */
function sequenceLayout(of: Shape, max = Infinity): Layout {
  const item: Layout & Partial<NumberLayout> = layoutOf(of);
  return {
    size: 24,
    align: 8,
    wire: 4,
    write(at, items: ArrayLike<never>) {
      if (!(items.length <= max)) throw BAD_LENGTH;
      spend(items.length * item.wire);
      const start = reserve(items.length * item.size);
      view.setUint32(at, items.length, true);
      view.setUint32(at + 4, items.length, true);
      arena.setPointer(at + 8, address + start);
      writeItems(item, start, items);
    },
  };
}

function writeItems(item: Layout & Partial<NumberLayout>, at: number, items: ArrayLike<never>): void {
  if (item.List && items.length > SHORT_LIST && items instanceof item.List) {
    bytes.set(new Uint8Array(items.buffer, items.byteOffset, items.byteLength), at);
    return;
  }
  for (let index = 0; index < items.length; index++) item.write(at + index * item.size, items[index] as never);
}
