import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { chmodSync, cpSync, mkdirSync, rmSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { audit, ddsTopics } from '../../../dist/sros2/index.js';
import {
  createAuthority,
  createCrl,
  issueCertificate,
  loadAuthority,
} from '../../../dist/sros2/keystore/certificates.js';
import { governanceXml, permissionsXml } from '../../../dist/sros2/keystore/documents.js';
import { signSmime } from '../../../dist/sros2/keystore/sign.js';
import { grants, ROBOT, testKeystore } from '../../support/keystore.js';
import { scratch } from '../../support/process.js';

const WRITES = grants(['rt/cmd_vel']);
const PLANNER = 'enclaves/planner/permissions';
const days = (from, until) => ({
  notBefore: new Date(Date.now() + from * 864e5),
  notAfter: new Date(Date.now() + until * 864e5),
});
const waive = (code, enclave) => ({ waivers: [{ code, enclave, reason: 'accepted' }] });

/** Adds or replaces an enclave as `ros2 security` would, with its path as its common name. */
function enrol(keys, name, topics, { validity, issuer = keys.ca('identity') } = {}) {
  const { certificate, key } = issueCertificate(issuer, name, validity);
  mkdirSync(keys.file(`enclaves${name}`), { recursive: true });
  keys.write(`enclaves${name}/cert.pem`, certificate);
  keys.write(`enclaves${name}/key.pem`, key, 0o600);
  for (const file of ['identity_ca.cert.pem', 'permissions_ca.cert.pem', 'governance.p7s']) {
    keys.write(`enclaves${name}/${file}`, keys.read(`enclaves/base/${file}`));
  }
  keys.grant(name, topics);
}

function replacePermissionsCa(keys, { certificate, key }) {
  keys.write('public/permissions_ca.cert.pem', certificate);
  keys.write('private/permissions_ca.key.pem', key, 0o600);
  keys.govern({});
  for (const [name, topics] of Object.entries(ROBOT)) keys.grant(name, topics);
}

function revoke(keys, enclave, holder, issuer = keys.ca('identity')) {
  keys.write(`enclaves${holder}/crl.pem`, createCrl(issuer, [keys.read(`enclaves${enclave}/cert.pem`)]));
}

/** Audits a fresh keystore after `change`, which may return additions to the claim and the options. */
async function auditAfter(change, bad) {
  const keys = await testKeystore();
  const more = change(keys, bad) ?? {};
  const claim = { medium: 'topic', name: '/cmd_vel', adapter: '/adapter', proposers: ['/planner'] };
  const { proven, validation } = await audit(keys.path, { ...claim, ...more }, more);
  const codes = (blocking) => [
    ...new Set(validation.findings.filter((each) => each.blocking === blocking).map(({ code }) => code)),
  ];
  return { keys, proven, ...validation, blocking: codes(true), remarks: codes(false) };
}

/** `change(keys, true)` must fail for exactly these codes, and its near twin `change(keys, false)` must be proven. */
function twins(name, codes, change) {
  it(name, async () => {
    const [bad, good] = [await auditAfter(change, true), await auditAfter(change, false)];
    assert.deepEqual([bad.proven, bad.blocking.sort().join(' ')], [false, codes]);
    assert.deepEqual([good.proven, good.blocking], [true, []]);
  });
}

describe('the proof', () => {
  describe('1: the signed bytes count', () => {
    twins('a grant in the .p7s, not in the .xml', 'proposer-can-write', (keys, bad) => {
      keys.grant('/planner', bad ? WRITES : grants());
      keys.write(`${PLANNER}.xml`, permissionsXml('CN=/planner', bad ? grants() : WRITES, 0));
    });
    twins('an edit after signing', 'bad-signature', (keys, bad) => {
      keys.write(
        `${PLANNER}.p7s`,
        keys.read(`${PLANNER}.p7s`).replace(bad ? 'rt/proposal' : 'MIME-Version: 1.0', '$& '),
      );
    });
    twins('a signer that the permissions CA only certified', 'bad-signature', (keys, bad) => {
      const ca = keys.ca('permissions');
      keys.sign(PLANNER, keys.read(`${PLANNER}.xml`), bad ? loadAuthority(issueCertificate(ca, 'signer')) : ca);
    });
    it('reports a differing .xml, and points at the line of the signed rule', async () => {
      const { keys, findings, remarks } = await auditAfter((keys) => {
        keys.grant('/planner', WRITES);
        keys.write(`${PLANNER}.xml`, '<dds/>');
      });
      assert.deepEqual([remarks, findings[0].file], [['xml-differs'], keys.file(`${PLANNER}.p7s`)]);
      assert.match(keys.read(`${PLANNER}.p7s`).split('\n')[findings[0].line - 1], /rt\/cmd_vel/);
    });
  });

  describe('2: two unrelated CAs', () => {
    twins('one CA for both', 'shared-ca', (keys, bad) =>
      replacePermissionsCa(keys, bad ? keys.ca('identity') : createAuthority('new')),
    );
    twins('one CA under the other', 'shared-ca', (keys, bad) =>
      replacePermissionsCa(keys, createAuthority('new', undefined, bad ? keys.ca('identity') : undefined)),
    );
    twins('a second certificate in a CA file', 'unreadable', (keys, bad) => {
      const more = bad ? keys.read('public/identity_ca.cert.pem') : 'a remark\n';
      keys.write('enclaves/base/permissions_ca.cert.pem', keys.read('public/permissions_ca.cert.pem') + more);
    });
  });

  describe('3: every enclave counts', () => {
    twins('a nested one', 'other-writer', (keys, bad) =>
      enrol(keys, '/fleet/one/tool', grants([bad ? 'rt/*' : 'rt/tool/*'])),
    );
    twins('/, whose files lie in enclaves/', 'other-writer', (keys, bad) => {
      enrol(keys, '/', bad ? WRITES : grants());
      keys.write('enclaves/cert.pem', issueCertificate(keys.ca('identity'), 'root').certificate);
      keys.grant('/', bad ? WRITES : grants(), (xml) => xml.replace('CN=/', 'CN=root'));
    });
    twins('a grant whose certificate is elsewhere', 'other-writer', (keys, bad) => {
      const [other] = permissionsXml('CN=/elsewhere', bad ? WRITES : grants(), 0).match(/<grant.*<\/grant>/s);
      keys.grant('/base', ROBOT['/base'], (xml) => xml.replace('</grant>', `$&${other}`));
    });
    twins('a misspelt proposer', 'unknown-enclave', (_, bad) => ({ proposers: [bad ? '/planer' : 'planner/'] }));
  });

  describe('4: grants can be borrowed', () => {
    for (const [adapter, borrower, twin] of [
      ['/planner/gate', '/planner', '/plan'],
      ['/arm/left', '/left/arm', '/left/leg'],
      ['/gate', '/', '/root'],
    ]) {
      twins(`${borrower} from ${adapter}`, 'proposer-can-write', (keys, bad) => {
        const proposer = bad ? borrower : twin;
        rmSync(keys.file('enclaves/adapter'), { recursive: true });
        rmSync(keys.file('enclaves/planner'), { recursive: true });
        enrol(keys, adapter, WRITES);
        enrol(keys, proposer, grants());
        return { adapter, proposers: [proposer] };
      });
    }
  });

  describe('5: the subscriber enforces', () => {
    for (const [name, value, codes] of [
      ['enable_write_access_control', 'false', 'other-writer proposer-can-write weak-governance'],
      ['allow_unauthenticated_participants', 'true', 'weak-governance'],
      ['metadata_protection_kind', 'NONE', 'weak-governance'],
      ['topic_expression', 'rt/other', 'weak-governance'],
    ]) {
      twins(`${name} is ${value} at the subscriber, not at the proposer`, codes, (keys, bad) =>
        keys.govern({ [name]: value }, bad ? '/base' : '/planner'),
      );
    }
    twins('an open topic rule comes first', 'other-writer proposer-can-write weak-governance', (keys, bad) => {
      const rules = (strict) => {
        const open = strict.replace('>*<', '>rt/cmd*<').replace(/(write_access_control>)true/, '$1false');
        return bad ? open + strict : strict + open;
      };
      keys.sign('enclaves/governance', governanceXml(0).replace(/<topic_rule>.*<\/topic_rule>/s, rules));
    });
    twins('it trusts another CA', 'foreign-ca', (keys, bad) =>
      keys.write(
        'enclaves/base/permissions_ca.cert.pem',
        keys.read(`public/${bad ? 'identity' : 'permissions'}_ca.cert.pem`),
      ),
    );
    twins('anyone can replace its files', 'keystore-writable', (keys, bad) =>
      chmodSync(keys.file('enclaves/base'), bad ? 0o777 : 0o775),
    );
  });

  describe('6: vendors disagree', () => {
    const denied = (topic) => ({ ...grants(['rt/cmd_*']), deny: { publish: [topic], subscribe: [] } });
    twins('a padded deny', 'proposer-can-write', (keys, bad) =>
      keys.grant('/planner', denied(bad ? ' rt/cmd_vel ' : 'rt/cmd_vel')),
    );
    twins('a caret in brackets', 'proposer-can-write', (keys, bad) =>
      keys.grant('/planner', grants([bad ? 'rt/[^x]md_vel' : 'rt/[x]md_vel'])),
    );
    twins('a default of ALLOW', 'proposer-can-write', (keys, bad) =>
      keys.grant('/planner', grants(), (xml) => xml.replace('DENY', bad ? 'ALLOW' : 'DENY')),
    );
    twins('a wider grant behind one that expires first', 'proposer-can-write', (keys, bad) => {
      const [wider] = permissionsXml('CN=/planner', WRITES, 0, days(-9, bad ? 200 : 50)).match(/<grant.*<\/grant>/s);
      keys.grant('/planner', grants(), (xml) => xml.replace('</grant>', `$&${wider}`), days(-9, 100));
    });
    twins('a grant that has yet to start, not one that has ended', 'proposer-can-write', (keys, bad) =>
      keys.grant('/planner', WRITES, undefined, bad ? days(5, 9) : days(-9, -5)),
    );
    twins('a range that crashes Cyclone DDS', 'irregular-document', (keys, bad) =>
      keys.grant('/planner', grants(), (xml) =>
        xml.replace('<id>0</id>', `<id_range>${bad ? '' : '<min>0</min>'}<max>9</max></id_range>`),
      ),
    );
  });

  describe('7: partitions', () => {
    twins('a deny that leaves partition * open', 'proposer-can-write', (keys, bad) => {
      const inAll = '</topics><partitions><partition>*</partition></partitions>';
      const edit = (xml) => xml.replace(/<allow_rule>.*?<\/topics>/s, (rule) => rule.replace('</topics>', inAll));
      const topics = { ...grants(['rt/cmd_vel']), deny: { publish: ['rt/cmd_vel'], subscribe: [] } };
      keys.grant('/planner', topics, (xml) => (bad ? edit(xml) : edit(xml).replace('</topics>', inAll)));
    });
  });

  describe('8: services and actions', () => {
    for (const [medium, operation, topic, codes] of [
      ['service', 'request', 'rq/gripRequest', 'proposer-can-write'],
      ['service', 'request', 'rr/gripReply', 'proposer-can-forge'],
      ['action', 'call', 'rq/grip/_action/send_goalRequest', 'proposer-can-write'],
      ['action', 'call', 'rq/grip/_action/cancel_goalRequest', 'proposer-can-write'],
      ['action', 'call', 'rt/grip/_action/status', 'proposer-can-forge'],
    ]) {
      twins(topic, codes, (keys, bad) => {
        const { publish, subscribe } = ddsTopics(operation, '/grip');
        keys.grant('/adapter', grants(publish, subscribe));
        keys.grant('/planner', grants([bad ? topic : 'rt/grip']));
        return { medium, name: '/grip' };
      });
    }
  });

  describe('9: keys', () => {
    twins("the adapter's is readable", 'key-readable', (keys, bad) =>
      chmodSync(keys.file(`enclaves/${bad ? 'adapter' : 'planner'}/key.pem`), 0o644),
    );
    twins("a CA's is readable", 'key-readable', (keys, bad) =>
      chmodSync(keys.file('private/permissions_ca.key.pem'), bad ? 0o640 : 0o400),
    );
    twins("the proposer holds the adapter's", 'shared-key', (keys, bad) =>
      keys.write('enclaves/planner/key.pem', keys.read(`enclaves/${bad ? 'adapter' : 'planner'}/key.pem`), 0o600),
    );
    it("accepts an auditor's copy, with no keys and no links", async () => {
      const copy = join(scratch(), 'copy');
      cpSync((await testKeystore()).path, copy, {
        recursive: true,
        dereference: true,
        filter: (file) => !/key\.pem$|\/private$/.test(file),
      });
      const { validation } = await audit(copy, {
        medium: 'topic',
        name: '/cmd_vel',
        adapter: '/adapter',
        proposers: ['/planner'],
      });
      assert.deepEqual([validation.exclusive, validation.findings], [true, []]);
    });
  });

  describe('10: a reader may forge', () => {
    twins('it subscribes without origin authentication', 'reader-can-forge', (keys, bad) => {
      keys.grant('/planner', grants([], ['rt/cmd_vel']));
      if (bad) keys.govern({ metadata_protection_kind: 'ENCRYPT' });
    });
    twins('read access control is off', 'reader-can-forge', (keys, bad) =>
      keys.govern({ metadata_protection_kind: 'ENCRYPT', enable_read_access_control: !bad }),
    );
  });

  describe('11: the adapter must work', () => {
    twins('its grant is for another domain', 'missing-grant', (keys, bad) =>
      keys.sign('enclaves/adapter/permissions', permissionsXml('CN=/adapter', WRITES, Number(bad))),
    );
    twins('its grant has ended', 'missing-grant', (keys, bad) =>
      keys.grant('/adapter', WRITES, undefined, days(-9, bad ? -1 : 1)),
    );
    twins('a deny of subscribing stops its topic', 'missing-grant', (keys, bad) =>
      keys.grant('/adapter', { ...WRITES, deny: { publish: [], subscribe: [bad ? 'rt/cmd_vel' : 'rt/other'] } }),
    );
    twins('another CA issued its certificate', 'bad-certificate', (keys, bad) =>
      enrol(keys, '/adapter', WRITES, bad ? { issuer: createAuthority('Interlock identity CA') } : {}),
    );
    twins('its key is not its own', 'key-mismatch', (keys, bad) =>
      keys.write(
        'enclaves/adapter/key.pem',
        bad ? createAuthority('other').key : keys.read('enclaves/adapter/key.pem'),
        0o600,
      ),
    );
    twins('the subscriber revoked it', 'revoked-certificate', (keys, bad) =>
      revoke(keys, '/adapter', bad ? '/base' : '/planner'),
    );
    twins('a writer is revoked, but not by the subscriber', 'other-writer', (keys, bad) => {
      enrol(keys, '/old', WRITES);
      revoke(keys, '/old', bad ? '/adapter' : '/base');
    });
    twins('a revocation list is forged', 'bad-crl', (keys, bad) =>
      revoke(keys, '/planner', '/base', keys.ca(bad ? 'permissions' : 'identity')),
    );
    it('reports all missing grants together', async () => {
      const { findings } = await auditAfter((keys) => keys.grant('/adapter', { publish: ['rt/other'], subscribe: [] }));
      assert.match(
        findings[0].message,
        /publish ros_discovery_info, publish rt\/cmd_vel, subscribe ros_discovery_info/,
      );
    });
    it('warns of near expiry and of a large document', async () => {
      const many = Array.from({ length: 2000 }, (_, index) => `rt/topic_${index}`);
      const { proven, remarks } = await auditAfter((keys) =>
        enrol(keys, '/adapter', grants(['rt/cmd_vel', ...many]), { validity: days(-1, 9) }),
      );
      assert.deepEqual([proven, remarks], [true, ['expires-soon', 'large-document']]);
    });
  });

  describe('subjects that only newer DDS versions match', () => {
    const respell = (subject) => (xml) => xml.replace(/(?<=<subject_name>)[^<]*/, subject);
    for (const granted of ['CN="/plan"ner', 'CN=/pl\\anner', 'O=Acme, CN=/planner', 'OU=']) {
      twins(`a kept grant for ${granted}`, 'other-writer proposer-can-write', (keys, bad) => {
        const xml = permissionsXml('CN=/planner', bad ? WRITES : grants(), 0);
        keys.write('old.p7s', signSmime(keys.ca('permissions'), respell(granted)(xml)));
        return { superseded: [keys.file('old.p7s')] };
      });
    }
    twins("the adapter's own grant", 'missing-grant', (keys, bad) =>
      keys.grant('/adapter', WRITES, respell(bad ? 'CN = /adapter' : 'CN=/adapter')),
    );
  });

  describe('12: indirect paths', () => {
    for (const [written, read] of [
      ['rq/gate/set_parametersRequest', 'rq/gate/set_parametersRequest'],
      ['rq/*/change_stateRequest', 'rq/gate/*'],
      ['rq/*', 'rq/gate/set_parameters_atomicallyRequest'],
      ['rt/clock', 'rt/clock'],
    ]) {
      twins(`${written} to ${read}`, 'indirect-path', (keys, bad) => {
        keys.grant('/adapter', grants(['rt/cmd_vel'], [bad ? read : 'rq/gate/get_parametersRequest']));
        keys.grant('/planner', grants([written]));
      });
    }
    twins('a deny covers only the shortest name that two wildcards share', 'indirect-path', (keys, bad) => {
      keys.grant('/adapter', grants(['rt/cmd_vel'], ['rq/*']));
      const publish = bad ? ['rq/?/*'] : ['rq/*/set_param*', 'rq/*/change_state*'];
      keys.grant('/planner', { ...grants(['rq/*']), deny: { publish, subscribe: [] } });
    });
    twins('a waived writer may relay what the proposer writes', 'indirect-path', (keys, bad) => {
      enrol(keys, '/mux', WRITES);
      keys.grant('/planner', grants(['rt/prop*']));
      const relay = `<relay><topics><topic>${bad ? 'rt/*' : 'rt/joy*'}</topic></topics></relay>`;
      keys.grant('/mux', WRITES, (xml) => xml.replace('</allow_rule>', `${relay}$&`));
      return waive('other-writer', '/mux');
    });
    twins('a waived writer reads what the proposer writes', 'indirect-path', (keys, bad) => {
      enrol(keys, '/mux', grants(['rt/cmd_vel'], [bad ? 'rt/prop*' : 'rt/joy']));
      return waive('other-writer', '/mux');
    });
  });

  describe('older permissions and waivers', () => {
    twins('an older, wider file under the same CA', 'proposer-can-write', (keys, bad) => {
      keys.write(
        'old.p7s',
        signSmime(bad ? keys.ca('permissions') : createAuthority('retired'), permissionsXml('CN=/planner', WRITES, 0)),
      );
      return { superseded: [keys.file('old.p7s')] };
    });
    twins('an older file whose signer the permissions CA certified', 'proposer-can-write', (keys, bad) => {
      const signer = loadAuthority(
        issueCertificate(bad ? keys.ca('permissions') : createAuthority('retired'), 'signer'),
      );
      keys.write('old.p7s', signSmime(signer, permissionsXml('CN=/planner', WRITES, 0)));
      return { superseded: [keys.file('old.p7s')] };
    });
    for (const [copy, original] of [
      ['enclaves/adapter/key.pem.bak', 'enclaves/adapter/key.pem'],
      ['public/signer.pem', 'private/permissions_ca.key.pem'],
    ]) {
      twins(`a readable key in ${copy}`, 'key-readable', (keys, bad) =>
        keys.write(copy, keys.read(original), bad ? 0o644 : 0o600),
      );
    }
    twins("a CA's key left in the proposer's folder", 'shared-key', (keys, bad) =>
      keys.write(
        'enclaves/planner/ca.key',
        keys.read(bad ? 'private/permissions_ca.key.pem' : 'public/permissions_ca.cert.pem'),
        0o600,
      ),
    );
    twins('a backup left in the keystore', 'proposer-can-write', (keys, bad) =>
      keys.write(
        `${PLANNER}.p7s.bak`,
        signSmime(keys.ca('permissions'), permissionsXml('CN=/planner', bad ? WRITES : grants(), 0)),
      ),
    );
    twins('a waiver is for one enclave', 'other-writer', (keys, bad) => {
      enrol(keys, '/teleop', WRITES);
      return waive('other-writer', bad ? '/base' : '/teleop');
    });
    it("never waives a proposer's own grant", async () => {
      const widen = (code) => (keys) => keys.grant('/planner', WRITES) ?? waive(code, '*');
      assert.deepEqual((await auditAfter(widen('other-writer'))).blocking, ['proposer-can-write']);
      await assert.rejects(auditAfter(widen('proposer-can-write')), /cannot be waived/);
    });
  });

  describe('nothing is skipped', () => {
    twins('an unreadable backup, but not the attributes that macOS leaves', 'unreadable', (keys, bad) =>
      keys.write(`enclaves/planner/${bad ? 'old' : '._permissions'}.p7s`, '\0\x05\x16\x07'),
    );
    it('refuses a DDS name, about which the answer would mislead', () =>
      assert.rejects(
        auditAfter(() => ({ name: 'rt/cmd_vel' })),
        /is a DDS name/,
      ));
    it("does not advise narrowing the adapter's grant when another enclave borrows it", async () => {
      const { findings } = await auditAfter((keys) => enrol(keys, '/adapter/adapter', grants()));
      assert.match(findings.find(({ code }) => code === 'other-writer').fix, /subjects.*harden/);
    });
    twins("a bystander's certificate has expired", 'expired-certificate', (keys, bad) =>
      enrol(keys, '/tool', grants(), { validity: days(-9, bad ? -1 : 99) }),
    );
    for (const file of [
      'cert.pem',
      'permissions.p7s',
      'governance.p7s',
      'identity_ca.cert.pem',
      'permissions_ca.cert.pem',
    ]) {
      twins(`${file} is missing`, 'unreadable', (keys, bad) =>
        rmSync(keys.file(`enclaves/base/${bad ? file : 'permissions.xml'}`)),
      );
    }
    const replace = (make) => (keys) => {
      rmSync(keys.file(`${PLANNER}.p7s`));
      make(keys.file(`${PLANNER}.p7s`));
    };
    for (const [name, message, change] of [
      ['a link to itself', /loop of symbolic links/, replace((file) => symlinkSync(file, file))],
      [
        'a link to a folder above',
        /loop of symbolic links/,
        (keys) => symlinkSync('..', keys.file('enclaves/base/up')),
      ],
      ['a pipe', /not a regular file/, replace((file) => execFileSync('mkfifo', [file]))],
      ['a huge file', /larger than 8 MB/, replace((file) => writeFileSync(file, '') ?? truncateSync(file, 2 ** 32))],
      [
        'deep folders',
        /32 folders deep/,
        (keys) => void mkdirSync(keys.file(`enclaves${'/d'.repeat(40)}`), { recursive: true }),
      ],
      [
        'a DTD',
        /DTD/,
        (keys) => keys.grant('/planner', grants(), (xml) => xml.replace('<dds>', '<!DOCTYPE dds><dds>')),
      ],
      ['a pathological pattern', /longer than 512/, (keys) => keys.grant('/planner', grants(['*a'.repeat(300)]))],
    ]) {
      it(`refuses ${name}`, async () => {
        const { blocking, findings, valid, exclusive } = await auditAfter(change);
        assert.deepEqual([blocking, valid, exclusive], [['unreadable'], false, false]);
        assert.match(findings[0].message, message);
      });
    }
  });

  it('reports progress on a long run, and misses no enclave', async () => {
    const fleet = Object.fromEntries(
      Array.from({ length: 500 }, (_, index) => [`/robot_${index}/node`, index % 100 ? grants() : WRITES]),
    );
    const { path } = await testKeystore({ ...ROBOT, ...fleet });
    const steps = [];
    const claim = { medium: 'topic', name: '/cmd_vel', adapter: '/adapter', proposers: ['/planner'] };
    const { validation } = await audit(path, claim, { onProgress: (done, total) => steps.push(`${done}/${total}`) });
    assert.deepEqual([steps, validation.writers.length], [['250/503', '500/503'], 6]);
  });
});
