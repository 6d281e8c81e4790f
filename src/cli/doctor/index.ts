import { existsSync } from 'node:fs';
import type { Finding } from '../../core/boundary/provider.js';
import { messageOf } from '../../core/errors.js';
import type { Bundle } from '../../core/manifest/bundle.js';
import { readBundle } from '../../deployment/bundles/read.js';
import { layout } from '../../deployment/files.js';
import { liveStatus } from '../../http/status/client.js';
import type { DriverName } from '../../ros2/drivers/driver.js';
import { networkOf } from '../../sros2/names.js';
import { environmentFindings } from './environment.js';
import { bundleFindings, proofFindings, robotGrantFindings } from './files.js';
import { guarded, problem } from './finding.js';
import { graphFindings } from './graph.js';
import { signatureFindings } from './signatures.js';

export interface DoctorOptions {
  driver?: DriverName;
  /** How long to watch the live graph. 0 leaves out all that needs running nodes. */
  waitMs: number;
}

const AGAIN = 'Correct that, and run this again for the checks that depend on it.';

/** Says what is wrong with a deployment, this shell and the running robot. Problems come before remarks. */
export async function diagnose(dir: string, { driver, waitMs }: DoctorOptions): Promise<Finding[]> {
  let bundle: Bundle;
  try {
    bundle = readBundle(dir);
  } catch (error) {
    if (!existsSync(layout.manifest(dir))) throw error;
    return [problem('no-bundle', messageOf(error), AGAIN)];
  }
  const { manifest } = bundle;
  const findings = await guarded('manifest', AGAIN, async () => [
    ...(await bundleFindings(dir, bundle)),
    ...(await proofFindings(dir)),
  ]);
  findings.push(...(await guarded('trust', AGAIN, () => signatureFindings(dir, bundle))));
  if (waitMs > 0) findings.push(...(await runtimeFindings(dir, bundle)));

  const network = networkOf(dir, manifest.execution_boundaries);
  if (network) {
    findings.push(
      ...(await environmentFindings(network, driver)),
      ...(await guarded('keystore', AGAIN, () => robotGrantFindings(dir, manifest, network))),
    );
    const options = { ...network, dir, manifest, driver, waitMs };
    if (waitMs > 0) findings.push(...(await guarded('driver', AGAIN, () => graphFindings(options))));
  }
  const distinct = new Map(findings.map((finding) => [`${finding.file} ${finding.message}`, finding]));
  return [...distinct.values()].sort((one, other) => Number(other.blocking) - Number(one.blocking));
}

/** What the runtime says of itself, if one runs from this folder. */
async function runtimeFindings(dir: string, { digest }: Bundle): Promise<Finding[]> {
  const status = await liveStatus(dir);
  if (!status) return [];
  const findings = status.boundaries
    .filter(({ healthy }) => !healthy)
    .map(({ id, reason, detail }) =>
      problem(
        'unhealthy',
        `Boundary ${id} authorizes nothing: ${reason}: ${detail}`,
        'It resumes once that is mended.',
      ),
    );
  for (const { target, held } of status.boundaries) {
    if (held) findings.push(problem('held', `${target} is held: ${held}`, 'See `interlock resume --help`.'));
  }
  if (status.policy_digest === digest) return findings;
  const why = status.bundle_refused ?? 'it has not taken up the active bundle';
  return [...findings, problem('bundle-refused', `The runtime keeps version ${status.policy_version}: ${why}`, AGAIN)];
}
