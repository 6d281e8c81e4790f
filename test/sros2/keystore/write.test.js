import assert from 'node:assert/strict';
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { chmodSync, cpSync, existsSync, mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { loadKeystore } from '../../../dist/sros2/audit/keystore.js';
import { MODELS } from '../../../dist/sros2/documents/models.js';
import { subjectMatch } from '../../../dist/sros2/documents/subject.js';
import { createAuthority, issueCertificate } from '../../../dist/sros2/keystore/certificates.js';
import { CommonNames } from '../../../dist/sros2/keystore/subjects.js';
import { writeKeystore } from '../../../dist/sros2/keystore/write.js';
import { scratch } from '../../support/process.js';
import { audit, filesOf, keystoreOf, modeOf, node, ROBOT, read, stockKeystore, tree } from './support.js';

const faultsOf = async (keystore, options) => (await loadKeystore(keystore, options)).faults.map(({ code }) => code);
const changed = (before, after) => Object.keys(before).filter((path) => before[path] !== after[path]);

describe('a new keystore', () => {
  it('is proven as it stands, with private keys that only their owner reads', async () => {
    const keystore = await keystoreOf({ ...ROBOT, '/': node(), '/planner/gate': node() });
    assert.deepEqual(audit(keystore).findings, []);
    assert.equal(modeOf(keystore, 'private'), 0o700);
    const keys = Object.keys(filesOf(keystore)).filter((path) => path.endsWith('key.pem'));
    assert.deepEqual(
      keys.map((path) => modeOf(keystore, path)),
      Array(7).fill(0o600),
    );
    assert.deepEqual(readdirSync(keystore), ['enclaves', 'private', 'public']);
  });

  it('has certificates and keys that OpenSSL reads, whatever their dates and leading bytes', () => {
    const ca = createAuthority('ca');
    const { publicKey } = new X509Certificate(ca.certificate);
    for (let year = 1980; year < 2480; year++) {
      const notAfter = new Date(Date.UTC(year, 5, 1));
      const { certificate, key } = issueCertificate(
        ca,
        [
          ['O', 'Größe'],
          ['CN', '/a'],
        ],
        { notBefore: new Date(0), notAfter },
      );
      const x509 = new X509Certificate(certificate);
      assert(x509.verify(publicKey) && x509.checkPrivateKey(createPrivateKey(key)) && !x509.ca);
      assert.deepEqual([x509.subject, new Date(x509.validTo)], ['O=Größe\nCN=/a', notAfter]);
    }
  });

  it("keeps SROS 2's subjects, except where a grant could be borrowed", () => {
    const names = new CommonNames();
    const chosen = ['/left/arm', '/right/arm', '/arm/left', '/arm', '/'].map((name) => names.choose(name));
    assert.deepEqual(chosen, ['/left/arm', '/right/arm', 'enclave.arm.left', 'enclave.arm', 'enclave']);
    const path = fc
      .array(fc.constantFrom('a', 'b', 'c', 'd', 'enclave'), { maxLength: 8 })
      .map((parts) => `/${parts.join('/')}`);
    const property = fc.property(fc.array(path), (paths) => {
      const fresh = new CommonNames();
      const subjects = paths.map((name) => `CN=${fresh.choose(name)}`);
      const matches = (subject, model) => subjects.filter((granted) => subjectMatch(granted, subject, model) !== 'no');
      for (const subject of subjects) for (const model of MODELS) assert.deepEqual(matches(subject, model), [subject]);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  it('is not begun for a bad name or domain', async () => {
    const folder = join(scratch(), 'keystore');
    await assert.rejects(writeKeystore(folder, { '/../x': node() }), /no enclave name/);
    await assert.rejects(writeKeystore(folder, ROBOT, { domain: 233 }), /from 0 to 232/);
    assert(!existsSync(folder));
  });
});

describe('writing a keystore again', () => {
  let keystore;
  let before;
  beforeEach(async () => {
    keystore = await keystoreOf(ROBOT, 7);
    before = filesOf(keystore);
  });

  it('changes nothing for the same grants, and keeps the domain', async () => {
    const { domain, unchanged } = await writeKeystore(keystore, ROBOT);
    assert.deepEqual([domain, unchanged.length, filesOf(keystore)], [7, 3, before]);
  });

  it('touches only the widened enclave, and leaves other files and modes alone', async () => {
    tree({ 'enclaves/planner/notes.txt': 'mine' }, keystore);
    chmodSync(join(keystore, 'enclaves/planner'), 0o750);
    const written = await writeKeystore(keystore, { ...ROBOT, '/planner': node(['rt/pl*']), '/planner/gate': node() });
    assert.deepEqual([written.rotated, written.updated, written.created], [null, ['/planner'], ['/planner/gate']]);
    const documents = ['enclaves/planner/permissions.p7s', 'enclaves/planner/permissions.xml'];
    assert.deepEqual(changed(before, filesOf(keystore)), [...documents, 'private/register.json']);
    assert.deepEqual(
      [read(keystore, 'enclaves/planner/notes.txt'), modeOf(keystore, 'enclaves/planner')],
      ['mine', 0o750],
    );
    assert.match(read(keystore, 'enclaves/planner/gate/permissions.xml'), /CN=enclave\.planner\.gate</);
    assert.deepEqual(await faultsOf(keystore), []);
  });

  const NARROWER = {
    'a topic is dropped': [{ '/planner': node() }, {}, /\/planner may no longer publish rt\/plan/],
    'a denial is added': [
      { '/planner': { ...node(['rt/*']), deny: { publish: ['rt/p*'], subscribe: [] } } },
      {},
      /rt\/plan/,
    ],
    'the domain changes': [{}, { domain: 8 }, /domain changed/],
  };
  for (const [what, [grants, options, reason]] of Object.entries(NARROWER)) {
    it(`voids what was signed before, and keeps every identity, when ${what}`, async () => {
      assert.match((await writeKeystore(keystore, { ...ROBOT, ...grants }, options)).rotated, reason);
      assert.deepEqual(
        changed(before, filesOf(keystore)).filter((path) => !/permissions|governance/.test(path)),
        [],
      );
      const superseded = [join(tree({ 'old.p7s': before['enclaves/planner/permissions.p7s'] }), 'old.p7s')];
      assert.deepEqual(await faultsOf(keystore, { superseded }), ['retired-permissions']);
    });
  }

  it('repairs a damaged document under a new CA, also where links have become copies', async () => {
    const copy = tree({ ...before, 'enclaves/planner/permissions.p7s': 'damaged' });
    assert.match((await writeKeystore(copy, ROBOT)).rotated, /permissions\.p7s cannot be verified/);
    assert.deepEqual(await faultsOf(copy), []);
  });

  it('refuses to drop an enclave, and revokes one whose files were deleted', async () => {
    const { '/planner': _, ...others } = ROBOT;
    await assert.rejects(writeKeystore(keystore, others), {
      code: 'refused',
      message: /holds \/planner, which the policy lacks/,
    });
    assert.deepEqual(filesOf(keystore), before);
    rmSync(join(keystore, 'enclaves/planner'), { recursive: true });
    assert.match((await writeKeystore(keystore, others)).rotated, /files of \/planner were deleted/);
    assert.equal((await writeKeystore(keystore, ROBOT)).rotated, null);
    assert.match(
      read(keystore, 'enclaves/planner/permissions.xml'),
      /CN=enclave\.planner</,
      'the old key gets no grant',
    );
  });

  it('refuses a stock keystore, and one without its CA keys', async () => {
    await assert.rejects(writeKeystore(stockKeystore(), ROBOT), /One CA signs both.*keystore harden/);
    rmSync(join(keystore, 'private'), { recursive: true });
    await assert.rejects(writeKeystore(keystore, ROBOT), /cannot sign as the identity CA/);
  });

  it('lets only one of two runs write', async () => {
    const runs = await Promise.allSettled([writeKeystore(keystore, ROBOT), writeKeystore(keystore, ROBOT)]);
    assert.equal(runs[0].status, 'fulfilled');
    assert.match(runs[1].reason.message, /\.staging exists/);
  });

  it('finishes a change that was cut short', async () => {
    const narrower = { ...ROBOT, '/planner': node() };
    const done = join(scratch(), 'done');
    cpSync(keystore, done, { recursive: true, verbatimSymlinks: true });
    await writeKeystore(done, narrower);
    const expected = filesOf(done);
    renameSync(join(done, 'public/permissions_ca.cert.pem'), join(keystore, 'public/permissions_ca.cert.pem'));
    mkdirSync(join(keystore, '.pending'));
    for (const part of ['enclaves', 'private']) renameSync(join(done, part), join(keystore, '.pending', part));
    assert((await faultsOf(keystore)).includes('bad-signature'));
    assert.equal((await writeKeystore(keystore, narrower)).rotated, null);
    assert.deepEqual(filesOf(keystore), expected);
  });
});
