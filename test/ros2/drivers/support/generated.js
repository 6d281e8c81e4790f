import fc from 'fast-check';

const integer = (bits, signed) => fc.integer({ min: signed ? -(2 ** (bits - 1)) : 0, max: 2 ** (bits - signed) - 1 });
const SCALARS = {
  bool: [fc.boolean(), Array],
  string: [fc.string({ unit: 'binary' }).map((text) => text.replaceAll('\0', '')), Array],
  int8: [integer(8, true), Int8Array],
  uint8: [integer(8, false), Uint8Array],
  int16: [integer(16, true), Int16Array],
  uint16: [integer(16, false), Uint16Array],
  int32: [integer(32, true), Int32Array],
  uint32: [integer(32, false), Uint32Array],
  int64: [fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }), BigInt64Array],
  uint64: [fc.bigInt({ min: 0n, max: 2n ** 64n - 1n }), BigUint64Array],
  float32: [fc.float(), Float32Array],
  float64: [fc.double(), Float64Array],
};

function structs(depth) {
  const scalar = fc.constantFrom(...Object.keys(SCALARS)).map((type) => ({ type }));
  const item = depth === 0 ? scalar : fc.oneof(scalar, structs(depth - 1));
  const lists = fc.tuple(item, fc.constantFrom({}, { length: 1 }, { length: 3 }, { max: 2 }));
  const field = fc.oneof(
    item,
    lists.map(([of, bound]) => ({ type: 'list', of, ...bound })),
  );
  return fc.array(field, { maxLength: 5 }).map((shapes) => ({
    type: 'struct',
    name: 'generated/msg/Type',
    fields: shapes.map((shape, index) => ({ name: `field${index}`, shape })),
  }));
}

function values(shape) {
  if (shape.type === 'struct') {
    const fields = shape.fields.map((field) => fc.tuple(fc.constant(field.name), values(field.shape)));
    return fc.tuple(...fields).map(Object.fromEntries);
  }
  if (shape.type !== 'list') return SCALARS[shape.type][0];
  const maxLength = shape.length ?? shape.max ?? (shape.of.type === 'struct' ? 5 : 24);
  const items = fc.array(values(shape.of), { minLength: shape.length ?? 0, maxLength, size: 'max' });
  return items.map((all) => (SCALARS[shape.of.type]?.[1] ?? Array).from(all));
}

/** Any shape, with any message of that shape. */
export const cases = structs(2).chain((shape) => fc.tuple(fc.constant(shape), values(shape)));
