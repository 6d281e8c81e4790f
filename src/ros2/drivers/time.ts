/** To the nearest microsecond, since a duration comes back from the wire a fraction of a nanosecond off. */
export function toMilliseconds(nanoseconds: bigint): number {
  return Number((nanoseconds + 500n) / 1000n) / 1000;
}

export function toNanoseconds(milliseconds: number): bigint {
  return BigInt(Math.round(milliseconds * 1e6));
}
