// An action's `allow_nan`. The normalised value holds such a NaN as text, but code that computes gets the number.
import { withRealNaN } from '../protocol/allow-nan.js';
import type { SchemaValidator, Step, TransformContext } from './extensions.js';
import { fieldOf, innermost, isFloat, type Shape, type Struct } from './shape.js';

/** Throws unless the dotted path leads to a float, or to a list of floats. */
export function checkNanField(action: Struct, path: string): void {
  let shape: Shape = action;
  for (const name of path.split('.')) {
    const field = fieldOf(shape, name);
    if (!field) throw new Error(`there is no field "${name}" in ${describe(shape)}`);
    shape = innermost(field);
  }
  if (!isFloat(shape)) throw new Error(`only a float can be NaN, and "${path}" is of type ${describe(shape)}`);
}

function describe(shape: Shape): string {
  if (shape.type !== 'struct') return shape.type;
  return `${shape.name}, whose fields are ${shape.fields.map(({ name }) => name).join(', ')}`;
}

export function stepSeeingNaN(step: Step, allowNan: string[] | undefined): Step {
  if (!allowNan) return step;
  const seen = ({ previous, ...context }: TransformContext): TransformContext => ({
    ...context,
    previous: previous && { ...previous, value: withRealNaN(previous.value, allowNan) },
  });
  return {
    reads: step.reads,
    apply(value, context) {
      const input = withRealNaN(value, allowNan);
      const output = step.apply(input, seen(context));
      return output === input ? value : output;
    },
    during: step.during && ((value, context) => step.during?.(withRealNaN(value, allowNan), seen(context))),
  };
}

export function validatorSeeingNaN(validator: SchemaValidator, allowNan: string[] | undefined): SchemaValidator {
  if (!allowNan) return validator;
  return {
    id: validator.id,
    claims: (kind, schema) => validator.claims(kind, schema),
    validate: (value) => validator.validate(withRealNaN(value, allowNan)),
  };
}
