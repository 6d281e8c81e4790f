import { proofsOf } from '../core/boundary/proofs.js';
import type { Domain } from '../core/domain.js';
import { isolationWarnings } from '../core/manifest/isolation.js';
import type { Manifest } from '../core/manifest/schema.js';
import { compilePolicy, type Policy } from '../core/policy/compile.js';
import type { Problem } from '../core/validator.js';
import { readManifest } from '../deployment/manifest/read.js';
import { Domains } from './domains.js';

const ENTRANCES = ['ros2', 'unix', 'http'];

/** Reads a manifest, compiles its policy and checks each provider's configuration, as the runtime will. */
export async function compileManifest(
  dir: string,
  path: string,
  own?: Domain[],
): Promise<{ policy: Policy; warnings: string[] }> {
  const { manifest, file } = readManifest(path);
  const loaded = new Domains(dir, own);
  const domains = await loaded.for(manifest);
  const { policy, problems } = compilePolicy(manifest, domains);
  file.refuse([...problems, ...entranceProblems(manifest)]);
  file.refuse(domains.flatMap((domain) => [...(domain.check?.(manifest) ?? [])]));
  file.refuse([...providerProblems(manifest, domains)]);
  loaded.close();
  return { policy, warnings: [...isolationWarnings(manifest)].map((warning) => file.describe(warning)) };
}

function* entranceProblems({ proposers }: Manifest): Generator<Problem> {
  for (const [id, { via }] of Object.entries(proposers)) {
    if (via && !ENTRANCES.includes(via))
      yield { path: ['proposers', id, 'via'], message: `must be one of ${ENTRANCES.join(', ')}` };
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
