import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { TWIST } from '../support/deployment.js';
import { scratch, until } from '../support/process.js';
import { fleetManifest, startFleet } from './fleet.js';
import { checkCommands, deployments, FORBIDDEN, proposer, residentMb } from './robot.js';

const SECONDS = Number(process.env.FAULT_SECONDS ?? 4);
const [RATE_HZ, STRING] = [500, 'std_msgs/msg/String'];
const TEXT = '/interlock/proposals/noisy/robot0_text';

/** `twist` is the flooder's own idea of what a Twist is. */
const FLOODS = [
  { name: 'ten times capacity', perSecond: 80_000, cause: 'flood_cut_off' },
  {
    name: 'oversized messages',
    perSecond: 100,
    cause: 'oversized',
    mostMb: 250,
    topic: TEXT,
    type: STRING,
    message: { data: 'x'.repeat(2 << 20) },
  },
  { name: 'malformed messages', perSecond: 20_000, cause: 'malformed', twist: 'uint8 data', message: { data: 1 } },
  {
    name: 'padded messages',
    perSecond: 400,
    cause: 'oversized',
    mostMb: 250,
    twist: 'uint8[] data',
    message: { data: new Uint8Array(1 << 20) },
  },
];

describe('a planner that floods', () => {
  const { create } = deployments();

  function manifestWithText() {
    const manifest = fleetManifest(['noisy', 'calm']);
    const [boundary] = manifest.execution_boundaries;
    manifest.actions['robot0.text'] = { schema: STRING, ttl_ms: 500, rules: [{ id: 'any', verdict: 'allow' }] };
    manifest.proposers.noisy.actions.push('robot0.text');
    const target = { kind: 'ros2_topic', resource: '/robot0/text', schema: STRING };
    manifest.execution_boundaries.push({ ...boundary, id: 'text', action_kinds: ['robot0.text'], target });
    return manifest;
  }

  function flooder(deployment, twist) {
    const folder = scratch();
    mkdirSync(join(folder, 'geometry_msgs/msg'), { recursive: true });
    writeFileSync(join(folder, 'geometry_msgs/msg/Twist.msg'), twist);
    Object.assign(deployment.env, { AMENT_PREFIX_PATH: '', INTERLOCK_INTERFACE_PATH: folder });
    return proposer(deployment, '/noisy');
  }

  for (const { name, perSecond, cause, twist, message, type = TWIST, mostMb = 150, ...flood } of FLOODS) {
    it(`with ${name} costs another planner no command and no stop`, async () => {
      const {
        deployment,
        runtime,
        robots: [noisy, calm],
      } = await startFleet(create, manifestWithText());
      const [source, topic] = [twist ? await flooder(deployment, twist) : noisy.planner, flood.topic ?? noisy.topic];
      await until(
        async () => (await source.listeners(topic, type)) && calm.planner.listeners(calm.topic, TWIST),
        'discovery',
      );
      await calm.planner.drive(calm.topic, [0.1], 20);
      await calm.base.moves();

      const [since, sentBefore] = [Date.now(), await calm.planner.drive(calm.topic, [0.1], 20)];
      await source.flood(topic, perSecond, type, message);
      await sleep(SECONDS * 1000);
      const [denied, sent] = [Date.now(), (await calm.planner.drive(calm.topic, [FORBIDDEN], 20)) - sentBefore];
      await calm.base.stopsOnTime(denied);
      const [flooded, seconds] = [await source.rest(topic), (Date.now() - since) / 1000];
      await noisy.base.staysStopped(1500);

      const dropped = {};
      for (const { proposer, cause, count } of deployment.records('dropped')) {
        assert.equal(proposer, 'noisy');
        dropped[cause] = (dropped[cause] ?? 0) + count;
      }
      const decided = deployment.records('decision').filter(({ proposer }) => proposer === 'noisy').length;
      const commands = calm.base.commands.filter(({ message }) => message.linear.y >= since);
      const slowest = Math.max(...commands.map(({ at, message }) => at - message.linear.y));
      console.log(`      ${Math.round(flooded / seconds)}/s sent, ${decided} decided, dropped ${JSON.stringify(dropped)}
      the other's slowest command took ${Math.round(slowest)} ms; the runtime took at most ${residentMb(runtime, 'VmHWM')} MB`);
      // No command was lost, and the denial stopped the robot, not the watchdog. A stop may overtake the last few.
      const receipts = deployment
        .records('receipt')
        .filter(({ adapter, at }) => adapter === calm.adapter && at >= since);
      const others = receipts.filter(({ reason }) => reason !== 'AUTHORIZED').map(({ reason }) => reason);
      assert.match(others.join(' '), /^STOP_DENIED( SUPERSEDED)*$/);
      assert.ok(commands.length + others.length - 1 >= sent, `${commands.length} of ${sent} commands arrived`);
      for (const { base } of message ? [calm] : [calm, noisy]) checkCommands(base);
      assert.ok(!cause || dropped[cause] > 0);
      assert.ok(decided <= RATE_HZ * (seconds + 1), 'the log grows no faster than the rate allows');
      assert.ok(residentMb(runtime, 'VmHWM') < mostMb);
    });
  }
});
