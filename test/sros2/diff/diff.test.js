import assert from 'node:assert/strict';
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { diffKeystores } from '../../../dist/sros2/diff/diff.js';
import { createCrl } from '../../../dist/sros2/keystore/certificates.js';
import { interlock, scratch } from '../../support/process.js';
import { authorityOf, keystoreOf, node, ROBOT, read, resign, stockKeystore, tree } from '../keystore/support.js';

const messages = async (old, next) => (await diffKeystores(old, next)).map(({ message }) => message);
const withPlanner = (grants) => keystoreOf({ ...ROBOT, '/planner': grants });
const edited = async (document, from, to) => resign(await keystoreOf(), document, (xml) => xml.replace(from, to));

describe('diff', () => {
  let old;
  before(async () => {
    old = await keystoreOf();
  });

  it('exits 0 for the same grants under new keys, and 1 with an example and its line for wider ones', async () => {
    assert.equal(interlock(['diff', old, await keystoreOf()]).status, 0);
    const next = await withPlanner(node(['rt/plan*']));
    const { status, json } = interlock(['diff', old, next, '--json']);
    const [{ enclave, topic, file, line, models }, ...rest] = json.widenings;
    assert.deepEqual([status, enclave, topic, models.length, rest], [1, '/planner', 'rt/planA', 3, []]);
    assert.match(read(file).split('\n')[line - 1], /rt\/plan\*/);
    assert.equal(interlock(['diff', next, old]).status, 0);
  });

  it('finds a grant that was only a backup before', async () => {
    const [before, next] = [await keystoreOf(), await withPlanner(node(['rt/cmd_vel']))];
    const file = join(before, 'enclaves/planner/permissions');
    cpSync(join(next, 'enclaves/planner/permissions.xml'), `${file}.p7s.draft`);
    assert.deepEqual(await messages(before, next), ['/planner can publish rt/cmd_vel in domain 0']);
    assert.deepEqual(await messages(before, before), []);
  });

  it('compares meaning, not spelling', async () => {
    const [one, other] = [await withPlanner(node(['rt/a*'])), await withPlanner(node(['rt/a', 'rt/a?*', 'rt/a[bc]']))];
    assert.deepEqual([await messages(one, other), await messages(other, one)], [[], []]);
  });

  it('finds a denial that is gone, or that only Fast DDS no longer honours', async () => {
    const guarded = { ...node(['rt/*']), deny: { publish: ['rt/cmd_vel'], subscribe: [] } };
    const before = await withPlanner(guarded);
    assert.deepEqual(await messages(before, await withPlanner(node(['rt/*']))), [
      '/planner can publish rt/cmd_vel in domain 0',
    ]);
    const padded = resign(await withPlanner(guarded), 'planner/permissions', (xml) =>
      xml.replace('rt/cmd_vel', ' $& '),
    );
    assert.deepEqual(
      (await diffKeystores(before, padded)).map(({ topic, models }) => [topic, models]),
      [['rt/cmd_vel', ['fastdds']]],
    );
  });

  const WIDER = {
    'a domain': [
      'planner/permissions',
      '<id>0</id>',
      '<id_range><min>0</min><max>3</max></id_range>',
      /publish rt\/plan in domain 1/,
    ],
    'a partition': [
      'planner/permissions',
      '</topics>',
      '$&<partitions><partition>*</partition></partitions>',
      /partition a/,
    ],
    'a default': ['planner/permissions', 'DENY', 'ALLOW', /\/planner can publish r/],
    'a subject without a certificate': [
      'planner/permissions',
      'CN=/planner',
      'CN=/guest',
      /CN=\/guest can publish rt\/plan/,
    ],
    'a grant that can be borrowed': [
      'adapter/permissions',
      'CN=/adapter',
      'CN=/adapter/planner',
      /\/planner can publish rt\/cmd_vel.*with the grant of/,
    ],
    'access control': [
      'governance',
      'write_access_control>true',
      'write_access_control>false',
      /write_access_control goes from true to false/,
    ],
    'unauthenticated peers': [
      'governance',
      'participants>false',
      'participants>1',
      /allow_unauthenticated_participants goes/,
    ],
    'origin authentication': ['governance', '_WITH_ORIGIN_AUTHENTICATION', '', /metadata_protection_kind goes/],
    'RTPS protection': ['governance', '>SIGN<', '>NONE<', /rtps_protection_kind goes from SIGN to NONE/],
    'a governed domain': ['governance', '<id>0</id>', '$&<id>9</id>', /now admits domain 9/],
    'an earlier topic rule': [
      'governance',
      /<topic_rule>.*<\/topic_rule>/s,
      (rule) => rule.replace('*', 'rt/cmd*').replaceAll('true', 'false') + rule,
      /write_access_control .* for rt\/cmd /,
    ],
  };
  for (const [what, [document, from, to, message]] of Object.entries(WIDER)) {
    it(`finds a change of ${what}`, async () =>
      assert.match((await messages(old, await edited(document, from, to))).join('\n'), message));
  }

  it('passes stronger governance, a later expiry and a removed enclave', async () => {
    assert.deepEqual(await messages(old, await edited('governance', '>SIGN<', '>ENCRYPT<')), []);
    assert.deepEqual(await messages(old, await edited('planner/permissions', /not_after>\d+/, 'not_after>2200')), []);
    assert.deepEqual(await messages(old, await keystoreOf({ '/base': ROBOT['/base'] })), []);
  });

  it('finds a grant that starts later, or sooner than it did', async () => {
    const from = async (year) =>
      resign(await withPlanner(node(['rt/x'])), 'planner/permissions', (xml) =>
        xml.replace(/not_before>\d+/, `not_before>${year}`).replace(/not_after>\d+/, 'not_after>2200'),
      );
    const later = await from(2150);
    assert.match((await messages(old, later)).join(), /rt\/x/);
    assert.match((await messages(later, await from(2100))).join(), /rt\/x/);
    assert.deepEqual(await messages(later, later), []);
  });

  it('finds a new enclave, a shared CA and a lifted revocation', async () => {
    assert((await messages(old, await keystoreOf({ ...ROBOT, '/new': node() }))).includes('/new is a new enclave'));
    assert.match((await messages(old, stockKeystore())).join(), /One CA signs both/);
    const revoking = join(scratch(), 'revoking');
    cpSync(old, revoking, { recursive: true, verbatimSymlinks: true });
    tree(
      { 'enclaves/base/crl.pem': createCrl(authorityOf(old, 'identity'), [read(old, 'enclaves/planner/cert.pem')]) },
      revoking,
    );
    assert.deepEqual(await messages(revoking, old), ['/base no longer revokes /planner']);
    assert.deepEqual([await messages(old, revoking), await messages(revoking, revoking)], [[], []]);
  });

  it('never passes what it cannot verify', async () => {
    const [altered, incomplete] = [await keystoreOf(), await keystoreOf()];
    const file = 'enclaves/planner/permissions.p7s';
    tree({ [file]: read(altered, file).replace('rt/plan', 'ros_discovery_info') }, altered);
    rmSync(join(incomplete, file));
    for (const bad of [altered, incomplete, scratch(), join(scratch(), 'missing')]) {
      for (const [one, other] of [
        [old, bad],
        [bad, old],
      ])
        await assert.rejects(diffKeystores(one, other), /cannot be verified/);
    }
    assert.equal(interlock(['diff', altered, altered]).status, 2);
  });
});
