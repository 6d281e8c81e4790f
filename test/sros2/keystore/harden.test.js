import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { diffKeystores } from '../../../dist/sros2/diff/diff.js';
import { createCrl } from '../../../dist/sros2/keystore/certificates.js';
import { governanceXml } from '../../../dist/sros2/keystore/documents.js';
import { hardenKeystore } from '../../../dist/sros2/keystore/harden.js';
import { interlock, scratch } from '../../support/process.js';
import { audit, authorityOf, filesOf, node, ROBOT, read, resign, stockKeystore, tree } from './support.js';

const fresh = () => join(scratch(), 'hardened');

describe('keystore harden', () => {
  it('makes a stock keystore provable, with the same grants and without touching it', async () => {
    const stock = stockKeystore({ ...ROBOT, '/planner/gate': node(), '/gate': node(['rt/gate']) });
    const [before, hardened] = [filesOf(stock), fresh()];
    assert.equal(audit(stock).proven, false);
    assert.equal(interlock(['keystore', 'harden', stock, hardened, '--json']).json.enclaves.length, 5);
    assert.deepEqual(audit(hardened).findings, []);
    assert.deepEqual(filesOf(stock), before);
    assert.deepEqual(await diffKeystores(stock, hardened), []);
    const lost = await diffKeystores(hardened, stock);
    assert.deepEqual(
      lost.filter(({ kind, message }) => kind === 'grant' && !message.includes('with the grant of')),
      [],
    );
    const secrets = Object.values(before).filter((text) => text.includes('PRIVATE KEY'));
    assert(Object.values(filesOf(hardened)).every((text) => !secrets.includes(text)));
  });

  it('ends borrowing', async () => {
    const stock = stockKeystore({ '/adapter': ROBOT['/adapter'], '/adapter/left': node(['rt/arm']), '/left': node() });
    const hardened = fresh();
    const writers = (keystore) => audit(keystore, { topic: '/arm', proposer: '/left' }).writers;
    await hardenKeystore(stock, hardened);
    assert.deepEqual([writers(stock), writers(hardened)], [['/adapter', '/adapter/left', '/left'], ['/adapter/left']]);
  });

  it('takes only its own grant from a shared document, with order, partitions and comments', async () => {
    const stock = stockKeystore();
    const rule = (kind, topic) =>
      `<${kind}><domains><id>0</id></domains><publish><topics><topic>${topic}<!-- </grant> -->x</topic></topics><partitions><partition>p*</partition></partitions></publish></${kind}>`;
    const rules = rule('allow_rule', 'a') + rule('deny_rule', '*') + rule('allow_rule', 'b');
    const other = read(stock, 'enclaves/adapter/permissions.xml').match(/<grant.*<\/grant>/s)[0];
    resign(stock, 'planner/permissions', (xml) =>
      xml.replace('<default>', `${rules}$&`).replace('<grant', `<!-- <grant> -->${other}$&`),
    );
    const hardened = fresh();
    await hardenKeystore(stock, hardened);
    const xml = read(hardened, 'enclaves/planner/permissions.xml');
    assert(xml.includes(rules) && !xml.includes('cmd_vel'), xml);
  });

  it('raises weak governance, and keeps its domains and what was stronger', async () => {
    const strong = governanceXml(5).replace('>SIGN<', '>ENCRYPT<');
    const weak = strong
      .replace(/>(true|false)</g, (_, value) => `>${value === 'false'}<`)
      .replace(/(?<!rtps)(_protection_kind>)E\w+/g, '$1NONE');
    const hardened = fresh();
    const { notes } = await hardenKeystore(
      resign(stockKeystore(), 'governance', () => weak),
      hardened,
    );
    assert.equal(read(hardened, 'enclaves/governance.xml'), strong);
    assert.match(notes.join('\n'), /access control is now on/);
  });

  it('does not revive a revoked enclave, and names wildcard writers', async () => {
    const stock = stockKeystore({ ...ROBOT, '/cli': node(['rt/*']) });
    tree(
      {
        'enclaves/base/crl.pem': createCrl(authorityOf(stock, 'identity'), [read(stock, 'enclaves/planner/cert.pem')]),
      },
      stock,
    );
    const { enclaves, notes } = await hardenKeystore(stock, fresh());
    assert.deepEqual(enclaves.sort(), ['/adapter', '/base', '/cli']);
    assert.match(notes.join('\n'), /\/planner: left out.*\n\/cli: still allowed to publish every topic/);
  });

  it('never signs what the old CA did not, nor writes over anything', async () => {
    const stock = stockKeystore();
    await assert.rejects(hardenKeystore(stock, stock), /not empty/);
    await assert.rejects(hardenKeystore(stock, join(stock, 'enclaves/new')), /lies inside/);
    const file = 'enclaves/planner/permissions.p7s';
    const hardened = fresh();
    await assert.rejects(
      hardenKeystore(tree({ [file]: read(stock, file).replace('rt/plan', 'rt/*') }, stock), hardened),
      /changed since it was signed/,
    );
    assert(!existsSync(hardened));
  });
});
