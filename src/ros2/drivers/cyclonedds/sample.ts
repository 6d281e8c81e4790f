// A message as Cyclone wants it in memory: the C struct that its IDL compiler would generate. koffi gives the sizes
// and offsets. It could fill the struct too, but takes twenty times as long for a trajectory.
import koffi, { type TypeObject } from 'koffi';
import type { Shape, Struct } from '../../../core/policy/shape.js';
import { isTypedArrayOf, type List, type Numeric } from '../cdr/format.js';
import type { Message } from '../driver.js';
import { MAX_MESSAGE_BYTES, OVERSIZED } from '../limits.js';

/** Stores a value at an offset in `memory`. */
type Store<Value = never> = (at: number, value: Value) => void;

/** Holds one sample at a time, and after it all that the sample points to. Pages that are never touched cost nothing. */
const memory = Buffer.from(new ArrayBuffer(2 * MAX_MESSAGE_BYTES));
const view = new DataView(memory.buffer);
const address = Number(koffi.address(memory));
let used = 0;

const STORE_NUMBER: Record<Numeric, Store> = {
  int8: (at, value) => view.setInt8(at, value),
  uint8: (at, value) => view.setUint8(at, value),
  int16: (at, value) => view.setInt16(at, value, true),
  uint16: (at, value) => view.setUint16(at, value, true),
  int32: (at, value) => view.setInt32(at, value, true),
  uint32: (at, value) => view.setUint32(at, value, true),
  int64: (at, value) => view.setBigInt64(at, BigInt(value), true),
  uint64: (at, value) => view.setBigUint64(at, BigInt(value), true),
  float32: (at, value) => view.setFloat32(at, value, true),
  float64: (at, value) => view.setFloat64(at, value, true),
};

const SEQUENCE = koffi.struct('dds_sequence_t', {
  maximum: 'uint32',
  length: 'uint32',
  buffer: 'void *',
  release: 'bool',
});
const MAXIMUM = koffi.offsetof(SEQUENCE, 'maximum');
const LENGTH = koffi.offsetof(SEQUENCE, 'length');
const BUFFER = koffi.offsetof(SEQUENCE, 'buffer');

/** koffi never frees a type, so each is made once. */
const cTypes = new WeakMap<Shape, TypeObject>();

export function cTypeOf(shape: Shape): TypeObject {
  const type = cTypes.get(shape) ?? newCType(shape);
  cTypes.set(shape, type);
  return type;
}

function newCType(shape: Shape): TypeObject {
  if (shape.type === 'struct') {
    // ROS 2 gives a message without fields one byte.
    if (shape.fields.length === 0) return koffi.struct({ unused: 'uint8' });
    return koffi.struct(Object.fromEntries(shape.fields.map((field) => [field.name, cTypeOf(field.shape)])));
  }
  if (shape.type !== 'list') return koffi.type(shape.type);
  return shape.length === undefined ? SEQUENCE : koffi.array(cTypeOf(shape.of), shape.length);
}

/** The message must have passed `checkerOf`. Its sample is overwritten by the next one, of any type. */
export function sampleMakerOf(shape: Struct): (message: Message) => Buffer {
  const { size } = cTypeOf(shape);
  const store = structStore(shape);
  return (message) => {
    used = 0;
    // Cyclone may send the struct's padding too, which must not hold parts of earlier messages.
    memory.fill(0, 0, size);
    store(allocate(size), message);
    return memory;
  };
}

/** The offset of that many free bytes, aligned for any type. */
function allocate(size: number): number {
  const at = used;
  if (size > memory.length - at) throw OVERSIZED;
  used += Math.ceil(size / 8) * 8;
  return at;
}

function valueStore(shape: Shape): Store {
  if (shape.type === 'struct') return structStore(shape);
  if (shape.type === 'list') return shape.length === undefined ? sequenceStore(shape) : itemsStore(shape);
  if (shape.type === 'string') return storeString;
  if (shape.type === 'bool') return (at, value) => view.setUint8(at, value ? 1 : 0);
  return STORE_NUMBER[shape.type as Numeric];
}

function structStore(struct: Struct): Store<Message> {
  if (struct.fields.length === 0) return (at) => view.setUint8(at, 0);
  const members = struct.fields.map(({ name, shape }) => ({
    name,
    offset: koffi.offsetof(cTypeOf(struct), name),
    store: valueStore(shape),
  }));
  return (at, message) => {
    for (const { name, offset, store } of members) store(at + offset, message[name] as never);
  };
}

function sequenceStore(list: List): Store<never[]> {
  const { size } = cTypeOf(list.of);
  const storeItems = itemsStore(list);
  return (at, items) => {
    const start = allocate(items.length * size);
    view.setUint32(at + MAXIMUM, items.length, true);
    view.setUint32(at + LENGTH, items.length, true);
    storePointer(at + BUFFER, start);
    storeItems(start, items);
  };
}

function itemsStore({ of }: List): Store<never[]> {
  const { size } = cTypeOf(of);
  const store = valueStore(of);
  return (at, items) => {
    if (isTypedArrayOf(of, items)) memory.set(new Uint8Array(items.buffer, items.byteOffset, items.byteLength), at);
    else for (let index = 0; index < items.length; index++) store(at + index * size, items[index] as never);
  };
}

function storeString(at: number, text: string): void {
  // A C string ends at its first NUL, so less would be sent than was asked for.
  if (text.includes('\0') || !text.isWellFormed()) throw new TypeError('a string is not UTF-8 without NUL');
  const start = allocate(Buffer.byteLength(text) + 1);
  const length = memory.write(text, start);
  memory[start + length] = 0;
  storePointer(at, start);
}

/** In two halves, which is quicker than making a BigInt. */
function storePointer(at: number, target: number): void {
  view.setUint32(at, (address + target) >>> 0, true);
  view.setUint32(at + 4, (address + target) / 2 ** 32, true);
}
