import type { Json } from '../protocol/canonical.js';
import { Denial, type SchemaValidator, type Transform } from './extensions.js';

function allFinite(value: Json): boolean {
  if (typeof value === 'number') return Number.isFinite(value);
  if (typeof value !== 'object' || value === null) return true;
  if (Array.isArray(value)) return value.every(allFinite);
  for (const key in value) if (!allFinite(value[key] as Json)) return false;
  return true;
}

/**
 * Applies to every schema. It sees a proposal before any rule does, so a clamp cannot turn a NaN into a number. One in
 * an `allow_nan` field passes, because normalising has made it text.
 */
export const finite: SchemaValidator = {
  id: 'builtin.finite',
  claims: () => true,
  validate: (value) => (allFinite(value) ? undefined : 'a number is NaN or infinite'),
};

export const rateLimit: Transform = {
  id: 'builtin.rate_limit',
  version: 1,
  inputs: {
    type: 'object',
    properties: { hz: { type: 'number', exclusiveMinimum: 0 } },
    required: ['hz'],
    additionalProperties: false,
  },
  compile: ({ hz }) => ({
    apply(value, { at, previous }) {
      if (previous && at - previous.at < 1000 / (hz as number)) throw new Denial('rate_limit');
      return value;
    },
  }),
};
