import type { Transform } from '../core/policy/extensions.js';
import { inputsOf, NOT_NEGATIVE } from './inputs.js';
import { limited, type Twist } from './twist.js';
import { TWIST } from './type-names.js';

export const velocityLimits: Transform = {
  id: 'builtin.velocity_limits',
  version: 1,
  schemas: [TWIST],
  inputs: inputsOf({ linear: NOT_NEGATIVE, angular: NOT_NEGATIVE }),
  compile(inputs) {
    const { linear, angular } = inputs as { linear: number; angular: number };
    return { apply: (value) => limited(value as Twist, linear, angular) };
  },
};
