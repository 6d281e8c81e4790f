// The nodes, and the deployment folder that they run from. ROS 2 and Kubernetes load only when a manifest needs them.
export { type Enactment, EnactmentFailure, type Enactor } from './core/adapter/enactor.js';
export type { Domain } from './core/domain.js';
export { InterlockError } from './core/errors.js';
export type { Json, JsonObject } from './core/protocol/canonical.js';
export { activateBundle, buildBundle, readBundle } from './deployment/bundles.js';
export { type InitOptions, initDeployment, provision } from './deployment/init.js';
export type { Report } from './deployment/reporter.js';
export { type AdapterSettings, runAdapter, startAdapter } from './nodes/adapter.js';
export { auditDeployment, type BoundaryAudit } from './nodes/audit.js';
export type { NodeSettings, RunningNode } from './nodes/node.js';
export { type RuntimeSettings, runRuntime, startRuntime } from './nodes/runtime.js';
