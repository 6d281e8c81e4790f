import type { Enactor } from './adapter/enactor.js';
import type { Provider } from './boundary/provider.js';
import type { Boundary, Manifest } from './manifest/schema.js';
import type { PolicyExtensions } from './policy/extensions.js';
import type { Link, Receiver } from './protocol/packet.js';
import type { Intake } from './runtime/ports.js';
import type { Problem } from './validator.js';

export interface Closable {
  close(): void | Promise<void>;
}

/** How proposers reach the runtime. A proposer's `via` picks one. */
export interface Entrance {
  /** Opens one proposer's endpoint. Whatever arrives there is that proposer's, because the transport proves it. */
  admit(proposer: string, manifest: Manifest, intake: Intake): Closable | Promise<Closable>;
}

/** How the runtime and an adapter reach each other. */
export interface Carrier {
  link(side: 'runtime' | 'adapter', adapter: string, manifest: Manifest, receive: Receiver): Link | Promise<Link>;
}

/** All that one kind of system adds to the core. It is imported only when a manifest names one of its parts. */
export interface Domain extends PolicyExtensions {
  providers?: Provider[];
  /** What is wrong with a manifest in this domain's terms, when its bundle is built. */
  check?(manifest: Manifest): Iterable<Problem>;
  /** Writes the identities that the manifest's parties need in this domain, when a folder is provisioned. */
  writeCredentials?(manifest: Manifest): Promise<void>;
  /** Throws unless this process is the boundary's adapter. It is asked before any enactor is opened, your own too. */
  confirmIdentity?(boundary: Boundary): Promise<void>;
  /** Opens the built-in enactor of a boundary's target, if the target's kind is this domain's. */
  enactor?(boundary: Boundary, manifest: Manifest): Promise<Enactor | undefined>;
}
