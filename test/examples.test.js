import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import * as fs from 'node:fs';
import { userInfo } from 'node:os';
import { dirname, join } from 'node:path';
import { canonical, Keyring, RECEIPT, seal } from '../dist/core/index.js';
import { layout } from '../dist/deployment/files.js';
import { loadSigner } from '../dist/deployment/keys/trust.js';
import { readBundle } from '../dist/index.js';
import { writeKeystore } from '../dist/sros2/index.js';
import { socketLinkTransport } from '../dist/unix/link.js';
import { Deployment, PROPOSALS, TWIST, twist } from './support/deployment.js';
import { interlock, ROOT, scratch, start, until } from './support/process.js';

/** What docs/api.md tells a user to install, besides TypeScript. */
const TYPES = ['@types/node'];

describe('the examples, in a project that installed the packed package', () => {
  const project = scratch();
  const installed = join(project, 'node_modules/ros2-interlock');
  const node = (...args) => spawnSync(process.execPath, args, { cwd: project, encoding: 'utf8', timeout: 50_000 });

  before(function () {
    this.timeout(180_000);
    execFileSync('npm', ['pack', '--ignore-scripts', '--silent', '--pack-destination', project], { cwd: ROOT });
    const [archive] = fs.readdirSync(project);
    fs.mkdirSync(installed, { recursive: true });
    execFileSync('tar', ['-xzf', join(project, archive), '-C', installed, '--strip-components=1']);
    const { dependencies } = JSON.parse(fs.readFileSync(join(installed, 'package.json')));
    for (const name of new Set([...Object.keys(dependencies), ...TYPES])) {
      fs.mkdirSync(dirname(join(project, 'node_modules', name)), { recursive: true });
      fs.symlinkSync(join(ROOT, 'node_modules', name), join(project, 'node_modules', name));
    }
    fs.writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
    fs.cpSync(join(installed, 'examples'), join(project, 'examples'), { recursive: true });
    // Strict, and without skipLibCheck: the package's own declarations are checked too.
    const compiled = spawnSync(join(ROOT, 'node_modules/.bin/tsc'), ['-p', 'examples'], { cwd: project });
    assert.equal(compiled.status, 0, `${compiled.stdout}${compiled.stderr}`);
  });

  it('imports the API with no ROS 2 or Kubernetes code present', () => {
    const hook = `export function resolve(name, context, next) {
      if (/\\/(ros2\\/(?!names)|kubernetes\\/)|^(rclnodejs|koffi|@foxglove|@kubernetes)/.test(name)) throw new Error(name);
      return next(name, context);
    }`;
    const script = `(await import('node:module')).register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hook)}`)});
      const [main, core] = [await import('ros2-interlock'), await import('ros2-interlock/core')];
      console.log(typeof main.runAdapter, typeof core.Runtime, await import('./node_modules/ros2-interlock/dist/ros2/index.js').catch(() => 'caught'));`;
    const { stdout, stderr } = node('--input-type=module', '-e', script);
    assert.equal(stdout, 'function function caught\n', stderr);
  });

  it('audit: proves a sound keystore, and names the extra writer of another', async () => {
    const dir = join(scratch(), 'robot');
    assert.equal(interlock(['init', dir]).status, 0);
    const sound = node('examples/dist/audit.js', join(dir, 'keystore'));
    assert.deepEqual([sound.status, sound.stdout], [0, 'can publish /cmd_vel: /base_adapter\nproven\n']);

    const grants = { publish: ['rt/cmd_vel', 'ros_discovery_info'], subscribe: ['ros_discovery_info'] };
    await writeKeystore(join(dir, 'wide'), { '/base_adapter': grants, '/planner': grants }, { domain: 0 });
    const wide = node('examples/dist/audit.js', join(dir, 'wide'));
    assert.equal(wide.status, 1);
    assert.match(wide.stdout, /^can publish \/cmd_vel: \/base_adapter, \/planner\n.*\/planner.*not proven\n$/s);
  });

  it('heater: runs on a custom schema, transform and provider', () => {
    const { status, stdout, stderr } = node('examples/dist/heater/main.js', 'examples/heater/manifest.yaml');
    assert.equal(status, 0, stderr);
    assert.deepEqual(stdout.trim().split('\n'), [
      'setpoint_file:setpoint is proven',
      '22: enacted (AUTHORIZED), the heater is at 22',
      '90: enacted (AUTHORIZED), the heater is at 30',
      '-10: denied (policy: too_cold), the heater is at 30',
      '25: denied (execution-boundary: unhealthy), the heater is at 30',
    ]);
  });

  describe('motor', () => {
    const dir = scratch();
    const robot = new Deployment(dir);
    const lines = () => fs.readFileSync(join(dir, 'motor'), 'utf8').trim().split('\n');
    const opened = (signed) => new Keyring(readBundle(dir).keys).open(RECEIPT, signed).document;
    const receipt = (reason) => until(() => robot.records('receipt').find((each) => each.reason === reason), reason);
    let runtime, adapter, planner;

    before(async () => {
      // Users that every machine has, and times that a busy one meets.
      const manifest = fs
        .readFileSync(join(project, 'examples/motor/manifest.yaml'), 'utf8')
        .replace(/(user|identity): interlock/g, `$1: ${userInfo().username}`)
        .replace('user: planner', 'user: nobody')
        .replace('domain: 0', `domain: ${randomInt(1, 60)}`)
        .replace('ttl_ms: 200', 'ttl_ms: 120000')
        .replace('interval_ms: 1000', 'interval_ms: 3000');
      fs.writeFileSync(join(dir, 'manifest.yaml'), manifest);
      const setup = node('examples/dist/motor/setup.js', dir);
      assert.equal(setup.status, 0, setup.stderr);
      adapter = start(process.execPath, [join(project, 'examples/dist/motor/adapter.js'), dir]);
      robot.processes.push(adapter);
      [runtime, planner] = await Promise.all([robot.startRuntime(), robot.party('/planner')]);
      await robot.healthy();
      await until(() => planner.listeners(PROPOSALS, TWIST), 'discovery');
    });
    after(() => robot.stop());

    it('is proven for the device and for the proposals', () => {
      const { status, stdout } = robot.cli('audit');
      assert.equal(status, 0, stdout);
    });

    it('enacts the clamped command with a signed receipt, and stops on silence', async () => {
      await planner.publish(PROPOSALS, TWIST, twist(2, 2));
      const { status, result } = opened(await receipt('AUTHORIZED'));
      assert.deepEqual([status, JSON.parse(result)], ['enacted', { left: 425, right: 575 }]);
      assert.equal(opened(await receipt('STOP_TIMEOUT')).status, 'enacted');
      assert.deepEqual(lines(), ['M 0 0', 'M 425 575', 'M 0 0']);
    });

    it('refuses a replayed, an altered and a forged authorization', async () => {
      const { envelope, authorized } = robot.records('decision').find((each) => each.envelope);
      await runtime.stop();
      // The test takes the runtime's end of the link.
      const packets = [];
      const { manifest, keys } = readBundle(dir);
      const link = await socketLinkTransport(layout.linkSocket(dir, 'motor')).link(
        'runtime',
        'motor',
        manifest,
        (more) => packets.push(...more),
      );
      try {
        await until(() => packets.length, 'the adapter to connect');
        const sent = { kind: 'authorization', envelope, parameters: canonical(authorized) };
        link.send(sent);
        const unused = { ...JSON.parse(envelope.body), nonce: '0'.repeat(32), decision_id: 'unused' };
        const fresh = seal('envelope', unused, loadSigner(dir, keys, 'runtime'));
        link.send({ ...sent, envelope: fresh, parameters: canonical(twist(9)) });
        link.send({ ...sent, envelope: { ...envelope, body: envelope.body.replace('"planner"', '"teleop"') } });
        const receipts = () => packets.filter(({ kind }) => kind === 'receipt').map(opened);
        const refusals = () =>
          new Set(receipts().flatMap(({ status, reason }) => (status === 'refused' ? reason : [])));
        await until(() => refusals().size === 3, 'three refusals');
        assert.deepEqual([...refusals()], ['REPLAYED', 'PARAMETERS_MISMATCH', 'BAD_SIGNATURE']);
      } finally {
        link.close();
      }
      assert.equal(await adapter.stop(), 0, adapter.output);
      assert.deepEqual(
        lines().filter((line) => line !== 'M 0 0'),
        ['M 425 575'],
      );
    });
  });
});
