import type { PolicyExtensions } from '../core/policy/extensions.js';
import { accelerationLimits } from './acceleration.js';
import { robotFunctions } from './functions.js';
import { geofence } from './geofence.js';
import { jointLimits } from './joints.js';
import { wellFormedTrajectory } from './trajectory.js';
import { velocityLimits } from './velocity.js';
import { scanZones } from './zones.js';

export const robotPolicies: PolicyExtensions = {
  transforms: [velocityLimits, accelerationLimits, scanZones, geofence, jointLimits],
  functions: robotFunctions,
  validators: [wellFormedTrajectory],
};
