import type { Enactor } from '../../core/adapter/enactor.js';
import type { Boundary, Manifest } from '../../core/manifest/schema.js';
import { FOLLOW_TRAJECTORY } from '../../robot/type-names.js';
import { isWrappedAs, resolveName } from '../../sros2/names.js';
import type { Driver } from '../drivers/driver.js';
import { actionEnactor, trajectoryEnactor } from './action.js';
import { serviceEnactor } from './service.js';
import { topicEnactor } from './topic.js';

/** The built-in enactor of a ROS 2 topic, service or action. */
export function rosEnactor(driver: Driver, manifest: Manifest, boundary: Boundary): Enactor {
  const { target, action_kinds } = boundary;
  const schema = manifest.actions[action_kinds[0] as string]?.schema as string;
  const name = resolveName(manifest, target.resource);
  const type = target.schema ?? schema;
  if (target.kind === 'ros2_service') return serviceEnactor(driver, name, type);
  if (type === FOLLOW_TRAJECTORY) return trajectoryEnactor(driver, name, boundary);
  if (target.kind === 'ros2_action') return actionEnactor(driver, name, type);
  return topicEnactor(driver, name, type, boundary, isWrappedAs(schema, type));
}
