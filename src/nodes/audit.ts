import type { Validation } from '../core/boundary/provider.js';
import { systemClock } from '../core/clock.js';
import type { Domain } from '../core/domain.js';
import { targetName } from '../core/manifest/parties.js';
import type { Fault } from '../core/protocol/reasons.js';
import { monitorsOf } from '../core/runtime/active-bundle.js';
import { layout } from '../deployment/files.js';
import { readManifest } from '../deployment/manifest/read.js';
import { withDomains } from './domains.js';

export interface BoundaryAudit {
  boundary: string;
  target: string;
  proven: boolean;
  validation: Validation;
}

/** Proves every boundary of the folder's manifest, under the strictest requirements whatever it asks for. */
export async function auditDeployment(
  dir: string,
  at?: number | Date,
  extensions?: Domain[],
): Promise<BoundaryAudit[]> {
  const { manifest } = readManifest(layout.manifest(dir));
  for (const { requirements } of manifest.execution_boundaries) {
    Object.assign(requirements, { exclusive: true, proposer_blocked: true, preflight_validation: 'required' });
  }
  const settings = { dir, extensions, at: at === undefined ? undefined : Number(at) };
  return withDomains(settings, manifest, (domains) => {
    const audits = monitorsOf(manifest, domains, systemClock).map(async (monitor) => {
      const fault = await monitor.preflight();
      const validation = monitor.validation ?? unanswered(fault as Fault, layout.manifest(dir));
      return { boundary: monitor.boundary.id, target: targetName(monitor.boundary), proven: !fault, validation };
    });
    return Promise.all(audits);
  });
}

/** The validation of a boundary whose provider gave none. */
function unanswered({ reason, detail }: Fault, file: string): Validation {
  const code = reason.endsWith('invalid') ? 'invalid-configuration' : 'provider-unavailable';
  const fix = "Correct the boundary's protection, or restore what its provider needs.";
  return {
    valid: false,
    exclusive: false,
    proposerBlocked: false,
    adapterAuthorized: false,
    writers: [],
    findings: [{ code, blocking: true, file, line: null, message: `${reason}: ${detail}`, fix }],
    assumptions: [],
  };
}
