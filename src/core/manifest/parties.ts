import type { Boundary, Isolation, Manifest, Proposer } from './schema.js';

export interface Party {
  id: string;
  proposer: Proposer;
  isolation: Isolation;
}

/** Every proposer, with its isolation entry. Its identity is `isolation.credentials`. */
export function partiesOf(manifest: Manifest): Party[] {
  return Object.entries(manifest.proposers).map(([id, proposer]) => ({
    id,
    proposer,
    isolation: manifest.isolation[proposer.isolation] as Isolation,
  }));
}

/** The one boundary that protects an action kind; a checked manifest has one for each (invariant "One boundary"). */
export function boundaryOf(manifest: Manifest, kind: string): Boundary {
  return manifest.execution_boundaries.find((boundary) => boundary.action_kinds.includes(kind)) as Boundary;
}

export function adapterIds(manifest: Manifest): string[] {
  return [...new Set(manifest.execution_boundaries.map((boundary) => boundary.adapter.id))];
}

/** How envelopes, receipts and the log name a boundary's target. */
export function targetName({ target }: Boundary): string {
  return `${target.kind}:${target.namespace ? `${target.namespace}/` : ''}${target.resource}`;
}
