import assert from 'node:assert/strict';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { start, until } from '../../support/process.js';
import { GRIPPER, needsDrivers } from './support/network.js';
import { withDriver } from './support/suite.js';

const GRIPPER_SERVER = fileURLToPath(new URL('support/gripper.py', import.meta.url));
const patient = () => AbortSignal.timeout(30_000);
const goal = (position) => ({ command: { position, max_effort: 1 } });

function sendTwoGoals(driver) {
  const client = driver.actionClient('/arm', 'control_msgs/action/GripperCommand');
  for (const position of [1, 2]) client.send({ command: { position, max_effort: 1 } }, new AbortController().signal);
}

for (const name of ['cyclonedds', 'rclnodejs']) {
  describe(`cancelling every goal, on ${name}`, () => {
    const suite = withDriver(name);
    const { keep, run } = suite;

    it('cancels the goals of a client that was killed', async () => {
      const signals = [];
      function handle(_, signal) {
        signals.push(signal);
        return once(signal, 'abort').then(() => ({ status: 'cancelled' }));
      }
      keep(suite.driver.serveAction('/arm', GRIPPER, handle));
      const predecessor = run(sendTwoGoals);
      await until(() => signals.length === 2);
      await predecessor.stop('SIGKILL');
      await keep(suite.driver.actionClient('/arm', GRIPPER)).cancelAll(patient());
      assert.ok(signals.every(({ aborted }) => aborted));
    });

    it('waits for a server, which may have nothing to cancel', async () => {
      const client = keep(suite.driver.actionClient('/idle', GRIPPER));
      await assert.rejects(client.cancelAll(AbortSignal.timeout(50)), { name: 'TimeoutError' });
      const cancelled = client.cancelAll(patient());
      keep(suite.driver.serveAction('/idle', GRIPPER, () => undefined));
      await assert.doesNotReject(cancelled);
    });

    it("tells an rclpy server's refusal from its having nothing to cancel", async function () {
      needsDrivers(this, name, 'rclnodejs');
      const server = suite.own(start('python3', [GRIPPER_SERVER], { env: suite.network.rosEnv() }));
      const client = keep(suite.driver.actionClient('/grip', GRIPPER));
      await client.cancelAll(patient());
      const willing = client.send(goal(2), patient());
      await until(() => server.output.includes('goal 2'));
      await client.cancelAll(patient());
      assert.equal((await willing).status, 'cancelled');
      client.send(goal(3), patient()).catch(() => {});
      await until(() => server.output.includes('goal 3'));
      await assert.rejects(client.cancelAll(patient()), /the server of \/grip refuses to cancel/);
      client.close();
      const successor = keep(suite.driver.actionClient('/grip', GRIPPER));
      await assert.rejects(successor.cancelAll(patient()), /refuses to cancel/);
    });

    it('spares a goal that the same client sends while it waits for the first status', async function () {
      needsDrivers(this, name, 'rclnodejs');
      const server = suite.own(start('python3', [GRIPPER_SERVER], { env: suite.network.rosEnv() }));
      const client = keep(suite.driver.actionClient('/grip', GRIPPER));
      await client.cancelAll(patient());
      const stop = client.cancelAll(patient());
      await sleep(50);
      // The server refuses to cancel this goal, so asking for it would fail the stop.
      client.send(goal(3), patient()).catch(() => {});
      await stop;
      await until(() => server.output.includes('goal 3'));
      await assert.rejects(client.cancelAll(patient()), /refuses to cancel/);
    });
  });
}
