import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { createPublicKey, X509Certificate } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { isSignedWith, parseCertificate } from '../../../dist/sros2/documents/certificate.js';
import { checkSignature } from '../../../dist/sros2/documents/signature.js';
import { readMessage } from '../../../dist/sros2/documents/smime.js';
import { scratch } from '../../support/process.js';

const XML = '<dds>\n  <topic>rt/é</topic>\n</dds>\n';

describe('S/MIME and certificates, as OpenSSL writes them', () => {
  let folder;
  const openssl = (...args) => execFileSync('openssl', args, { cwd: folder, stdio: 'pipe' });
  const read = (name) => readFileSync(join(folder, name));
  const create = (name, subject, ...key) =>
    openssl(
      'req',
      '-x509',
      '-nodes',
      '-utf8',
      '-subj',
      subject,
      '-newkey',
      ...key,
      '-keyout',
      `${name}.key`,
      '-out',
      name,
    );
  const EC = ['ec', '-pkeyopt', 'ec_paramgen_curve:P-256'];
  const sign = (name, ...more) =>
    openssl('smime', '-sign', '-text', '-in', 'doc', '-signer', name, '-inkey', `${name}.key`, ...more);
  const state = (bytes, name) => checkSignature(readMessage(bytes, 'f'), createPublicKey(read(name)));
  before(() => {
    folder = scratch();
    writeFileSync(join(folder, 'doc'), XML);
    create('ec', '/CN=ca', ...EC);
    create('twin', '/CN=ca', ...EC);
    create('rsa', '/CN=ca', 'rsa:2048');
  });

  it('verifies each algorithm, with LF, CRLF or mixed line ends, and knows where the XML starts', () => {
    for (const [name, ...options] of [
      ['ec'],
      ['rsa'],
      ['ec', '-noattr'],
      ['ec', '-nocerts'],
      ['rsa', '-md', 'sha512'],
    ]) {
      const mixed = sign(name, ...options).toString();
      for (const text of [mixed, mixed.replaceAll('\r', ''), mixed.replace(/\r?\n/g, '\r\n')]) {
        const { xml, firstLine } = readMessage(Buffer.from(text), 'f');
        assert.deepEqual([state(Buffer.from(text), name), xml.replaceAll('\r', '')], ['valid', XML]);
        assert.match(text.split('\n')[firstLine - 1], /^<dds>/);
      }
    }
  });

  it('trusts neither an embedded certificate with the same name nor SHA-1', () => {
    assert.equal(state(sign('twin'), 'ec'), 'foreign');
    assert.equal(state(sign('ec', '-md', 'sha1'), 'ec'), 'broken');
  });

  const edit = fc.tuple(
    fc.nat(5000),
    fc.nat(3),
    fc.oneof(fc.string({ unit: 'binary-ascii', maxLength: 2 }), fc.constantFrom('A', '/', '\n', '\r', '--')),
  );
  const mutations = (bytes) =>
    fc.array(edit, { minLength: 1, maxLength: 3 }).map((edits) => {
      const apply = (text, [at, cut, put]) =>
        text.slice(0, at % text.length) + put + text.slice((at % text.length) + cut);
      return Buffer.from(edits.reduce(apply, bytes.toString('latin1')), 'latin1');
    });
  /** Runs `check` on mutations, of which some must pass it and some not. Only a considered refusal may be thrown. */
  function fuzz(bytes, check) {
    const outcomes = new Set();
    const property = fc.property(mutations(bytes), (mutated) => {
      try {
        outcomes.add(check(mutated));
      } catch (error) {
        if (error.name !== 'InterlockError') throw error;
      }
    });
    fc.assert(property, { seed: 1, numRuns: 3000 });
    assert.equal(outcomes.size, 2);
  }

  it('never verifies other content, however a message is damaged', () => {
    const key = createPublicKey(read('ec'));
    fuzz(sign('ec'), (bytes) => {
      const message = readMessage(bytes, 'f');
      const valid = checkSignature(message, key) === 'valid';
      if (valid) assert.equal(message.xml, XML.replaceAll('\n', '\r\n'));
      return valid;
    });
  });

  it('never verifies other fields, however a certificate is damaged', () => {
    const key = createPublicKey(read('ec'));
    const fields = ({ signature, ...rest }) => rest;
    fuzz(read('ec'), (bytes) => {
      const certificate = parseCertificate(bytes, 'f');
      const valid = isSignedWith(certificate, key);
      if (valid) assert.deepEqual(fields(certificate), fields(parseCertificate(read('ec'), 'f')));
      return valid;
    });
  });

  it('refuses a certificate signed with SHA-1, and a subject whose spelling is in doubt', () => {
    create('weak', '/CN=ca', ...EC, '-sha1');
    assert.equal(isSignedWith(parseCertificate(read('weak'), 'f'), createPublicKey(read('weak'))), false);
    for (const subject of ['/CN=a+O=b', '/CN=a/title=b', '/']) {
      create('odd', subject, ...EC, '-multivalue-rdn');
      assert.throws(() => parseCertificate(read('odd'), 'f'), /single text values/, subject);
    }
  });

  it('refuses a certificate with a date that is none, or a length that does not add up', () => {
    const { raw } = new X509Certificate(read('ec'));
    const date = raw.toString('latin1').search(/\d{12}Z/);
    for (const damage of [(bytes) => bytes.write('13', date + 2), (bytes) => bytes[3]--]) {
      const bytes = Buffer.from(raw);
      damage(bytes);
      const pem = `-----BEGIN CERTIFICATE-----\n${bytes.toString('base64')}\n-----END CERTIFICATE-----\n`;
      assert.throws(() => parseCertificate(Buffer.from(pem), 'f'), /not valid DER/);
    }
  });

  it('spells a subject as OpenSSL does for DDS', () => {
    for (const subject of ['/CN=\\/arm\\/left', '/C=US/O=A, "B" <c>;/CN=#é\\+ /emailAddress=a@example.com']) {
      create('named', subject, ...EC);
      const expected = openssl('x509', '-in', 'named', '-noout', '-subject', '-nameopt', 'RFC2253').toString();
      assert.equal(`subject=${parseCertificate(read('named'), 'f').subject}\n`, expected);
    }
  });
});
