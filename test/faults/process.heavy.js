import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { PROPOSALS, TWIST } from '../support/deployment.js';
import { ADAPTER_PROCESSES, childrenOf, isRunning, nodeProcessOf, start, until } from '../support/process.js';
import { AFTER_MS, checkAccount, copyOf, deployments, proposer, residentMb, says, startRobot } from './robot.js';

const reasons = (receipts) => receipts.map(({ reason }) => reason);

describe('a paused or killed process', () => {
  const { create } = deployments();

  it('stops on time for a paused planner or runtime, and runs no backlog afterwards', async () => {
    const deployment = await create();
    const robot = await startRobot(deployment);
    let plannerResumedAt;
    for (const paused of [robot.planner.process, robot.runtime]) {
      const since = Date.now();
      paused.kill('SIGSTOP');
      await robot.base.stopsOnTime(since);
      await robot.base.staysStopped(2000);
      plannerResumedAt ??= Date.now();
      paused.kill('SIGCONT');
      await robot.base.moves();
    }
    await says(robot.runtime, /process_stalled: the process did not run/);
    const { decisions, receipts } = await checkAccount(deployment, robot, { plannerResumedAt });
    assert.ok(decisions.some(({ verdict }) => verdict === 'deny'));
    assert.ok(reasons(receipts).includes('STOP_TIMEOUT'));
  });

  for (const [which, processOf] of Object.entries(ADAPTER_PROCESSES)) {
    it(`stops a best-effort base when an adapter has ${which} frozen or killed, with no launcher`, async () => {
      const deployment = await create();
      const robot = await startRobot(deployment, { qos: { reliable: false } });
      const causes = { SIGSTOP: 'ADAPTER_FROZEN', SIGKILL: 'ADAPTER_DIED' };
      for (const [signal, cause] of Object.entries(causes)) {
        for (let round = 0; round < Number(process.env.FAULT_ROUNDS ?? 1); round++) {
          const { adapter, base } = robot;
          const pids = [adapter.pid, ...childrenOf(adapter)];
          const megabytes = residentMb(adapter);
          const since = Date.now();
          processOf(adapter).kill(signal);
          console.log(
            `      ${signal}: stopped after ${await base.stops(since)} ms; the supervisor took ${megabytes} MB`,
          );
          await adapter.exited;
          await until(() => !pids.some(isRunning), 'both processes to leave');
          assert.match(adapter.output, new RegExp(`stopping_targets: ${cause}`));
          assert.equal(base.last.message.linear.x, 0);
          robot.adapter = await deployment.startAdapter();
          await base.moves();
        }
      }
      const { receipts } = await checkAccount(deployment, robot);
      for (const cause of Object.values(causes)) assert.ok(reasons(receipts).includes(`STOP_${cause}`));
    });
  }

  it('repeats its first stop for a best-effort base, which can miss one', async () => {
    const deployment = await create();
    const base = await deployment.party('/base');
    await base.subscribe('/cmd_vel', TWIST, { reliable: false });
    const adapter = await deployment.startAdapter();
    await says(adapter, /safe_action: base.velocity: REPEATED/);
    await until(() => base.heard('/cmd_vel').length > 1, 'the stops');
  });

  for (const [which, processOf] of Object.entries(ADAPTER_PROCESSES)) {
    it(`spares an adapter that has ${which} slow for a moment or paused at rest, and leaves nothing behind`, async () => {
      const deployment = await create();
      const robot = await startRobot(deployment);
      const { adapter, planner, base } = robot;
      const paused = processOf(adapter);
      const pause = async (milliseconds, meanwhile) => {
        paused.kill('SIGSTOP');
        await meanwhile?.();
        await sleep(milliseconds);
        paused.kill('SIGCONT');
        await base.moves();
      };
      await pause(300);
      await planner.rest(PROPOSALS);
      await base.staysStopped(AFTER_MS);
      await pause(2500, async () => {
        // An adapter takes a second to notice that its supervisor is paused, and then waits with it.
        if (paused === adapter) await sleep(1500);
        await planner.drive(PROPOSALS, [0.1], 20);
      });
      await says(adapter, /process_stalled/);
      assert.ok(reasons((await checkAccount(deployment, robot)).receipts).includes('EXPIRED'));
      const { pid } = nodeProcessOf(adapter);
      assert.equal(await adapter.stop(), 0);
      assert.ok(!isRunning(pid));
      assert.doesNotMatch(adapter.output, /stopping_targets|supervisor/);
    });
  }

  it("stops the target of a user's adapter whose enact never returns", async () => {
    const deployment = await create();
    const [script, target] = [join(deployment.dir, 'own.mjs'), join(deployment.dir, 'target.txt')];
    writeFileSync(
      script,
      `import { appendFileSync } from 'node:fs';
      import { runAdapter } from '${new URL('../../dist/nodes/adapter.js', import.meta.url)}';
      await runAdapter({ dir: process.argv[2], id: 'base_adapter', driver: 'cyclonedds', enact({ linear }) {
        appendFileSync(process.argv[3], linear.x + ' ');
        if (linear.x !== 0) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
      } });
      appendFileSync(process.argv[3], 'went on');`,
    );
    const adapter = start(process.execPath, [script, deployment.dir, target], { env: deployment.env });
    deployment.processes.push(adapter);
    const [planner] = await Promise.all([proposer(deployment), deployment.startRuntime()]);
    await planner.drive(PROPOSALS, [0.1], 20);
    await adapter.exited;
    assert.match(readFileSync(target, 'utf8'), /^(0 )+0\.1 (0 )+$/);
    await planner.rest(PROPOSALS);
    await deployment.startAdapter();
    await until(() => deployment.records('receipt').some(({ status }) => status === 'unknown'), 'an unknown receipt');
  });
});

describe('a second node started by mistake', () => {
  const { create, keep } = deployments();
  const NODES = [
    ['runtime', '--http-port', '0'],
    ['adapter', 'base_adapter'],
  ];

  it('is refused in the same folder, and the first goes on', async () => {
    const deployment = await create();
    const robot = await startRobot(deployment);
    for (const node of NODES) {
      const second = deployment.spawn(...node);
      assert.equal(await second.exited, 1);
      assert.match(second.output, /is in use: this node is already running/);
      await robot.base.moves();
    }
    await checkAccount(deployment, robot);
  });

  for (const node of NODES) {
    it(`stops the robot while a copy of the folder runs the ${node[0]} too`, async () => {
      const deployment = await create();
      const copy = keep(copyOf(deployment));
      const robot = await startRobot(deployment);
      const second = copy.spawn(...node);
      await says(robot.runtime, node[0] === 'runtime' ? /hears two runtimes/ : /two processes run as adapter/);
      await robot.base.staysStopped(2000);
      await second.stop();
      await robot.base.moves();
      await checkAccount(deployment, robot);
    });
  }
});
