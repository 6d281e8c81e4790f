import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { defaultDriver } from '../../dist/ros2/drivers/open.js';
import { canUnshare, onOwnNetwork, trafficIn } from '../ros2/support/namespace.js';
import { skipBecause } from '../ros2/support/rmw.js';
import { CLI, interlock, scratch, start, until } from '../support/process.js';

const pidsIn = (text) => [...text.matchAll(/\((\d+)\)/g)].map(([, pid]) => pid);

/** The sourced ROS 2 as a stock install has it: the Cyclone RMW is neither chosen nor on the library path. */
function withoutCycloneRmw() {
  const folders = process.env.LD_LIBRARY_PATH.split(':').filter(existsSync);
  const copies = folders.map((folder) => {
    const copy = scratch();
    const kept = readdirSync(folder).filter((name) => !name.startsWith('librmw_cyclonedds'));
    for (const name of kept) symlinkSync(join(folder, name), join(copy, name));
    return copy;
  });
  return { ...process.env, LD_LIBRARY_PATH: copies.join(':'), RMW_IMPLEMENTATION: undefined };
}

describe('interlock demo', () => {
  it('governs a planner, and its counts agree with its log', () => {
    const dir = scratch();
    const { status, json } = interlock(['demo', '--dir', dir, '--json']);
    assert.equal(status, 0);
    assert.deepEqual(json, {
      allowed: 2,
      replaced: 1,
      denied: 1,
      enacted: 7,
      receipts_verified: 7,
      target_received: 7,
      direct_publish: 'refused',
    });
    const receipts = interlock(['log', 'show', '--dir', dir, '--type', 'receipt', '--json']).stdout.trim().split('\n');
    const stops = receipts.map((line) => JSON.parse(line).reason).filter((reason) => reason !== 'AUTHORIZED');
    assert.deepEqual(stops, ['STOP_START', 'STOP_DENIED', 'STOP_TIMEOUT', 'STOP_SHUTDOWN']);
  });

  it('tells the story, names its waiver, and leaves no process behind', () => {
    const { stdout } = interlock(['demo']);
    for (const part of [
      /0\.25 m\/s +allowed/,
      /clamped by rule limits +the base gets 0\.5 m\/s/,
      /NaN m\/s +denied/,
      /silent +stopped/,
      /refused by DDS/,
      /one Unix user, which the manifest waives/,
    ]) {
      assert.match(stdout, part);
    }
    assert.equal(pidsIn(stdout).length, 4);
    for (const pid of pidsIn(stdout)) assert.ok(!existsSync(`/proc/${pid}`));
  });

  it('runs on a ROS 2 that has no Cyclone RMW', function () {
    if (defaultDriver() !== 'rclnodejs') skipBecause(this, 'ROS 2 is not sourced');
    const env = withoutCycloneRmw();
    const cyclone = interlock(['demo'], { env: { ...env, RMW_IMPLEMENTATION: 'rmw_cyclonedds_cpp' } });
    assert.notEqual(cyclone.status, 0);
    assert.match(cyclone.stderr, /librmw_cyclonedds_cpp\.so/);
    const { status, stdout, stderr } = interlock(['demo'], { env });
    assert.equal(status, 0, stdout + stderr);
    assert.match(stdout, /refused by DDS Security/);
  });

  for (const driver of ['cyclonedds', 'rclnodejs']) {
    it(`sends nothing on another interface and leaves no shared memory, whatever the shell says, on ${driver}`, function () {
      if (driver === 'rclnodejs' && defaultDriver() !== driver) skipBecause(this, 'ROS 2 is not sourced');
      if (!canUnshare()) skipBecause(this, 'it needs a network namespace');
      const env = { ...process.env, ROS_DISCOVERY_SERVER: '192.0.2.2:11811', ROS_LOCALHOST_ONLY: '1' };
      const [command, ...args] = onOwnNetwork(process.execPath, CLI, 'demo', '--driver', driver);
      const { status, stdout, stderr } = spawnSync(command, args, { env, encoding: 'utf8', timeout: 50_000 });
      assert.equal(status, 0, stdout + stderr);
      assert.deepEqual(trafficIn(stdout), { packetsOut: 0, multicast: 0, sharedMemory: 0 });
    });
  }

  for (const signal of ['SIGINT', 'SIGKILL']) {
    it(`leaves no process behind after ${signal}`, async () => {
      const demo = start(process.execPath, [CLI, 'demo', '--dir', scratch()]);
      await until(() => demo.output.includes('the adapter starts'));
      assert.notEqual(await demo.stop(signal), 0);
      const running = (pid) => existsSync(`/proc/${pid}`) && !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
      await until(() => !pidsIn(demo.output).some(running), 'the processes to end');
    });
  }

  it('shows a direct publish delivered, and the runtime refusing, once the planner has a grant on /cmd_vel', () => {
    const dir = scratch();
    interlock(['init', dir, '--single-user', '--domain', '66']);
    const policy = join(dir, 'policy.xml');
    const grant = '<topics publish="ALLOW"><topic>cmd_vel</topic></topics>';
    writeFileSync(policy, readFileSync(policy, 'utf8').replace(/<profile ns="\/" node="planner">/, `$&${grant}`));
    assert.equal(interlock(['keystore', 'create', '--dir', dir]).status, 0);
    const { status, json } = interlock(['demo', '--dir', dir, '--json']);
    assert.deepEqual([status, json.direct_publish, json.allowed], [1, 'delivered', 0]);
    assert.match(json.runtime_refused, /planner\/permissions\.p7s:\d+/);
  });
});
