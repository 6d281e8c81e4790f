import { createPrivateKey, X509Certificate } from 'node:crypto';
import { basename } from 'node:path';
import { InterlockError } from '../../core/errors.js';
import { listed } from '../audit/findings.js';
import { listFolders, PARTIAL_MARK } from '../audit/folders.js';
import { readBounded } from '../documents/files.js';
import { stagedAnew } from './staging.js';
import { loadVerified } from './verified.js';

export interface Exported {
  keystore: string;
  /** The enclaves whose keys it holds. */
  enclaves: string[];
  /** Whether it has every enclave's public files, which an audit needs. */
  complete: boolean;
}

const PUBLIC_FILES = /^(cert|crl|(identity|permissions)_ca\.cert)\.pem$|^(permissions|governance)\.xml$|\.(p7s|smime)/;

/** Copies what one host needs: these enclaves, and with `allPublic` the public files of the rest. No CA key leaves. */
export async function exportKeystore(
  source: string,
  target: string,
  enclaves: string[],
  allPublic = false,
): Promise<Exported> {
  const keystore = await loadVerified(source);
  const own = new Set(enclaves);
  const unknown = enclaves.find((name) => !keystore.enclaves.has(name));
  if (unknown !== undefined) {
    throw new InterlockError(
      'usage',
      `${source} has no enclave ${unknown}; it has ${listed([...keystore.enclaves.keys()])}`,
    );
  }
  const shared = keystore.faults.find(({ code }) => code === 'shared-key');
  if (shared)
    throw new InterlockError('refused', `${shared.file}: ${shared.message} Run \`interlock keystore harden\`.`);
  const complete = allPublic || own.size === keystore.enclaves.size;
  const folders = listFolders(`${source}/enclaves`, (error) => {
    throw error;
  });

  return stagedAnew(source, target, (stage) => {
    const copyPublic = (from: string, to: string) => {
      const content = readBounded(from);
      if (content.includes('PRIVATE KEY-----'))
        throw new InterlockError('refused', `${from} holds a private key; remove it`);
      stage.file(to, content);
    };
    for (const { file } of keystore.authorities) copyPublic(file, `public/${basename(file)}`);
    for (const { name, path, files } of folders) {
      const whole = complete || own.has(name);
      for (const file of files.keys()) {
        const wanted = whole ? PUBLIC_FILES.test(file) : name === '/' && /^governance\.(p7s|xml)$/.test(file);
        if (wanted) copyPublic(`${path}/${file}`, `enclaves${name}/${file}`);
      }
      if (own.has(name)) stage.file(`enclaves${name}/key.pem`, ownKey(path), 0o600);
    }
    if (!complete)
      stage.file(`enclaves/${PARTIAL_MARK}`, 'This copy lacks other enclaves, so nothing can be proven from it.\n');
    return { keystore: target, enclaves: [...own], complete };
  });
}

/** The key is written anew, so that nothing else in its file leaves with it. */
function ownKey(folder: string): string | Buffer {
  const pem = readBounded(`${folder}/key.pem`);
  try {
    const key = createPrivateKey(pem);
    if (new X509Certificate(readBounded(`${folder}/cert.pem`)).checkPrivateKey(key))
      return key.export({ type: 'pkcs8', format: 'pem' });
  } catch {
    // Refused below.
  }
  throw new InterlockError('unreadable', `${folder}/key.pem is not the unencrypted key of the cert.pem beside it`);
}
