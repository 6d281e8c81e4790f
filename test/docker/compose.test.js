// What can be checked of the compose file without an engine.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { activateBundle, initDeployment } from '../../dist/nodes/deployment.js';
import { says, shell } from '../ros2/support/ros.js';
import { Deployment } from '../support/deployment.js';
import { CLI, ROOT, ROS_SOURCED, scratch } from '../support/process.js';

const read = (file) => readFileSync(join(ROOT, 'docker', file), 'utf8');

describe('docker/compose.yaml', () => {
  let deployment;
  let services;

  before(async () => {
    const variables = { DEPLOYMENT: scratch(), PARTIES: scratch(), ROS_DOMAIN_ID: 63 };
    await initDeployment(variables.DEPLOYMENT, { domain: 63 });
    deployment = new Deployment(variables.DEPLOYMENT);
    const file = await deployment.build(({ inventory, isolation }) => {
      for (const [name, entry] of Object.entries(isolation)) entry.compute = `${name}_container`;
      inventory.compute = Object.values(isolation).map(({ compute }) => compute);
    });
    await activateBundle(deployment.dir, file);
    execFileSync(join(ROOT, 'docker/export.sh'), [variables.DEPLOYMENT, variables.PARTIES]);
    const text = read('compose.yaml').replace(/\$\$|\$\{(\w+)[^}]*\}/g, (_, name) => variables[name] ?? '$');
    ({ services } = parse(text, { merge: true }));
  });
  after(() => deployment.stop());

  /** A copy of all that a service has mounted. */
  function filesystemOf({ volumes }) {
    const root = scratch();
    for (const [source, target] of volumes.map((volume) => volume.split(':'))) {
      cpSync(source, join(root, target), { recursive: true, dereference: true });
    }
    return root;
  }

  it("mounts no private key but a service's own", () => {
    const keysOf = (service) => {
      const root = filesystemOf(service);
      const isKey = (file) => statSync(file).isFile() && readFileSync(file).includes('PRIVATE KEY-----');
      const keys = readdirSync(root, { recursive: true }).filter((file) => isKey(join(root, file)));
      return keys.map((file) => file.replace(/\.[^.]+\.key$/, '.key')).sort();
    };
    assert.deepEqual(Object.fromEntries(Object.entries(services).map(([name, each]) => [name, keysOf(each)])), {
      runtime: ['party/keys/runtime.key', 'party/keystore/enclaves/interlock_runtime/key.pem'],
      base_adapter: ['party/keys/base_adapter.key', 'party/keystore/enclaves/base_adapter/key.pem'],
      planner: ['party/keystore/enclaves/planner/key.pem'],
      base: ['party/keystore/enclaves/base/key.pem'],
    });
  });

  it('runs each service unprivileged, as the user that owns its folder, and lets it write only its state', () => {
    for (const [name, { user, cap_drop, read_only, volumes, environment }] of Object.entries(services)) {
      assert.match(read('export.sh'), RegExp(`^party ${name} ${user.split(':')[0]} `, 'm'));
      assert.deepEqual([cap_drop, read_only, environment.ROS_SECURITY_STRATEGY], [['ALL'], true, 'Enforce']);
      for (const volume of volumes) assert.match(volume, RegExp(`:ro$|/${name}/state:/party/state$`));
    }
    assert.equal(new Set(Object.values(services).map(({ user }) => user)).size, 4);
  });

  it('lists only files that exist for the image', () => {
    const listed = read('Dockerfile.dockerignore').match(/(?<=^!).*/gm);
    assert.deepEqual(
      listed.filter((path) => !existsSync(join(ROOT, path))),
      [],
    );
  });

  it("governs the robot when the services' commands run as processes on those folders", async function () {
    if (!ROS_SOURCED) this.skip();
    const running = Object.values(services).map((service) => {
      const root = filesystemOf(service);
      const local = (text) => `${text}`.replace(/^\/party/, `${root}/party`);
      const env = Object.fromEntries(Object.entries(service.environment).map(([key, value]) => [key, local(value)]));
      const command = service.command.flatMap((word) => (word === 'interlock' ? [process.execPath, CLI] : local(word)));
      return shell(deployment, command, env);
    });
    await says(running.at(-1), /^0\.5$/m);
    assert.doesNotMatch(running.at(-1).printed, /^2\.0$/m);
  });
});
