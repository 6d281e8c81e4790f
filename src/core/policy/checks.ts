// The functions that `instrument` puts into a condition. Each is given an operand, and gives the one to go on with.
import type { Environment } from '@marcbachmann/cel-js';
import { FaultError } from './fault-error.js';
import { atFloat32Precision } from './float32.js';
import { eager } from './lazy-list.js';
import { fail, spend, spendOn } from './meter.js';

const MET_NAN = new FaultError(
  'policy: not_finite',
  'the condition met a NaN; where one is expected, test is_nan() first',
);
/** Without this hint, cel-js checks each result for a promise. */
const SYNC = { async: false };

/** In these signatures, `T` stands for any type. */
export function registerChecks(environment: Environment): Environment {
  return environment
    .registerFunction('_not_nan(T): T', notNaN, SYNC)
    .registerFunction('_float32(T): T', atFloat32Precision, SYNC)
    .registerFunction('_scan(T, double): T', scan, SYNC)
    .registerFunction('_loop(T, double): T', (list, stepsPerItem) => eager(scan(list, stepsPerItem)), SYNC);
}

function scan(value: unknown, stepsPerItem: number): unknown {
  spendOn(value, stepsPerItem);
  return value;
}

/** Fails the condition if the value is a NaN or holds one. */
export function notNaN(value: unknown): unknown {
  if (holdsNaN(value, 0)) fail(MET_NAN);
  return value;
}

function holdsNaN(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return Number.isNaN(value);
  const parts = partsOf(value);
  // The operation that follows pays for the outer level.
  if (depth > 0) spend(parts.length);
  return parts.some((part) => holdsNaN(part, depth + 1));
}

function partsOf(value: object): unknown[] {
  if (Array.isArray(value)) return value;
  return value instanceof Map ? [...value.values()] : Object.values(value);
}
