import type { Shape, Struct } from '../../../core/policy/shape.js';
import type { Message } from '../driver.js';
import { arena, begin, reserve, spend } from './arena.js';
import { layoutOf, type StructLayout, structLayout } from './layout.js';
import { Memory } from './memory.js';

// The instructions of Cyclone's serializer, from dds/ddsc/dds_opcodes.h.
const [RETURN, FIELD] = [0, 1 << 24];
const [BYTE, EIGHT_BYTES, STRING, SEQUENCE, ARRAY, STRUCT, BOOLEAN] = [1, 4, 5, 7, 8, 10, 14];
const RESTRICT_REPRESENTATION = 1 << 7;
const XCDR1 = 1;
const WIRE_HEADER_BYTES = 4;

/** One message type, as Cyclone needs it described and as the samples that it sends lie in memory. */
export class Codec {
  readonly #layout: StructLayout;

  constructor(readonly shape: Struct) {
    this.#layout = structLayout(shape);
  }

  /** The address of a sample, which is good until the next message is encoded. */
  encode(message: Message): number {
    begin();
    spend(WIRE_HEADER_BYTES + this.#layout.wire);
    const at = reserve(this.#layout.size);
    // Cyclone may send the padding too, which must not hold parts of other messages.
    Uint8Array.prototype.fill.call(arena.bytes, 0, at, at + this.#layout.size);
    this.#layout.write(at, message as never);
    return arena.address + at;
  }

  /** A `dds_topic_descriptor_t`, followed by the instructions and the type name that it points to. */
  descriptor(): Memory {
    const program = Uint32Array.from([...instructions(this.shape, 0), RETURN]);
    const name = `${this.shape.name.replace(/\/(\w+)\/(\w+)$/, '::$1::dds_::$2_')}\0`;
    const [programAt, nameAt] = [96, 96 + program.byteLength];
    const memory = new Memory(nameAt + name.length);
    memory.view.setUint32(0, this.#layout.size, true);
    memory.view.setUint32(4, this.#layout.align, true);
    memory.view.setUint32(8, RESTRICT_REPRESENTATION, true);
    memory.setPointer(16, memory.address + nameAt);
    memory.view.setUint32(32, program.length, true);
    memory.setPointer(40, memory.address + programAt);
    memory.view.setUint32(88, XCDR1, true);
    memory.bytes.set(new Uint8Array(program.buffer), programAt);
    memory.bytes.write(name, nameAt);
    return memory;
  }
}

/** Nested structs are flattened, which changes nothing on the wire. */
function instructions(shape: Shape, at: number): number[] {
  if (shape.type === 'struct') {
    if (shape.fields.length === 0) return [FIELD | (BYTE << 16), at];
    return structLayout(shape).members.flatMap((member) => instructions(member.shape, at + member.offset));
  }
  if (shape.type !== 'list') return [FIELD | (typeCode(shape) << 16), at];
  const field = FIELD | ((shape.length === undefined ? SEQUENCE : ARRAY) << 16);
  const length = shape.length === undefined ? [] : [shape.length];
  const item = typeCode(shape.of);
  // Cyclone 0.10.2 checks only half the length of a list of 8-byte numbers that claims to be XCDR2, and then reads
  // past the sample. Described as structs of one number, each item is checked.
  if (item !== STRUCT && item !== EIGHT_BYTES) return [field | (item << 8), at, ...length];
  const body = [...instructions(shape.of, 0), RETURN];
  if (body.length > 0xfff0) throw new RangeError('a list item has more fields than Cyclone DDS can describe');
  const { size } = layoutOf(shape.of);
  const header = 4 + length.length;
  const jumps = (((header + body.length) << 16) | header) >>> 0;
  return [field | (STRUCT << 8), at, ...(length.length ? [...length, jumps, size] : [size, jumps]), ...body];
}

function typeCode(shape: Shape): number {
  if (shape.type === 'struct') return STRUCT;
  if (shape.type === 'string') return STRING;
  return shape.type === 'bool' ? BOOLEAN : BYTE + Math.log2(layoutOf(shape).size);
}
