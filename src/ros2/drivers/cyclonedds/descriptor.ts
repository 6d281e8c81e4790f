// Describes a message type to Cyclone, as its IDL compiler would. The format is in dds/ddsc/dds_opcodes.h.
import koffi from 'koffi';
import type { Shape, Struct } from '../../../core/policy/shape.js';
import type { List } from '../cdr/format.js';
import { cTypeOf } from './sample.js';

/** `DDS_OP_RTS` and `DDS_OP_ADR`. */
const OP = { return: 0, field: 1 << 24 };
/** `DDS_OP_VAL_*`. */
const TYPE = { oneByte: 1, eightBytes: 4, string: 5, sequence: 7, array: 8, struct: 10, boolean: 14 };
/** A jump over the instructions for a list's item is a 16-bit number. */
const MAX_ITEM_INSTRUCTIONS = 0xfff0;
const RESTRICT_DATA_REPRESENTATION = 1 << 7;
const XCDR1 = 1;

/** A `dds_topic_descriptor_t`. Members that are left out are zero. */
export function descriptorOf(shape: Struct): object {
  const { size, alignment } = cTypeOf(shape);
  const program = Uint32Array.from([...instructions(shape, 0), OP.return]);
  return {
    m_size: size,
    m_align: alignment,
    m_flagset: RESTRICT_DATA_REPRESENTATION,
    m_typename: shape.name.replace(/\/(\w+)\/(\w+)$/, '::$1::dds_::$2_'),
    m_nops: program.length,
    m_ops: program,
    restrict_data_representation: XCDR1,
  };
}

/** Nested structs are flattened, which changes nothing on the wire. */
function instructions(shape: Shape, offset: number): number[] {
  if (shape.type === 'list') return listInstructions(shape, offset);
  if (shape.type !== 'struct') return [fieldOp(typeCode(shape)), offset];
  if (shape.fields.length === 0) return [fieldOp(TYPE.oneByte), offset];
  const type = cTypeOf(shape);
  return shape.fields.flatMap((field) => instructions(field.shape, offset + koffi.offsetof(type, field.name)));
}

function listInstructions({ of, length }: List, offset: number): number[] {
  const itemType = typeCode(of);
  // Cyclone 0.10.2 checks only half the length of a list of 8-byte numbers that claims to be XCDR2, and then reads
  // past the sample. Described as structs of one number, each item is checked.
  if (itemType !== TYPE.struct && itemType !== TYPE.eightBytes) {
    if (length === undefined) return [fieldOp(TYPE.sequence, itemType), offset];
    return [fieldOp(TYPE.array, itemType), offset, length];
  }
  const item = [...instructions(of, 0), OP.return];
  if (item.length > MAX_ITEM_INSTRUCTIONS) {
    throw new RangeError('a list item has more fields than Cyclone DDS can describe');
  }
  const { size } = cTypeOf(of);
  if (length === undefined) return [fieldOp(TYPE.sequence, TYPE.struct), offset, size, jumps(4, item), ...item];
  return [fieldOp(TYPE.array, TYPE.struct), offset, length, jumps(5, item), size, ...item];
}

function fieldOp(type: number, itemType = 0): number {
  return OP.field | (type << 16) | (itemType << 8);
}

/** How far it is from a list's first word to the next field, and to the instructions for its item. */
function jumps(listWords: number, item: number[]): number {
  return ((listWords + item.length) << 16) | listWords;
}

function typeCode(shape: Shape): number {
  if (shape.type === 'struct') return TYPE.struct;
  if (shape.type === 'string') return TYPE.string;
  if (shape.type === 'bool') return TYPE.boolean;
  return TYPE.oneByte + Math.log2(cTypeOf(shape).size);
}
