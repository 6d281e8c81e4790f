import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { requiredGrants } from '../../../dist/sros2/grants.js';
import { createFromDeployment } from '../../../dist/sros2/keystore/deployment.js';
import { interlock, ROOT, scratch } from '../../support/process.js';
import { manifestOf, policyOf, read, topics, tree } from './support.js';

describe("a manifest's grants", () => {
  it('name every topic in full, and give each command topic one writer', () => {
    const grants = Object.entries(requiredGrants(manifestOf((manifest) => (manifest.namespace = '/r1'))));
    const writers = (topic) => grants.filter(([, { publish }]) => publish.includes(topic)).map(([name]) => name);
    assert.doesNotMatch(JSON.stringify(grants), /[*?]/);
    assert.deepEqual(writers('rt/r1/cmd_vel'), ['/base_adapter']);
    assert.deepEqual(writers('rt/r1/interlock/authorized/base_adapter'), ['/interlock_runtime']);
    assert.deepEqual(writers('rt/r1/interlock/proposals/planner/base_velocity'), ['/planner']);
    assert.deepEqual(writers('rr/r1/base_adapter/get_parametersReply'), ['/base_adapter']);
    assert.deepEqual(writers('rr/r1/planner/get_parametersReply'), ['/planner']);
    assert.deepEqual(writers('rq/r1/base_adapter/set_parametersRequest'), []);
    assert.deepEqual(writers('rt/r1/scan'), []);
  });

  it("let a proposer name its nodes, but not after the adapter's or with a wildcard", () => {
    const named = (nodes) => requiredGrants(manifestOf(({ proposers }) => (proposers.planner.options.nodes = nodes)));
    assert(named(['llm', '/x/y'])['/planner'].subscribe.includes('rq/x/y/set_parametersRequest'));
    assert.throws(() => named(['base_adapter']), /options\.nodes: \/base_adapter is the runtime's or an adapter's/);
    for (const bad of [['*'], [''], [3], 'llm']) assert.throws(() => named(bad), /proposers\.planner\.options\.nodes/);
  });
});

describe('keystore create', () => {
  const policy = (...names) => ({
    'policy.xml': policyOf({ '/planner': topics('subscribe="ALLOW"', ...names), '/base': '' }),
  });

  it("unites a deployment's manifest and policy, once for each keystore", async () => {
    const dir = tree(policy('map'));
    const manifest = manifestOf(({ execution_boundaries: [boundary] }) => {
      boundary.channel_protection = { ...boundary.protection, configuration: { keystore: './keystore/', domain: 0 } };
    });
    const [{ created }, ...others] = await createFromDeployment(dir, manifest);
    assert.deepEqual(
      [created.sort(), others],
      [['/base', '/base_adapter', '/interlock_runtime', '/planner', '/teleop'], []],
    );
    assert.match(read(dir, 'keystore/enclaves/planner/permissions.xml'), /proposals\/planner.*rt\/map/s);

    manifest.execution_boundaries[0].channel_protection.configuration.domain = 1;
    await assert.rejects(createFromDeployment(dir, manifest), /give domain 1 a keystore of its own/);
  });

  it('takes a deployment folder', () => {
    const dir = tree({ ...policy('map'), 'manifest.yaml': read(ROOT, 'templates/mobile-base/manifest.yaml') });
    assert.equal(interlock(['keystore', 'create', '--dir', dir, '--json']).json.keystores[0].created.length, 5);
    assert.equal(interlock(['keystore', 'create', 'elsewhere', '--dir', dir]).status, 2);
  });

  it('says when it replaces the permissions CA', () => {
    const keystore = join(scratch(), 'keystore');
    const create = (files) =>
      interlock(['keystore', 'create', keystore, '--policy', join(tree(files), 'policy.xml')], {
        env: { ROS_DOMAIN_ID: '4' },
      });
    assert.equal(create({ 'policy.xml': '<policy>' }).status, 2);
    assert(!existsSync(keystore));
    assert.match(create(policy('map', 'scan')).stdout, /domain 4\n {2}new keys: \/planner, \/base/);
    assert.match(
      create(policy('map')).stdout,
      /Replaced the permissions CA, because \/planner may no longer subscribe rt\/scan/,
    );
  });
});
