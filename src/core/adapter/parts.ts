import type { Clock } from '../clock.js';
import type { TrustedKey } from '../protocol/keyring.js';
import type { Packet } from '../protocol/packet.js';
import type { Ledger } from '../store/ledger.js';
import type { Outfit } from './posts.js';

export interface AdapterParts extends Outfit {
  clock: Clock;
  ledger: Ledger;
  /** The keys that may sign bundles and revocations. It is asked each time, so that they can be rotated. */
  operators(): TrustedKey[];
  send(packet: Packet): void;
  report(event: string, detail: string): void;
  /** The adapter cannot go on, as when its ledger fails. The owner closes it, which stops the target. */
  fail(error: unknown): void;
  /** Syncs the ledger on another thread, so that a slow disk holds up commands and never a stop. */
  syncInBackground?: boolean;
  /** Told at each tick, and before a target starts to move, how long a silence of this process it could bear. */
  alive?(patience: number): void;
}
