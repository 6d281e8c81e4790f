// The domain-neutral core: what an extension implements, the signed documents, and the two nodes without transports.
export { Adapter } from './adapter/adapter.js';
export { type Enactment, EnactmentFailure, type Enactor } from './adapter/enactor.js';
export type { AdapterParts } from './adapter/parts.js';
export type { Finding, Provider, Subject, Validation } from './boundary/provider.js';
export { type Clock, systemClock } from './clock.js';
export { InterlockError } from './errors.js';
export { type Bundle, openBundle, sealBundle } from './manifest/bundle.js';
export { manifestProblems } from './manifest/check.js';
export type { Boundary, Manifest } from './manifest/schema.js';
export {
  type ConditionFunction,
  Denial,
  type PolicyExtensions,
  type Schema,
  type SchemaValidator,
  type Step,
  type Transform,
  type TransformContext,
} from './policy/extensions.js';
export type { Shape, Struct } from './policy/shape.js';
export { APPROVAL, type Approval } from './protocol/approval.js';
export { canonical, digest, type Json, type JsonObject } from './protocol/canonical.js';
export { ENVELOPE, type Envelope } from './protocol/envelope.js';
export { Keyring, type TrustedKey } from './protocol/keyring.js';
export type { Authorization, Packet, Signed } from './protocol/packet.js';
export { Refusal, type RefusalCode } from './protocol/reasons.js';
export { RECEIPT, type Receipt } from './protocol/receipt.js';
export { type Signer, seal, signerFromSeed } from './protocol/signing.js';
export type { BoundaryReport } from './runtime/boundary-health.js';
export type { Decision, Intake, Outcome, Proposal, Verdict } from './runtime/ports.js';
export type { LogRecord } from './runtime/records.js';
export { Runtime, type RuntimeParts, TICK_MS } from './runtime/runtime.js';
export { Ledger } from './store/ledger.js';
export { Log, LogReader } from './store/log.js';
