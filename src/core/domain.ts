import type { Enactor } from './adapter/enactor.js';
import type { Provider } from './boundary/provider.js';
import type { Boundary, Manifest } from './manifest/schema.js';
import type { PolicyExtensions } from './policy/extensions.js';
import type { Transports } from './transports.js';
import type { Problem } from './validator.js';

/** What a domain may need to know of the deployment folder. Each path is absolute. */
export interface DeploymentPaths {
  dir: string;
  manifest: string;
  /** The files and folders that decide what is enacted, which no proposer may change. */
  guarded: string[];
}

/** All that one kind of system adds to the core. It is imported only when a manifest names one of its parts. */
export interface Domain extends PolicyExtensions {
  providers?: Provider[];
  transports?: Transports;
  /** What is wrong with a manifest in this domain's terms, when its bundle is built. */
  check?(manifest: Manifest): Iterable<Problem>;
  /** Writes the identities that the manifest's parties need in this domain, when a folder is provisioned. */
  writeCredentials?(manifest: Manifest): Promise<void>;
  /** Throws unless this process is the boundary's adapter. It is asked before any enactor is opened, your own too. */
  confirmIdentity?(boundary: Boundary): Promise<void>;
  /** Opens the built-in enactor of a boundary's target, if the target's kind is this domain's. */
  enactor?(boundary: Boundary, manifest: Manifest): Promise<Enactor | undefined>;
}
