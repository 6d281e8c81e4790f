import assert from 'node:assert/strict';
import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { layout } from '../../dist/deployment/files.js';
import { provision } from '../../dist/index.js';
import { fleetManifest } from '../faults/fleet.js';
import { says } from '../faults/robot.js';
import { Deployment, PROPOSALS, TWIST, twist } from '../support/deployment.js';
import { interlock, isRunning, ROOT, scratch, until } from '../support/process.js';
import { deployments, logged } from './support.js';

const up = (deployment, ...flags) => deployment.spawn('up', '--http-port', '0', ...flags);
const pidsOf = ({ output }, node = '\\w+') =>
  [...output.matchAll(RegExp(`supervisor started: ${node} has pid (\\d+)`, 'g'))].map(([, pid]) => Number(pid));

describe('interlock up', () => {
  const create = deployments();

  describe('with a moving base', () => {
    let deployment;
    let base;
    let supervisor;
    const speeds = () => base.heard('/cmd_vel').map(({ linear }) => linear.x);
    const reaches = (x) => until(() => speeds().at(-1) === x, `the base to get ${x} m/s`);
    const receipt = (reason, since) => logged(deployment, 'receipt', (one) => one.reason === reason && one.at >= since);

    before(async () => {
      deployment = await create();
      const planner = await deployment.party('/planner');
      base = await deployment.party('/base');
      await base.subscribe('/cmd_vel', TWIST);
      await planner.stream(PROPOSALS, TWIST, twist(0.25), 50);
    });
    beforeEach(async () => {
      if (supervisor?.exitCode !== null || supervisor.signalCode) supervisor = up(deployment);
      await says(supervisor, /supervisor ready: running runtime, base_adapter/);
      await reaches(0.25);
    });

    for (const [signal, cause] of Object.entries({ SIGKILL: 'ADAPTER_DIED', SIGSTOP: 'ADAPTER_FROZEN' })) {
      it(`starts the adapter again after ${signal}, which stops the base before it drives on`, async () => {
        const since = Date.now();
        process.kill(pidsOf(supervisor, 'base_adapter').at(-1), signal);
        await reaches(0);
        await receipt(`STOP_${cause}`, since);
        await reaches(0.25);
        assert.equal(pidsOf(supervisor, 'runtime').length, 1);
      });
    }

    it('starts the runtime again after SIGKILL, and after SIGSTOP', async () => {
      for (const signal of ['SIGKILL', 'SIGSTOP']) {
        const earlier = pidsOf(supervisor, 'runtime');
        process.kill(earlier.at(-1), signal);
        await reaches(0);
        await reaches(0.25);
        assert.equal(pidsOf(supervisor, 'runtime').length, earlier.length + 1);
      }
    });

    it('refuses to run twice, and the first goes on', async () => {
      const pids = pidsOf(supervisor);
      const second = up(deployment);
      assert.equal(await second.exited, 1);
      assert.match(second.output, /cannot start: .* this node is already running/);
      assert.ok(!pidsOf(second).some(isRunning));
      await reaches(0.25);
      assert.deepEqual(pidsOf(supervisor), pids);
    });

    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
      it(`stops the base on ${signal}, logs the receipt, and leaves no process`, async () => {
        const since = Date.now();
        // Receipts are logged in order, so those from before the nodes found each other must have caught up.
        await logged(deployment, 'receipt', ({ body }) => JSON.parse(body).iat >= since);
        assert.equal(await supervisor.stop(signal), 0);
        await reaches(0);
        assert.ok(deployment.records('receipt').some(({ reason, at }) => reason === 'STOP_SHUTDOWN' && at >= since));
        assert.ok(!pidsOf(supervisor).some(isRunning));
      });
    }

    for (const [signal, cause] of Object.entries({ SIGKILL: 'ADAPTER_DIED', SIGSTOP: 'ADAPTER_FROZEN' })) {
      it(`stops the base, and leaves no process, when it gets ${signal} itself`, async () => {
        await supervisor.stop(signal);
        assert.match(supervisor.output, new RegExp(`safe_action: base.velocity: ${cause}`));
        await reaches(0);
        await until(() => !pidsOf(supervisor).some(isRunning), 'the nodes to end');
      });
    }
  });

  it('fails for a wrong folder, namespace or node, before it starts anything', async () => {
    const deployment = await create();
    const refusals = [
      [interlock(['up', '--dir', scratch()]), 2, /there is no such file/],
      [interlock(['up', '--dir', join(scratch(), 'none')]), 2, /there is no such folder/],
      [deployment.cli('up', '--namespace', 'robot2'), 1, /the namespace is robot2, but .* was signed for "\/"/],
      [deployment.cli('up', '--nodes', 'runtime, arm'), 2, /"arm". Choose from: all, adapters, runtime, base_adapter/],
    ];
    for (const [{ status, stdout, stderr }, expected, message] of refusals) {
      assert.deepEqual([status, stdout], [expected, '']);
      assert.match(stderr, message);
    }
    assert.equal(deployment.cli('up', '--nodes', 'arm', '--json').json.error.code, 'usage');
  });

  it('runs only the chosen nodes, and prints only JSON lines with --json', async () => {
    const supervisor = up(await create(), '--nodes', 'adapters', '--json');
    await says(supervisor, /running base_adapter/);
    assert.equal(await supervisor.stop(), 0);
    const events = supervisor.output.trim().split('\n').map(JSON.parse);
    const ready = events.filter(({ event }) => event === 'ready').map(({ node }) => node);
    assert.deepEqual(ready.sort(), ['base_adapter', 'supervisor']);
  });

  it('tries a node ever more slowly while it refuses to start, until it is put right', async () => {
    const deployment = await create();
    const log = layout.log(deployment.dir);
    await (await deployment.startRuntime()).stop();
    writeFileSync(log, 'noise'.repeat(1000));
    const supervisor = up(deployment, '--nodes', 'runtime');
    await says(supervisor, /corrupt[\s\S]*again in 0\.1 s[\s\S]*again in 0\.4 s[\s\S]*again in 1\.6 s/);
    assert.doesNotMatch(supervisor.output, /supervisor ready/);
    renameSync(log, `${log}.aside`);
    await says(supervisor, /supervisor ready/);
  });

  it('ends and starts adapters as new bundles remove and add them, but not for a bundle that is refused', async () => {
    const both = fleetManifest(['planner', 'planner']);
    const policy = '<policy version="0.2.0"><enclaves></enclaves></policy>';
    const deployment = await create((manifest) => Object.assign(manifest, both), { policy });
    const supervisor = up(deployment);
    await says(supervisor, /ready: running runtime, adapter0, adapter1/);
    await deployment.swap((manifest) => {
      manifest.execution_boundaries.pop();
      manifest.proposers.planner.actions.pop();
      delete manifest.actions['robot1.velocity'];
    });
    await says(supervisor, /ended: adapter1 exited with status 0/);
    await deployment.swap((manifest) => Object.assign(manifest, both, { version: manifest.version }));
    await until(() => pidsOf(supervisor, 'adapter1').length === 2, 'the adapter to start');
    await deployment.healthy();

    const refusals = {
      '{"body":"{}","signature":""}': /runtime bundle_refused: the bundle does not verify/,
      [readFileSync(layout.bundle(deployment.dir, 2), 'utf8')]: /runtime bundle_refused: version 2 is older/,
    };
    for (const [bundle, refusal] of Object.entries(refusals)) {
      writeFileSync(layout.bundle(deployment.dir, 'active'), bundle);
      await says(supervisor, refusal);
      await sleep(1500);
      assert.equal(pidsOf(supervisor).filter(isRunning).length, 3);
      assert.equal(pidsOf(supervisor, 'adapter0').length, 1);
    }
  });

  it("follows the folder's signed bundles on a host that has no runtime", async () => {
    const policy = '<policy version="0.2.0"><enclaves></enclaves></policy>';
    const deployment = await create((manifest) => Object.assign(manifest, fleetManifest(['planner', 'planner'])), {
      policy,
    });
    const supervisor = up(deployment, '--nodes', 'adapters');
    await says(supervisor, /ready: running adapter0, adapter1/);
    const smaller = await deployment.build((manifest) => {
      manifest.execution_boundaries.pop();
      manifest.proposers.planner.actions.pop();
      delete manifest.actions['robot1.velocity'];
    });
    writeFileSync(layout.bundle(deployment.dir, 'active'), '{"body":"{}","signature":""}');
    await says(supervisor, /supervisor bundle_refused/);
    assert.equal(pidsOf(supervisor).filter(isRunning).length, 2);
    writeFileSync(layout.bundle(deployment.dir, 'active'), readFileSync(smaller));
    await says(supervisor, /ended: adapter1 exited with status 0/);
  });

  it("leaves out an adapter that is the user's own program, unless it is asked for by name", async () => {
    const dir = scratch();
    const manifest = readFileSync(join(ROOT, 'examples/motor/manifest.yaml'), 'utf8')
      .replace(/(user|identity): interlock/g, `$1: ${userInfo().username}`)
      .replace('user: planner', 'user: nobody')
      .replace('domain: 0', 'domain: 61');
    writeFileSync(layout.manifest(dir), manifest);
    writeFileSync(join(dir, 'motor'), '', { mode: 0o600 });
    await provision(dir);
    const deployment = new Deployment(dir);
    try {
      const named = up(deployment, '--nodes', 'motor');
      assert.notEqual(await named.exited, 0);
      assert.match(named.output, /motor cannot start: .* runAdapter/);
      const supervisor = up(deployment);
      await says(supervisor, /left_out: motor has no built-in enactor[\s\S]*supervisor ready: running runtime\n/);
      assert.equal(await supervisor.stop(), 0);
    } finally {
      await deployment.stop();
    }
  });
});
