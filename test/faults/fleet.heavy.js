import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { TWIST } from '../support/deployment.js';
import { nodeProcessOf } from '../support/process.js';
import { fleetManifest, startFleet } from './fleet.js';
import { checkCommands, deployments, residentMb, verifiedLog } from './robot.js';

/** A process for each robot would take more than two cores, so by default ten robots share one. */
const [ROBOTS, ADAPTERS] = [50, Number(process.env.FAULT_ADAPTERS ?? 5)];
const [HZ, SECONDS] = [20, Number(process.env.FAULT_SECONDS ?? 5)];
const TTL_MS = 1000;

function cpuSeconds({ pid }) {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1).split(' ');
  return (Number(fields[11]) + Number(fields[12])) / 100;
}

describe('a fleet', () => {
  const { create } = deployments();

  it(`drives ${ROBOTS} robots at ${HZ} Hz, and stops only the one whose boundary is unhealthy`, async function () {
    this.timeout(600_000);
    const manifest = fleetManifest(Array(ROBOTS).fill('dispatcher'), ADAPTERS);
    manifest.proposers.dispatcher.max_rate_hz = 2 * ROBOTS * HZ;
    // Generous, since the two cores that run the fleet also run the test.
    for (const action of Object.values(manifest.actions))
      Object.assign(action, { ttl_ms: TTL_MS, safe_action: { after_ms: 2000, value: {} } });
    const { deployment, runtime, adapters, robots } = await startFleet(create, manifest);
    const [sick, ...others] = robots;
    // A second node with this adapter's key, which is not yet a writer.
    const rival = await deployment.party(`/${sick.adapter}`, { name: 'rival' });
    for (const { planner, topic } of robots) await planner.drive(topic, [0.1], 1000 / HZ);
    await Promise.all(robots.map(({ base }) => base.moves()));
    // A process is slow until its code is compiled.
    await sleep(400 * ADAPTERS);

    const adapter = nodeProcessOf(adapters.adapter0);
    const cpu = () => [runtime, adapter].map(cpuSeconds);
    const [from, before] = [Date.now(), cpu()];
    await sleep(SECONDS * 1000);
    const [to, after] = [Date.now(), cpu()];
    const within = ({ base }) => base.commands.filter(({ at }) => at >= from && at < to);
    const delays = robots
      .flatMap(within)
      .map(({ at, message }) => at - message.linear.y)
      .sort((a, b) => a - b);
    const [runtimeCpu, adapterCpu] = after.map((seconds, index) =>
      Math.round(((seconds - before[index]) * 1e5) / (to - from)),
    );
    const percentile = (share) => Math.round(delays[Math.floor(delays.length * share)]);
    console.log(`      ${Math.round((delays.length * 1000) / (to - from))} commands/s, p50 ${percentile(0.5)} ms, p99 ${percentile(0.99)} ms
      runtime: ${runtimeCpu}% of a core, at most ${residentMb(runtime, 'VmHWM')} MB
      an adapter: ${adapterCpu}% of a core, at most ${residentMb(adapter, 'VmHWM')} MB`);

    await rival.listeners(sick.base.topic, TWIST);
    assert.equal((await deployment.unhealthy('bypass_detected')).id, sick.id);
    await sick.base.staysStopped();
    await rival.process.stop();
    await sick.base.moves();
    const end = Date.now();
    for (const { planner, topic } of robots) await planner.rest(topic);
    for (const { base } of robots) await base.staysStopped(0);

    const { decisions } = verifiedLog(deployment);
    const during = (time) => time > from && time < end;
    for (const { id, base } of others) {
      const stops = base.samples.filter(({ at, message }) => during(at) && message.linear.x === 0);
      assert.equal(stops.length, 0, `${id} was stopped`);
      const decided = decisions.filter(({ action, at }) => action === `${id}.velocity` && during(at));
      const received = new Set(base.commands.map(({ message }) => message.linear.y));
      assert.ok(
        decided.length > 0 && decided.every(({ proposed }) => received.has(proposed?.linear.y)),
        `${id} lost commands`,
      );
    }
    for (const { base } of robots) checkCommands(base, TTL_MS);
    assert.deepEqual(deployment.records('dropped'), []);
    assert.ok(residentMb(runtime, 'VmHWM') < 150);
  });
});
