import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readManifest } from '../../dist/deployment/manifest/read.js';
import { compileManifest } from '../../dist/nodes/compile-manifest.js';
import { Domains } from '../../dist/nodes/domains.js';
import { proposalTransportOf } from '../../dist/nodes/transports.js';
import { ROOT, scratch } from '../support/process.js';

const templateFile = (name) => join(ROOT, 'templates', name, 'manifest.yaml');

describe('the domains of a manifest', () => {
  it("asks a user's own domain first about every target but one in ROS 2", async () => {
    const own = {};
    const domains = new Domains({ dir: scratch(), extensions: [own] });
    const askedAbout = (template) => {
      const { manifest } = readManifest(templateFile(template));
      return domains.forTarget(manifest.execution_boundaries[0], manifest);
    };
    assert.equal((await askedAbout('unix'))[0], own);
    assert.ok(!(await askedAbout('mobile-base')).includes(own));
    await domains.close();
  });

  it('accepts a via only if some domain has its transport', async () => {
    const dir = scratch();
    const file = join(dir, 'manifest.yaml');
    writeFileSync(file, readFileSync(templateFile('unix'), 'utf8').replace('via: unix', 'via: serial'));
    await assert.rejects(compileManifest(dir, file), /must be one of ros2, unix, http$/);

    const serial = { endpoint() {} };
    const extensions = [{ transports: { proposals: { serial: async () => serial } } }];
    const { manifest } = (await compileManifest(dir, file, extensions)).policy;
    const proposer = Object.values(manifest.proposers).find(({ via }) => via === 'serial');
    const transportOf = async (settings) =>
      proposalTransportOf(await new Domains(settings).transportsFor(manifest), manifest, proposer);
    assert.equal(await transportOf({ dir, extensions }), serial);
    await assert.rejects(transportOf({ dir }), /no domain has a transport for proposals via serial/);
  });

  it('loads no driver and no ROS 2 transport to build, activate or audit a bundle', () => {
    const hook = `export async function resolve(name, context, next) {
      const resolved = await next(name, context);
      if (/dist\\/ros2\\/(node-domain|transports|enactors|drivers\\/(open|rclnodejs|cyclonedds))/.test(resolved.url)) {
        throw new Error(resolved.url);
      }
      return resolved;
    }`;
    const script = `(await import('node:module')).register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hook)}`)});
      const api = await import('${ROOT}/dist/index.js');
      const dir = ${JSON.stringify(join(scratch(), 'robot'))};
      await api.initDeployment(dir, { singleUser: true });
      await api.activateBundle(dir, (await api.buildBundle(dir)).file);
      console.log((await api.auditDeployment(dir)).map(({ proven }) => proven).join());`;
    const { stdout, stderr } = spawnSync(process.execPath, ['--input-type=module', '-e', script], { encoding: 'utf8' });
    assert.equal(stdout, 'true\n', stderr);
  });
});
