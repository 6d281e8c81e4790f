import { lstatSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { InterlockError } from '../../core/errors.js';
import type { Manifest } from '../../core/manifest/schema.js';
import { type Grants, requiredGrants, unite } from '../grants.js';
import { grantsOfPolicy, readPolicyFile } from '../policy-file.js';
import { type Written, writeKeystore } from './write.js';

/** Writes each keystore that the manifest names, from what it requires and from the folder's `policy.xml`. */
export async function createFromDeployment(dir: string, manifest: Manifest): Promise<Written[]> {
  const keystores = keystoresOf(dir, manifest);
  if (keystores.size === 0) return [];
  const policy = join(dir, 'policy.xml');
  const present = lstatSync(policy, { throwIfNoEntry: false });
  const enclaves: Record<string, Grants> = present ? grantsOfPolicy(readPolicyFile(policy)) : {};
  for (const [name, needs] of Object.entries(requiredGrants(manifest))) {
    enclaves[name] = { ...enclaves[name], ...unite([needs, enclaves[name] ?? needs]) };
  }
  // The runtime works without it, and with it can tell how old a message with a simulated stamp is.
  const runtime = enclaves[manifest.runtime.identity] as Grants;
  if (!runtime.subscribe.includes('rt/clock')) runtime.subscribe.push('rt/clock');
  const written: Written[] = [];
  for (const [folder, domain] of keystores) written.push(await writeKeystore(folder, enclaves, { domain }));
  return written;
}

function keystoresOf(dir: string, manifest: Manifest): Map<string, number> {
  const domains = new Map<string, number>();
  for (const { id, protection, channel_protection } of manifest.execution_boundaries) {
    for (const each of [protection, channel_protection]) {
      if (each?.provider !== 'builtin.sros2') continue;
      const { keystore, domain = 0 } = each.configuration;
      const refuse = (problem: string) => new InterlockError('usage', `boundary ${id}: ${problem}`);
      if (typeof keystore !== 'string' || typeof domain !== 'number') {
        throw refuse('write the configuration like { keystore: keystore, domain: 0 }');
      }
      const folder = resolve(dir, keystore);
      if ((domains.get(folder) ?? domain) !== domain) throw refuse(`give domain ${domain} a keystore of its own`);
      domains.set(folder, domain);
    }
  }
  return domains;
}
