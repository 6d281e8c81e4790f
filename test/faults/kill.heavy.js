import assert from 'node:assert/strict';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { childrenOf } from '../support/process.js';
import { checkAccount, deployments, FORBIDDEN, startRobot } from './robot.js';

const KILLS = Number(process.env.FAULT_KILLS ?? 8);
const SEED = Number(process.env.FAULT_SEED ?? 1);
const RESPAWN_MS = 100;
const COMMANDS = { runtime: ['runtime', '--http-port', '0'], adapter: ['adapter', 'base_adapter'] };

describe('SIGKILL under load', () => {
  const { create } = deployments();

  it(`enacts nothing twice, unauthorized or unrecorded over ${KILLS} kills`, async function () {
    this.timeout(60_000 + KILLS * 20_000);
    const deployment = await create();
    const robot = await startRobot(deployment, { speeds: [...Array(99).fill(0.1), FORBIDDEN], everyMs: 4 });
    // One kill in four does not wait for recovery, so that it lands in a start or in a supervisor's stop.
    const kill = fc.record({
      node: fc.constantFrom('runtime', 'adapter'),
      afterMs: fc.nat(700),
      early: fc.constantFrom(false, false, false, true),
    });
    const kills = fc.sample(fc.noBias(kill), { seed: SEED, numRuns: KILLS });
    for (const [index, { node, afterMs, early }] of kills.entries()) {
      if (!early) await robot.base.moves();
      await sleep(afterMs);
      for (const name in COMMANDS)
        assert.equal(robot[name].exitCode, null, `before kill ${index}: ${robot[name].output}`);
      for (const name in COMMANDS) assert.equal(robot[name].signalCode, null, robot[name].output);
      // Every other kill is of the adapter's own process, if it has started. Its supervisor then ends after the stop.
      const [own] = node === 'adapter' && index % 2 === 1 ? childrenOf(robot.adapter) : [];
      if (own) process.kill(own, 'SIGKILL');
      else {
        robot[node].kill('SIGKILL');
        await once(robot[node], 'exit');
      }
      await sleep(RESPAWN_MS);
      robot[node] = deployment.spawn(...COMMANDS[node]);
    }
    await robot.base.moves();

    const { commands, receipts } = await checkAccount(deployment, robot);
    assert.deepEqual(
      receipts.filter(({ deviation }) => deviation),
      [],
    );
    const count = (list, wanted) => list.filter(wanted).length;
    const [adapters, unknown] = [
      count(kills, ({ node }) => node === 'adapter'),
      count(receipts, ({ status }) => status === 'unknown'),
    ];
    console.log(
      `      ${adapters} of the adapter, ${KILLS - adapters} of the runtime: ${commands} commands, ${unknown} unknown`,
    );
  });
});
