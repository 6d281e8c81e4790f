import { InterlockError } from '../../core/errors.js';
import { isEnclaveName } from '../grants.js';
import { createAuthority, issueCertificate, type SigningIdentity, type Validity } from './certificates.js';
import { signSmime } from './sign.js';
import type { StagedFiles } from './staging.js';

/** The common names that the identity CA has ever issued, and those that the permissions CA has signed grants for. */
export interface Register {
  issued: string[];
  granted: string[];
}

export const REGISTER_FILE = 'private/register.json';

/** The files that every enclave links to, by their place in the keystore. */
export const SHARED_FILES = [
  'public/identity_ca.cert.pem',
  'public/permissions_ca.cert.pem',
  'enclaves/governance.p7s',
];

export function checkEnclaveName(name: string): void {
  if (!isEnclaveName(name))
    throw new InterlockError('usage', `"${name}" is no enclave name; write it like /robot/planner`);
}

/** Writes the parts of the standard SROS 2 layout. */
export class KeystoreLayout {
  private readonly identityCa: SigningIdentity;
  private readonly permissionsCa: SigningIdentity;

  /** Makes each CA that it is not given. */
  constructor(
    private readonly stage: StagedFiles,
    kept: { identityCa?: SigningIdentity; permissionsCa?: SigningIdentity } = {},
  ) {
    stage.folder('public');
    stage.folder('enclaves');
    stage.folder('private', 0o700);
    this.identityCa = kept.identityCa ?? this.authority('identity');
    this.permissionsCa = kept.permissionsCa ?? this.authority('permissions');
  }

  governance(xml: string): void {
    this.signed('enclaves/governance', xml);
  }

  identity(enclave: string, commonName: string, validity?: Validity): void {
    const { certificate, key } = issueCertificate(this.identityCa, commonName, validity);
    this.stage.file(`enclaves${enclave}/cert.pem`, certificate);
    this.stage.file(`enclaves${enclave}/key.pem`, key, 0o600);
    for (const shared of SHARED_FILES) this.link(enclave, shared);
  }

  permissions(enclave: string, xml: string): void {
    this.signed(`enclaves${enclave}/permissions`, xml);
  }

  link(enclave: string, shared: string): void {
    const name = shared.slice(shared.indexOf('/') + 1);
    const up = '../'.repeat(enclave.split('/').filter(Boolean).length);
    const target = shared.startsWith('public/') ? `${up}../${shared}` : `${up}${name}`;
    if (target !== name) this.stage.link(`enclaves${enclave}/${name}`, target);
  }

  register(register: Register): void {
    this.stage.file(REGISTER_FILE, `${JSON.stringify(register, null, 2)}\n`, 0o600);
  }

  private authority(role: string): SigningIdentity {
    const authority = createAuthority(`Interlock ${role} CA`);
    this.stage.file(`public/${role}_ca.cert.pem`, authority.certificate);
    this.stage.file(`private/${role}_ca.key.pem`, authority.key, 0o600);
    return authority;
  }

  private signed(path: string, xml: string): void {
    this.stage.file(`${path}.xml`, xml);
    this.stage.file(`${path}.p7s`, signSmime(this.permissionsCa, xml));
  }
}
