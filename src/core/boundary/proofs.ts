import type { Boundary, Manifest } from '../manifest/schema.js';
import { boundaryFault, type Fault } from '../protocol/reasons.js';
import type { Provider, Subject } from './provider.js';

/** One proof that a boundary rests on: the provider that gives it, and what that provider is asked about. */
export interface BoundaryProof {
  provider: Provider;
  subject: Subject;
}

/**
 * The proofs that a boundary needs, or why it cannot have them (invariant "Unknown means no").
 * The core knows no provider but those that it is given (invariant "Neutral core").
 */
export function proofsOf(
  boundary: Boundary,
  manifest: Manifest,
  providers: readonly Provider[],
): BoundaryProof[] | Fault {
  const proofs: BoundaryProof[] = [];
  for (const protection of [boundary.protection, boundary.channel_protection]) {
    if (!protection) continue;
    const { provider: id, provider_version: version, configuration } = protection;
    const provider = providers.find((one) => one.id === id && one.version === version);
    if (!provider) return boundaryFault('provider_unavailable', `there is no provider ${id} of version ${version}`);
    if (protection === boundary.protection && !provider.supports(boundary.target.kind)) {
      return boundaryFault('invalid', `${id} cannot protect a target of kind ${boundary.target.kind}`);
    }
    const subject = { manifest, boundary, configuration };
    const problems = provider.validateConfiguration(subject);
    if (problems.length > 0) return boundaryFault('invalid', problems.join('; '));
    proofs.push({ provider, subject });
  }
  return proofs;
}
