import { createRequire } from 'node:module';
import { join } from 'node:path';
import type * as Certificates from '../../../sros2/documents/certificate.js';
import { can } from '../../../sros2/documents/evaluate.js';
import { readBounded, readGovernance, readPermissions } from '../../../sros2/documents/files.js';
import type { NodeOptions } from '../driver.js';

/** Throws if Fast DDS would refuse a subscription to the topic. */
export type ReadCheck = (topic: string) => void;

/**
 * On Humble, rmw_fastrtps crashes the process when DDS Security refuses a subscription, so it must not be asked.
 * The documents are read once, and DDS remains what enforces them.
 */
export function readCheckOf({ domain, security: { keystore, enclave } }: NodeOptions): ReadCheck {
  // This loads pkijs, which an adapter that starts only to publish a stop should not wait for.
  const { parseCertificate }: typeof Certificates = createRequire(import.meta.url)(
    '../../../sros2/documents/certificate.js',
  );
  const path = (name: string): string => join(keystore, 'enclaves', enclave, name);
  const { subject } = parseCertificate(readBounded(path('cert.pem')), path('cert.pem'));
  const permissions = readPermissions(path('permissions.p7s'));
  const governance = readGovernance(path('governance.p7s'));
  return (topic) => {
    const question = { operation: 'subscribe', topic: `rt${topic}`, subject, domain, at: Date.now() } as const;
    const { allowed, reason } = can(permissions, question, governance).verdicts.fastdds;
    if (!allowed) throw new Error(reason);
  };
}
