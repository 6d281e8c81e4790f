import { existsSync, realpathSync } from 'node:fs';
import { basename, join } from 'node:path';
import { InterlockError, messageOf } from '../../core/errors.js';
import { type Code, listed } from '../audit/findings.js';
import { type Enclave, type Keystore, loadKeystore } from '../audit/keystore.js';
import { readBounded } from '../documents/files.js';
import { parsePermissions } from '../documents/permissions.js';
import { readMessage } from '../documents/smime.js';
import { loadAuthority, type SigningIdentity } from './certificates.js';
import { REGISTER_FILE, type Register, SHARED_FILES } from './layout.js';
import { UNVERIFIABLE } from './verified.js';

const BEYOND_REPAIR: Code[] = ['shared-ca', 'shared-key', 'bad-certificate', 'expired-certificate'];

export const commonNameOf = ({ subject = '' }: Enclave): string => subject.replace(/^CN=/, '');

/** A keystore that is about to be written again. */
export class ExistingKeystore {
  readonly identityCa: SigningIdentity;
  readonly permissionsCa: SigningIdentity;
  readonly register: Register;

  /** Refuses where going on would lose an enclave, or leave a keystore that cannot be proven. */
  static async open(folder: string, wanted: Set<string>): Promise<ExistingKeystore> {
    const keystore = await loadKeystore(folder);
    const refuse = (message: string) => new InterlockError('refused', message);
    const hopeless = keystore.faults.find(({ code }) => BEYOND_REPAIR.includes(code));
    if (hopeless) {
      throw refuse(
        `${hopeless.file}: ${hopeless.message} Write to a new folder, or run \`interlock keystore harden\`.`,
      );
    }
    const broken = [...keystore.enclaves.values()].find(({ certificate }) => !certificate);
    if (broken) throw refuse(`${broken.folder}/cert.pem cannot be read; restore it, or delete that enclave's files`);
    const dropped = [...keystore.enclaves.keys()].filter((name) => !wanted.has(name));
    if (dropped.length > 0) {
      throw refuse(
        `${folder} holds ${listed(dropped)}, which the policy lacks. Add each to the policy, or to revoke it, ` +
          `delete its files under ${join(folder, 'enclaves')} and run this again`,
      );
    }
    return new ExistingKeystore(keystore);
  }

  private constructor(readonly keystore: Keystore) {
    this.identityCa = this.authority('identity');
    this.permissionsCa = this.authority('permissions');
    const { issued, granted } = this.readRegister();
    this.register = { issued: [...issued, ...[...keystore.enclaves.values()].map(commonNameOf)], granted };
  }

  get domain(): number | undefined {
    return this.keystore.governance?.readings.spec[0]?.domains[0]?.[0];
  }

  /** Whether a signed file has just this text. */
  holds(document: { file: string } | undefined, xml: string): boolean {
    if (!document) return false;
    return readMessage(readBounded(document.file), document.file).xml.replaceAll('\r', '') === xml;
  }

  /** The shared files that an enclave lacks, or has a copy of in place of a link. */
  unlinked({ folder }: Enclave): string[] {
    const real = (file: string) => existsSync(file) && realpathSync.native(file);
    return SHARED_FILES.filter((shared) => {
      const own = real(`${folder}/${basename(shared)}`);
      return !own || own !== real(join(this.keystore.path, shared));
    });
  }

  /** Why something signed until now must stop being valid, once each subject has the given permissions. */
  async narrowing(
    governance: string,
    plans: { name: string; subject: string; xml: string }[],
  ): Promise<string | undefined> {
    const { keystore } = this;
    const present = new Set([...keystore.enclaves.values()].map(commonNameOf));
    const gone = this.register.granted.filter((name) => !present.has(name));
    if (gone.length > 0) return `the files of ${listed(gone)} were deleted`;
    const unknown = keystore.faults.find(({ code }) => code !== 'bad-crl' && UNVERIFIABLE.includes(code));
    if (unknown) return `${unknown.file} cannot be verified`;
    const governances = new Set([keystore, ...keystore.enclaves.values()].map((each) => each.governance));
    if (![...governances].every((each) => this.holds(each, governance))) return 'the governance or the domain changed';
    const { grantWidenings } = await import('../diff/diff.js');
    const enclaves = new Map(plans.map(({ name, subject }) => [name, { name, subject }]));
    const permissions = plans.map(({ name, xml }) => parsePermissions(xml, name));
    const [lost] = grantWidenings({ ...keystore, enclaves, permissions }, keystore);
    return lost?.message.replace(' can ', ' may no longer ');
  }

  private authority(role: string): SigningIdentity {
    const read = (file: string) => readBounded(join(this.keystore.path, file)).toString();
    try {
      return loadAuthority({
        certificate: read(`public/${role}_ca.cert.pem`),
        key: read(`private/${role}_ca.key.pem`),
      });
    } catch (cause) {
      const message = `cannot sign as the ${role} CA (${messageOf(cause)}); run this where the CA keys are, or write to a new folder`;
      throw new InterlockError('refused', `${this.keystore.path}: ${message}`, { cause });
    }
  }

  private readRegister(): Register {
    const file = join(this.keystore.path, REGISTER_FILE);
    if (!existsSync(file)) return { issued: [], granted: [] };
    try {
      const { issued, granted } = JSON.parse(new TextDecoder().decode(readBounded(file)));
      return { issued: issued.map(String), granted: granted.map(String) };
    } catch (cause) {
      throw new InterlockError('unreadable', `${file} is damaged; restore it, or write to a new folder`, { cause });
    }
  }
}
