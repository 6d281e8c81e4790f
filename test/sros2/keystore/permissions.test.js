import assert from 'node:assert/strict';
import { hash } from 'node:crypto';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { globMatches } from '../../../dist/sros2/documents/glob.js';
import { MODELS } from '../../../dist/sros2/documents/models.js';
import { can, diffKeystores, parsePermissions, whoCan, writeKeystore } from '../../../dist/sros2/index.js';
import { defaultValidity } from '../../../dist/sros2/keystore/certificates.js';
import { foldNames } from '../../../dist/sros2/keystore/fold.js';
import { usablePermissions } from '../../../dist/sros2/keystore/permissions.js';
import { testKeystore } from '../../support/keystore.js';
import { interlock, scratch } from '../../support/process.js';
import { keystoreOf, node, policyOf, read, topics, tree } from './support.js';

const SIDES = ['publish', 'subscribe'];
const cells = (count) => Array.from({ length: count }, (_, index) => `battery/cell_${index + 1}/voltage`);

function create(profile) {
  const keystore = join(scratch(), 'keystore');
  const policy = join(tree({ 'policy.xml': policyOf({ '/a': profile }) }), 'policy.xml');
  const { status, stdout } = interlock(['keystore', 'create', keystore, '--policy', policy, '--domain', '0']);
  return { keystore, status, stdout };
}

describe('a deny of one operation', () => {
  it('is left out where nothing allows that operation', () => {
    const { keystore, status, stdout } = create(topics('publish="ALLOW" subscribe="DENY"', 'heat'));
    const ask = (operation) =>
      interlock(['who-can', operation, '/heat', '--keystore', keystore, '--domain=0', '--json']).json;
    assert.deepEqual([status, /warning/.test(stdout)], [0, false]);
    assert.doesNotMatch(read(keystore, 'enclaves/a/permissions.p7s'), /deny_rule/);
    assert.deepEqual([ask('publish').enclaves, ask('publish').findings, ask('subscribe').enclaves], [['/a'], [], []]);
  });

  it("is named by who-can in a keystore that has it in sros2's order", async () => {
    const keys = await testKeystore({ '/a': node() });
    keys.grant('/a', { ...node(['rt/heat']), deny: { publish: [], subscribe: ['rt/heat'] } });
    const { findings } = await whoCan(keys.path, 'publish', '/heat');
    assert.match(
      `${findings[0].code}: ${findings[0].message}`,
      /^one-way-deny: Cyclone DDS 0.10 .* \/a create rt\/heat/,
    );
  });

  it('is warned of where wildcards leave no usable order', () => {
    const denials = topics('publish="DENY"', 'a*') + topics('subscribe="DENY"', '*z');
    const { status, stdout } = create(topics('publish="ALLOW" subscribe="ALLOW"', '*') + denials);
    assert.equal(status, 0);
    assert.match(stdout, /warning: one-way-deny.*permissions\.p7s.*Fix: /s);
  });

  it('is arranged among many wildcard denies', () => {
    const words = [...'abcdefghijklmnopqrst'].map((letter) => `*${letter}${letter}_*`);
    const { status, stdout } = create(
      topics('publish="ALLOW" subscribe="ALLOW"', '*') + topics('publish="DENY"', ...words),
    );
    assert.deepEqual([status, /warning/.test(stdout)], [0, false]);
  });

  it('changes no answer, and strands no topic without a warning', async () => {
    const pattern = fc.string({
      unit: fc.constantFrom('a', 'b', 'a', 'b', '*', '?', '[^a]'),
      minLength: 1,
      maxLength: 2,
    });
    const side = (minLength) => fc.array(pattern, { minLength, maxLength: 2 });
    const both = (minLength) => fc.record({ publish: side(minLength), subscribe: side(minLength) });
    const names = ['a', 'b', 'c', 'aa', 'ab', 'ac', 'ba', 'bb', 'bc', 'ca', 'cb', 'cc', 'aba', 'bab'];
    const holder = { enclave: '/a', subject: 'CN=/a', domain: 0, validity: defaultValidity(), file: 'p' };
    let reordered = 0;
    const property = fc.asyncProperty(both(1), both(0), async (allow, deny) => {
      const { xml, faults } = await usablePermissions({ ...allow, deny }, holder);
      const permissions = parsePermissions(xml, 'p');
      const { rules } = permissions.readings.cyclonedds[0];
      if (rules.length > 2) reordered++;
      for (const topic of names) {
        const ask = (operation) => can(permissions, { ...holder, operation, topic, at: Date.now() }).models;
        const fits = (patterns, globs) => patterns.some((each) => globMatches(each, topic, globs));
        for (const operation of SIDES) {
          for (const { name, globs } of MODELS)
            assert.equal(ask(operation)[name], fits(allow[operation], globs) && !fits(deny[operation], globs));
        }
        if (faults.length > 0 || !SIDES.some((operation) => ask(operation).cyclonedds)) continue;
        const listed = ({ criteria }) => criteria.flatMap((block) => block.topics.map(({ pattern }) => pattern));
        assert.ok(rules.find((rule) => fits(listed(rule), 'cyclonedds')).allow);
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 200 });
    assert.ok(reordered > 30);
  });
});

describe('large permissions', () => {
  it('are written so that they fit a handshake, and allow just the listed names', async () => {
    const { keystore, stdout } = create(topics('subscribe="ALLOW"', 'cmd_vel', ...cells(1500)));
    assert.doesNotMatch(stdout, /warning/);
    assert.ok(statSync(join(keystore, 'enclaves/a/permissions.p7s')).size < 60_000);
    for (const [cell, readers] of Object.entries({ 0: 0, 1: 1, '01': 0, 999: 1, 1500: 1, 1501: 0 })) {
      const { enclaves } = await whoCan(keystore, 'subscribe', `/battery/cell_${cell}/voltage`);
      assert.equal(enclaves.length, readers, cell);
    }
  });

  it('can be compared, widened and narrowed afterwards', async () => {
    const robot = (count) => ({ '/a': node(cells(count).map((name) => `rt/${name}`)) });
    const keystore = await keystoreOf(robot(1500));
    assert.deepEqual((await writeKeystore(keystore, robot(1500))).unchanged, ['/a']);
    const wider = await keystoreOf(robot(1501));
    assert.match((await diffKeystores(keystore, wider))[0].topic, /cell_1501/);
    assert.equal((await writeKeystore(keystore, robot(1620))).rotated, null);
    assert.match((await writeKeystore(keystore, robot(1619))).rotated, /no longer publish rt\/battery\/cell_162/);
  });

  it('are warned of where the names have no shorter form', () => {
    const unlike = cells(1500).map((name) => `cell_${hash('md5', name)}`);
    const { status, stdout } = create(topics('subscribe="ALLOW"', ...unlike));
    assert.equal(status, 0);
    assert.match(stdout, /warning: large-document.*enclaves\/a\/permissions\.p7s.*Fast DDS/s);
  });

  it('fold into patterns that match the same names in every dialect', () => {
    const name = fc.string({ unit: fc.constantFrom('0', '1', 'a', 'Z', '_', '-', '!'), minLength: 1, maxLength: 3 });
    const property = fc.property(fc.array(name, { maxLength: 60, size: 'max' }), fc.array(name), (listed, others) => {
      const patterns = foldNames(listed);
      for (const each of [...listed, ...others]) {
        const answers = MODELS.map(({ globs }) => patterns.some((pattern) => globMatches(pattern, each, globs)));
        assert.deepEqual(new Set(answers), new Set([listed.includes(each)]));
      }
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});
