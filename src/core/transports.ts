// The ports through which a domain connects the runtime to proposers, adapters, sensors and operators.
import type { Manifest, Proposer } from './manifest/schema.js';
import type { Policy } from './policy/compile.js';
import type { Link, Receiver } from './protocol/packet.js';
import type { Intake } from './runtime/ports.js';
import type { Runtime } from './runtime/runtime.js';

export interface Closable {
  close(): void | Promise<void>;
}

/** Something that the runtime keeps open for a bundle, such as a socket, a subscription or a service. */
export interface RuntimeEndpoint extends Closable {
  /**
   * For an endpoint that feeds state. It holds its values back until this is called, as its bundle goes live, and it is
   * closed at the very moment when a bundle that does not need it goes live.
   */
  activate?(): void;
}

/** An endpoint that a bundle needs. It stays open under the next bundle if that gives the same three values. */
export interface EndpointSpec {
  /** What the endpoint occupies, such as a topic or a socket. */
  address: string;
  /** How it uses that, such as with which message type. Two usages of one address are never open at once. */
  usage?: unknown;
  /** All else that the endpoint depends on. */
  settings?: unknown;
  open(): RuntimeEndpoint | Promise<RuntimeEndpoint>;
}

/** How proposers reach the runtime. */
export interface ProposalTransport {
  /** Whatever arrives at this endpoint is that proposer's, because the transport proves it. */
  endpoint(proposer: string, manifest: Manifest, intake: Intake): EndpointSpec;
}

/** How the runtime and an adapter reach each other. */
export interface LinkTransport {
  readonly name: string;
  /** Whether the two ends can lose each other for good, so that only a new start of the adapter ends a long silence. */
  readonly canStall: boolean;
  link(side: 'runtime' | 'adapter', adapter: string, manifest: Manifest, receive: Receiver): Link | Promise<Link>;
}

/** Tells a domain's own monitoring tools how healthy the boundaries are. */
export interface HealthPublisher extends Closable {
  publish(): void;
  /** Publishes after a moment, once for all the boundaries that change together. */
  publishSoon(): void;
}

/**
 * A domain's transports in one running node. Where several domains answer, the first counts. Each function that returns
 * a promise rejects if the node would have to restart to serve the manifest.
 */
export interface Transports {
  /** By the `via` that a proposer gives. */
  proposals?: Record<string, (manifest: Manifest) => Promise<ProposalTransport>>;
  /** The `via` of a proposer that gives none, if it is one of this domain's. */
  defaultVia?(manifest: Manifest, proposer: Proposer): string | undefined;
  /** The transport of an adapter's link, if this domain carries it. */
  link?(manifest: Manifest, adapter: string): Promise<LinkTransport | undefined>;
  /** The runtime's other endpoints in this domain: state subscriptions and the pause service. */
  endpoints?(policy: Policy, runtime: Runtime): Promise<EndpointSpec[]>;
  healthPublisher?(manifest: Manifest, runtime: Runtime): Promise<HealthPublisher | undefined>;
  /** Called last, when all that was opened through these transports is closed. */
  close?(): Promise<void>;
}
