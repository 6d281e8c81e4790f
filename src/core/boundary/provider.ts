import type { Boundary, Manifest } from '../manifest/schema.js';
import type { Json } from '../protocol/canonical.js';

export interface Finding {
  /** Stable, in kebab case. */
  code: string;
  blocking: boolean;
  file: string | null;
  line: number | null;
  message: string;
  fix: string;
  /** The identity that it is about, where there is one. */
  subject?: string;
  /** The user's reason, when a waiver turned it from blocking into not blocking. */
  waived?: string;
}

/** A provider's answer. Each flag is true only on positive evidence (invariant "Proof, not silence"). */
export interface Validation {
  /** The mechanism is intact, and everything needed to judge it was read. */
  valid: boolean;
  /** Nobody but the adapter can reach the target (invariant "Only the adapter"). */
  exclusive: boolean;
  /** No proposer can reach the target, speak as another party, or fake state (invariant "No direct path"). */
  proposerBlocked: boolean;
  /** The adapter has all the access that it needs. */
  adapterAuthorized: boolean;
  /** Everyone who can reach the target, the adapter included. */
  writers: string[];
  findings: Finding[];
  assumptions: string[];
  /** When the credentials that carry a stop to the target end, in milliseconds since 1970. The boundary stops first. */
  expiresAt?: number;
}

/** What a provider is asked about. The same object is passed for as long as its bundle is active. */
export interface Subject {
  manifest: Manifest;
  boundary: Boundary;
  /** The `configuration` of the boundary's `protection`, or of its `channel_protection`. */
  configuration: Record<string, Json>;
}

/** Proves one kind of boundary. A method that throws or rejects makes the boundary `provider_unavailable`. */
export interface Provider {
  id: string;
  version: number;
  supports(targetKind: string): boolean;
  /** Says what is wrong with the configuration, without looking at the mechanism. */
  validateConfiguration(subject: Subject): string[];
  preflight(subject: Subject): Promise<Validation>;
  /**
   * Proves the boundary again as it is now. It shares the command path's thread, so it does long work elsewhere.
   * An answer that is not a promise lets a `per_enactment` command go on without waiting a turn.
   */
  attest(subject: Subject): Validation | Promise<Validation>;
  close?(): void;
}
