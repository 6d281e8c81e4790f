import assert from 'node:assert/strict';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { interlock, scratch } from '../../support/process.js';
import { audit, filesOf, keystoreOf, modeOf, node, ROBOT, read, tree } from './support.js';

function exported(keystore, ...flags) {
  const folder = join(scratch(), 'host');
  const { status, stderr } = interlock(['keystore', 'export', keystore, folder, ...flags]);
  const keys = () =>
    Object.entries(filesOf(folder)).flatMap(([path, text]) => (text.includes('PRIVATE KEY') ? path : []));
  return { folder, status, stderr, keys };
}

describe('keystore export', () => {
  it("gives a host its own key, and not a nested enclave's, the root's or a CA's", async () => {
    const keystore = await keystoreOf({ ...ROBOT, '/': node(), '/planner/gate': node() });
    const { folder, keys } = exported(keystore, '--enclave', '/planner');
    assert.deepEqual(keys(), ['enclaves/planner/key.pem']);
    assert.equal(modeOf(folder, keys()[0]), 0o600);
    assert.equal(readdirSync(join(folder, 'enclaves/planner')).length, 7);
    assert(!existsSync(join(folder, 'enclaves/adapter')));
  });

  it('can be audited only with every public file, so that no writer is missed', async () => {
    const keystore = await keystoreOf({ ...ROBOT, '/teleop': node(['rt/cmd_vel']) });
    const partial = audit(exported(keystore, '--enclave', '/adapter', '--enclave', '/planner').folder);
    assert.equal(partial.proven, false);
    assert.match(JSON.stringify(partial.findings), /partial-export.*--all-public/);
    const { folder, keys } = exported(keystore, '--enclave', '/adapter', '--all-public');
    assert.deepEqual([keys(), audit(folder).writers], [['enclaves/adapter/key.pem'], ['/adapter', '/teleop']]);
  });

  it('makes a copy without keys that is proven like the original', async () => {
    const { folder, keys } = exported(await keystoreOf(), '--all-public');
    assert.deepEqual([keys(), audit(folder).proven], [[], true]);
  });

  it('refuses an unknown enclave, and a key that is in the wrong file', async () => {
    const keystore = await keystoreOf();
    assert.match(exported(keystore, '--enclave', '/nobody').stderr, /has no enclave \/nobody/);
    const caKey = read(keystore, 'private/identity_ca.key.pem');
    tree({ 'enclaves/planner/key.pem': caKey, 'enclaves/base/permissions.xml': caKey }, keystore);
    for (const [enclave, message] of [
      ['/planner', /not the unencrypted key of/],
      ['/base', /holds a private key/],
    ]) {
      const { folder, status, stderr } = exported(keystore, '--enclave', enclave);
      assert.match(stderr, message);
      assert(status > 0 && !existsSync(folder));
    }
  });
});
