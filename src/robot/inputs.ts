import { InterlockError } from '../core/errors.js';

/** JSON Schema of a rule's `inputs`, or of an object within them. Each property without a default is required. */
export function inputsOf(properties: Record<string, object>): object {
  const required = Object.entries(properties).flatMap(([key, schema]) => ('default' in schema ? [] : [key]));
  return { type: 'object', properties, required, additionalProperties: false };
}

export const NUMBER = { type: 'number' };
export const TEXT = { type: 'string', minLength: 1 };
export const NOT_NEGATIVE = { type: 'number', minimum: 0 };
export const POSITIVE = { type: 'number', exclusiveMinimum: 0 };

/** Refuses a rule whose inputs fit their JSON Schema but make no sense. */
export function checkInput(condition: boolean, problem: string): void {
  if (!condition) throw new InterlockError('usage', problem);
}

/** Checks that an input names a state of the manifest that has one of the `wanted` schemas. */
export function checkStateInput(name: string, stateSchemas: Readonly<Record<string, string>>, wanted: string[]): void {
  checkInput(
    wanted.includes(stateSchemas[name] ?? ''),
    `"${name}" must be an entry under state with the schema ${wanted.join(' or ')}`,
  );
}
