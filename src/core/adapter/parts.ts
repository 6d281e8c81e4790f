import type { Clock } from '../clock.js';
import type { Bundle } from '../manifest/bundle.js';
import type { Boundary, Manifest } from '../manifest/schema.js';
import type { ListedKeys } from '../protocol/key-window.js';
import type { TrustedKey } from '../protocol/keyring.js';
import type { Packet } from '../protocol/packet.js';
import type { Signer } from '../protocol/signing.js';
import type { Ledger } from '../store/ledger.js';
import type { Enactor } from './enactor.js';

/** All that an adapter needs from the process that runs it. */
export interface AdapterParts {
  /** The adapter's id in the manifest. */
  id: string;
  clock: Clock;
  ledger: Ledger;
  /** The keys that may sign bundles and revocations. It is asked each time, so that they can be rotated. */
  operators(): TrustedKey[];
  listedKeys?: ListedKeys;
  signerFor(bundle: Bundle): Signer;
  openEnactor(boundary: Boundary, manifest: Manifest): Enactor | Promise<Enactor>;
  send(packet: Packet): void;
  report(event: string, detail: string): void;
  /** The adapter cannot go on, as when its ledger fails. The owner closes it, which stops the target. */
  fail(error: unknown): void;
  /** Syncs the ledger on another thread, so that a slow disk holds up commands and never a stop. */
  syncInBackground?: boolean;
  /**
   * The heartbeat for a supervisor, at each tick and before a target starts to move. If the next one has not come
   * within the timeout, the targets need a stop from another process. It is Infinity while they are at rest.
   */
  alive?(watchdogTimeoutMs: number): void;
}
