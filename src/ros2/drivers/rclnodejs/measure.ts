// rcl gives a request only in its C layout, and rmw_cyclonedds takes about a microsecond for each struct to serialize
// that again. So a request that is bound to be refused is refused first, from the lengths in C's memory.
import type { Shape, Struct } from '../../../core/policy/shape.js';
import { jsonAllowance, jsonBytesPerItem } from '../cdr/decode.js';
import { isNumeric, type List, TYPED_ARRAYS } from '../cdr/format.js';
import { MAX_MESSAGE_BYTES, OVERSIZED } from '../limits.js';
import { CMessageType, memoryAt } from './rcl.js';

/** What the lists and strings of a message may still come to, on the wire and as JSON. */
interface Budget {
  wire: number;
  json: number;
}

/** How the values of one shape lie in C's memory. `charge` is left out where they hold no lengths. */
interface Layout {
  size: number;
  align: number;
  charge?(memory: Buffer, at: number, left: Budget): void;
}

/** A string or a sequence: a pointer, a length and a capacity. */
const SEQUENCE = { size: 24, align: 8 };
const LENGTH_AT = 8;

/** Returns the function that throws `OVERSIZED` for the message at an address, if its lengths are over the limits. */
export function measurerOf(shape: Struct, maxBytes: number | undefined): (address: bigint) => void {
  const { size, charge } = structLayout(shape);
  // A distribution that lays the type out otherwise has it measured only after it is serialized.
  if (!charge || size !== new CMessageType(shape.name).size()) return () => {};
  return (address) => {
    const left = { wire: maxBytes ?? MAX_MESSAGE_BYTES, json: jsonAllowance(maxBytes) };
    charge(memoryAt(address, size), 0, left);
  };
}

function spend(left: Budget, wire: number, json: number): void {
  left.wire -= wire;
  left.json -= json;
  if (left.wire < 0 || left.json < 0) throw OVERSIZED;
}

function layoutOf(shape: Shape): Layout {
  if (shape.type === 'struct') return structLayout(shape);
  if (shape.type === 'list') return listLayout(shape);
  if (shape.type === 'string') {
    return { ...SEQUENCE, charge: (memory, at, left) => spend(left, memory.readUInt32LE(at + LENGTH_AT), 0) };
  }
  const size = isNumeric(shape.type) ? TYPED_ARRAYS[shape.type].BYTES_PER_ELEMENT : 1;
  return { size, align: size };
}

function structLayout({ fields }: Struct): Layout {
  const charges: NonNullable<Layout['charge']>[] = [];
  let end = 0;
  let align = 1;
  for (const field of fields) {
    const { charge, ...member } = layoutOf(field.shape);
    const offset = Math.ceil(end / member.align) * member.align;
    if (charge) charges.push((memory, at, left) => charge(memory, at + offset, left));
    end = offset + member.size;
    align = Math.max(align, member.align);
  }
  // ROS 2 gives a message without fields one byte.
  const size = Math.max(1, Math.ceil(end / align) * align);
  if (charges.length === 0) return { size, align };
  return {
    size,
    align,
    charge(memory, at, left) {
      for (const charge of charges) charge(memory, at, left);
    },
  };
}

function listLayout({ of, length }: List): Layout {
  const item = layoutOf(of);
  const wire = isNumeric(of.type) ? item.size : 1;
  const json = jsonBytesPerItem({ type: 'list', of, length });
  function chargeItems(memory: Buffer, at: number, left: Budget, count: number): void {
    for (let index = 0; index < count; index++) item.charge?.(memory, at + index * item.size, left);
  }
  if (length !== undefined) {
    const array = { size: item.size * length, align: item.align };
    return item.charge ? { ...array, charge: (memory, at, left) => chargeItems(memory, at, left, length) } : array;
  }
  return {
    ...SEQUENCE,
    charge(memory, at, left) {
      const count = memory.readUInt32LE(at + LENGTH_AT);
      spend(left, count * wire, count * json);
      if (count === 0 || !item.charge) return;
      chargeItems(memoryAt(memory.readBigUInt64LE(at), count * item.size), 0, left, count);
    },
  };
}
