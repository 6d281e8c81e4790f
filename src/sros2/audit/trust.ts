import { createPublicKey, type KeyObject } from 'node:crypto';
import { type Certificate, isSignedWith, type RevocationList } from '../documents/certificate.js';
import { type AuditFault, dateOf, EXPIRY_WARNING_MS, fault } from './findings.js';

export interface Authority extends Certificate {
  key: KeyObject;
}

export function authorityOf(certificate: Certificate): Authority {
  const key = createPublicKey({ key: Buffer.from(certificate.publicKey, 'base64'), format: 'der', type: 'spki' });
  return { ...certificate, key };
}

/** Two roots with different keys. If an enclave's certificate chains to the permissions CA, it can sign its own grants. */
export function checkAuthorities(
  identity: Authority | undefined,
  permissions: Authority | undefined,
  at: number,
): AuditFault[] {
  const faults: AuditFault[] = [];
  for (const authority of [identity, permissions]) {
    if (!authority) continue;
    faults.push(...dateFaults(authority, at));
    if (!isSignedWith(authority, authority.key)) {
      const message = 'This CA is not self-signed with SHA-256 or better, so the two CAs may share a parent.';
      faults.push(fault('shared-ca', authority, message));
    }
  }
  if (identity && permissions && identity.key.equals(permissions.key)) {
    const message = 'One CA signs both identities and permissions, so any enclave can sign its own permissions.';
    faults.push(fault('shared-ca', permissions, message));
  }
  return faults;
}

export function checkCertificate(
  certificate: Certificate,
  issuer: Authority | undefined,
  at: number,
  enclave: string,
): AuditFault[] {
  const faults = dateFaults(certificate, at, enclave);
  if (certificate.isAuthority) {
    faults.push(
      fault('bad-certificate', certificate, `The certificate of ${enclave} is a CA's: it can issue others.`, enclave),
    );
  }
  if (issuer && !(certificate.issuer === issuer.name && isSignedWith(certificate, issuer.key))) {
    const message = `The identity CA did not sign the certificate of ${enclave}, or not with SHA-256 or better.`;
    faults.push(fault('bad-certificate', certificate, message, enclave));
  }
  return faults;
}

/** With a list that it cannot verify, a participant refuses everyone. */
export function checkRevocationList(
  list: RevocationList,
  issuer: Authority | undefined,
  at: number,
  enclave: string,
): AuditFault[] {
  if (issuer && !(list.issuer === issuer.name && isSignedWith(list, issuer.key))) {
    return [fault('bad-crl', list, 'The identity CA did not sign this revocation list.', enclave)];
  }
  const current = list.notBefore <= at && at <= list.notAfter;
  return current ? [] : [fault('bad-crl', list, 'This revocation list is outside its dates.', enclave)];
}

/** Whoever holds a key is everyone whose certificate has it. */
export function sharedKeys(
  authorities: Authority[],
  enclaves: { name: string; certificate?: Certificate }[],
): AuditFault[] {
  const holders = new Map(authorities.map(({ publicKey, file }) => [publicKey, file]));
  return enclaves.flatMap(({ name, certificate }) => {
    if (!certificate) return [];
    const other = holders.get(certificate.publicKey);
    holders.set(certificate.publicKey, other ?? certificate.file);
    return other ? [fault('shared-key', certificate, `${name} has the same key as ${other}.`, name)] : [];
  });
}

function dateFaults(certificate: Certificate, at: number, enclave?: string): AuditFault[] {
  const { notBefore, notAfter } = certificate;
  const say = (code: AuditFault['code'], what: string) => [
    fault(code, certificate, `The certificate of ${enclave ?? 'this CA'} ${what}.`, enclave),
  ];
  if (at < notBefore) return say('expired-certificate', `is not valid before ${dateOf(notBefore)}`);
  if (at >= notAfter) return say('expired-certificate', `expired at ${dateOf(notAfter)}`);
  return at >= notAfter - EXPIRY_WARNING_MS ? say('expires-soon', `expires at ${dateOf(notAfter)}`) : [];
}
