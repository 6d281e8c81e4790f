// The nodes, and the deployment folder that they run from. ROS 2 and Kubernetes load only when a manifest needs them.
export { type Enactment, EnactmentFailure, type Enactor } from './core/adapter/enactor.js';
export type { Domain } from './core/domain.js';
export { InterlockError } from './core/errors.js';
export type { MessageSource, PolicyAnswer, PolicyProposal, PolicyRun } from './core/policy/run.js';
export type { Json, JsonObject } from './core/protocol/canonical.js';
export { readBundle } from './deployment/bundles/read.js';
export type { InitOptions } from './deployment/manifest/template.js';
export { runAdapter, startAdapter } from './nodes/adapter.js';
export type { AdapterSettings } from './nodes/adapter-session.js';
export { auditDeployment, type BoundaryAudit } from './nodes/audit.js';
export { activateBundle, buildBundle, initDeployment, provision } from './nodes/deployment.js';
export { type LoadedPolicy, loadPolicy } from './nodes/load-policy.js';
export type { NodeSettings, RunningNode } from './nodes/node.js';
export { type RuntimeSettings, runRuntime, startRuntime } from './nodes/runtime.js';
export type { Report } from './os/reporter.js';
