/** One joint at one moment. Without a velocity the way there is a line; without an acceleration, a cubic. */
export interface Knot {
  position: number;
  velocity: number | undefined;
  acceleration: number | undefined;
}

/** The Bézier control points of the line, cubic or quintic that a trajectory controller draws from `a` to `b`. */
export function curveBetween(a: Knot, b: Knot, seconds: number): number[] {
  if (b.velocity === undefined) return [a.position, b.position];
  const leave = (a.velocity ?? 0) * seconds;
  const arrive = b.velocity * seconds;
  if (b.acceleration === undefined) return [a.position, a.position + leave / 3, b.position - arrive / 3, b.position];
  const bend = seconds ** 2 / 20;
  return [
    a.position,
    a.position + leave / 5,
    a.position + (2 * leave) / 5 + (a.acceleration ?? 0) * bend,
    b.position - (2 * arrive) / 5 + b.acceleration * bend,
    b.position - arrive / 5,
    b.position,
  ];
}

/** The curve's rate of change. */
export function slopeOf(curve: number[], seconds: number): number[] {
  const degree = curve.length - 1;
  const slope: number[] = [];
  for (let i = 0; i < degree; i++) slope.push((((curve[i + 1] as number) - (curve[i] as number)) * degree) / seconds);
  return slope;
}

/**
 * The greater of `floor` and the furthest that the curve gets from `centre`; never less than the truth. A curve stays
 * among its control points, which is enough for most. The rest are halved until the bound is tight.
 */
export function reach(curve: number[], centre: number, floor: number, depth = 16): number {
  let bound = 0;
  for (const control of curve) bound = Math.max(bound, Math.abs(control - centre));
  if (bound <= floor) return floor;
  if (!Number.isFinite(bound)) return Infinity;
  const ends = Math.max(floor, Math.abs((curve[0] as number) - centre), Math.abs((curve.at(-1) as number) - centre));
  if (depth === 0 || bound <= ends * (1 + 1e-10)) return bound;
  const [left, right] = halves(curve);
  return reach(right, centre, reach(left, centre, ends, depth - 1), depth - 1);
}

/** De Casteljau's construction. */
function halves(curve: number[]): [number[], number[]] {
  const left: number[] = [];
  const right = [...curve];
  for (let size = curve.length - 1; size >= 0; size--) {
    left.push(right[0] as number);
    for (let i = 0; i < size; i++) right[i] = (right[i] as number) / 2 + (right[i + 1] as number) / 2;
  }
  return [left, right];
}
