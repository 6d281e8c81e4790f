import assert from 'node:assert/strict';
import { whoCan } from '../../../dist/sros2/index.js';
import { governanceXml } from '../../../dist/sros2/keystore/documents.js';
import { grants, testKeystore } from '../../support/keystore.js';

describe('the routes to a topic', () => {
  it('keep a grant under one model when governance is open only under another', async () => {
    const keys = await testKeystore();
    const partitions = '<partitions><partition>?</partition></partitions>';
    keys.grant('/planner', grants(['rt/cmd_vel']), (xml) => xml.replace('</topics>', `$&${partitions}`));
    const open = (rule) => rule.replace('>*<', '>rt/[^x]*<').replace(/(write_access_control>)true/, '$1false') + rule;
    keys.sign('enclaves/governance', governanceXml(0).replace(/<topic_rule>.*<\/topic_rule>/s, open));

    const { routes } = await whoCan(keys.path, 'publish', '/cmd_vel');
    const { verdicts } = routes.find(({ enclave }) => enclave === '/planner');
    assert.equal(verdicts.fastdds.reason, 'write access control is off');
    assert.equal(verdicts.cyclonedds.reason, 'an allow rule lists rt/cmd_vel, for an endpoint in partition *');
  });
});
