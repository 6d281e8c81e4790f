import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { InterlockError } from '../../core/errors.js';
import { unreadable } from '../documents/files.js';
import { eachModel } from '../documents/models.js';
import type { Grant, GrantRule } from '../documents/permissions.js';
import { SIDES } from '../grants.js';
import { type PolicyEnclave, readPolicyFile } from '../policy-file.js';
import { fault } from './findings.js';
import { type Keystore, type LoadOptions, loadKeystore } from './keystore.js';

const CAVEAT =
  'This is an unsigned policy, which proves nothing about a deployment: no signature, certificate, key or governance was checked.';

/** Opens what a user names: a keystore's folder, or an unsigned SROS 2 policy file. */
export async function openSource(path: string, options: LoadOptions = {}): Promise<Keystore> {
  if (isFolder(path)) {
    if (existsSync(join(path, 'enclaves'))) return loadKeystore(path, options);
    throw new InterlockError('usage', `${path} is not an SROS 2 keystore: give the folder that holds enclaves/`);
  }
  if (options.superseded?.length) throw new InterlockError('usage', 'older permissions need a keystore, not a policy');
  const enclaves = readPolicyFile(path).map((enclave) => {
    const grants = [grantOf(enclave)];
    const permissions = { file: enclave.file, readings: eachModel(() => grants), irregularities: [] };
    return { name: enclave.path, subject: `CN=${enclave.path}`, permissions };
  });
  return {
    path,
    signed: false,
    at: options.at ?? Date.now(),
    enclaves: new Map(enclaves.map((enclave) => [enclave.name, enclave])),
    permissions: enclaves.map(({ permissions }) => permissions),
    authorities: [],
    faults: [fault('unsigned-policy', { file: path }, CAVEAT)],
  };
}

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch (error) {
    throw unreadable(path, error);
  }
}

/** The grant that `ros2 security` would sign, for any domain and time. */
function grantOf({ path, line, entries }: PolicyEnclave): Grant {
  const rule = (allow: boolean): GrantRule => ({
    allow,
    line,
    domains: [[0, Infinity]],
    criteria: SIDES.map((operation) => ({
      operation,
      topics: entries
        .filter((entry) => entry.allow === allow && entry.operation === operation)
        .map(({ pattern, file, line }) => ({ pattern, file, line })),
      partitions: [],
      tagged: false,
    })),
  });
  return {
    line,
    subject: `CN=${path}`,
    notBefore: { utc: -Infinity, wall: -Infinity },
    notAfter: { utc: Infinity, wall: Infinity },
    rules: [rule(false), rule(true)],
    defaultAllow: false,
    defaultLine: line,
  };
}
