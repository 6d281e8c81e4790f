import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAuthority } from '../../dist/sros2/keystore/certificates.js';
import { governanceXml, permissionsXml } from '../../dist/sros2/keystore/documents.js';
import { signSmime } from '../../dist/sros2/keystore/sign.js';
import { writeKeystore } from '../../dist/sros2/keystore/write.js';
import { scratch } from './process.js';

/** Grants in DDS names, with the discovery topic that every node needs. */
export function grants(publish = [], subscribe = []) {
  return { publish: ['ros_discovery_info', ...publish], subscribe: ['ros_discovery_info', ...subscribe] };
}

/** A keystore on which only /adapter can publish /cmd_vel. */
export const ROBOT = {
  '/adapter': grants(['rt/cmd_vel'], ['rt/proposal']),
  '/planner': grants(['rt/proposal']),
  '/base': grants([], ['rt/cmd_vel']),
};

/** Writes a real keystore, and gives the means to alter it as its owner could. */
export async function testKeystore(enclaves = ROBOT, path = join(scratch(), 'keystore')) {
  await writeKeystore(path, enclaves, { domain: 0 });
  const read = (file) => readFileSync(join(path, file), 'utf8');
  const keystore = {
    path,
    read,
    file: (file) => join(path, file),
    /** Replaces a file, and not what it links to. */
    write(file, text, mode = 0o644) {
      rmSync(join(path, file), { force: true });
      writeFileSync(join(path, file), text, { mode });
    },
    ca: (name) =>
      loadAuthority({ certificate: read(`public/${name}_ca.cert.pem`), key: read(`private/${name}_ca.key.pem`) }),
    sign(stem, xml, signer = keystore.ca('permissions')) {
      keystore.write(`${stem}.xml`, xml);
      keystore.write(`${stem}.p7s`, signSmime(signer, xml));
    },
    grant(enclave, topics, edit = (xml) => xml, validity = undefined) {
      keystore.sign(`enclaves${enclave}/permissions`, edit(permissionsXml(`CN=${enclave}`, topics, 0, validity)));
    },
    /** Signs governance with some settings changed, for the whole keystore or for one enclave. */
    govern(settings, enclave = '') {
      const change = (xml, [name, value]) => xml.replace(new RegExp(`(<${name}>)[^<]*`), `$1${value}`);
      keystore.sign(`enclaves${enclave}/governance`, Object.entries(settings).reduce(change, governanceXml(0)));
    },
  };
  return keystore;
}
