const POWERS_OF_TEN = Array.from({ length: 64 }, (_, exponent) => Number(`1e${exponent}`));

/**
 * The number that a float32 stands for: the shortest decimal that rounds to it. The float32 nearest to 0.7 is
 * 0.699999988…, which would fail `>= 0.7`; this gives 0.7 for it. Whole numbers stay exact, and order is kept.
 */
export function asFloat32(value: number): number {
  const single = Math.fround(value);
  if (Number.isInteger(single) || !Number.isFinite(single)) return single;
  const wholeDigits = Math.floor(Math.log10(Math.abs(single))) + 1;
  // Any decimal of up to six digits comes back at the first try. `toPrecision` is too slow for every ray of a scan.
  for (let digits = 6; digits <= 9; digits++) {
    const scale = POWERS_OF_TEN[digits - wholeDigits] ?? 1;
    const decimal = Math.round(single * scale) / scale;
    if (Math.fround(decimal) === single) return decimal;
  }
  return single;
}

/**
 * What a float32 is compared with, at a float32's precision; for a list, each item. A number too large or too small
 * for a float32 stays as it is, so that it equals neither infinity nor zero.
 */
export function atFloat32Precision(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(atFloat32Precision);
  if (typeof value !== 'number' && typeof value !== 'bigint') return value;
  const rounded = asFloat32(Number(value));
  if (rounded === 0 || !Number.isFinite(rounded)) return value;
  return typeof value === 'bigint' ? BigInt(rounded) : rounded;
}
