import { proofsOf } from '../core/boundary/proofs.js';
import type { Domain } from '../core/domain.js';
import { isolationWarnings } from '../core/manifest/isolation.js';
import type { Manifest } from '../core/manifest/schema.js';
import { compilePolicy, type Policy } from '../core/policy/compile.js';
import type { Problem } from '../core/validator.js';
import { readManifest } from '../deployment/manifest/read.js';
import { Domains } from './domains.js';

/** Reads a manifest, compiles its policy and checks each provider's configuration, as the runtime will. */
export async function compileManifest(
  dir: string,
  path: string,
  extensions?: Domain[],
): Promise<{ policy: Policy; warnings: string[] }> {
  const { manifest, file } = readManifest(path);
  const loader = new Domains({ dir, extensions });
  try {
    const domains = await loader.for(manifest);
    const { policy, problems } = compilePolicy(manifest, domains);
    file.refuse([...problems, ...viaProblems(manifest, loader.vias())]);
    file.refuse(domains.flatMap((domain) => [...(domain.check?.(manifest) ?? [])]));
    file.refuse([...providerProblems(manifest, domains)]);
    return { policy, warnings: [...isolationWarnings(manifest)].map((warning) => file.describe(warning)) };
  } finally {
    await loader.close();
  }
}

function* viaProblems({ proposers }: Manifest, vias: string[]): Generator<Problem> {
  for (const [id, { via }] of Object.entries(proposers)) {
    if (via && !vias.includes(via)) {
      yield { path: ['proposers', id, 'via'], message: `must be one of ${vias.join(', ')}` };
    }
  }
}

function* providerProblems(manifest: Manifest, domains: Domain[]): Generator<Problem> {
  const providers = domains.flatMap((domain) => domain.providers ?? []);
  for (const [index, boundary] of manifest.execution_boundaries.entries()) {
    if (boundary.requirements.preflight_validation !== 'required') continue;
    const resolved = proofsOf(boundary, manifest, providers);
    if (Array.isArray(resolved)) continue;
    yield { path: ['execution_boundaries', index, 'protection'], message: `${resolved.reason}: ${resolved.detail}` };
  }
}
