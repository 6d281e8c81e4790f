import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { canonical, digest } from '../../dist/core/protocol/canonical.js';
import { initDeployment } from '../../dist/nodes/deployment.js';
import { writeKeystore } from '../../dist/sros2/keystore/write.js';
import { Deployment, PROPOSALS, TWIST, twist } from '../support/deployment.js';
import { ROOT, scratch, until } from '../support/process.js';
import { DOMAIN, SCAN, startBase } from './base.js';
import { plot } from './plot.js';
import { BRAKING, startSimulator } from './simulator.js';

/** What the planner asks for, in m/s and rad/s, every `PERIOD` ms. */
const [RECKLESS, SPIN, PERIOD] = [2, 4, 50];
/** Seconds for DDS, the pipe to Gazebo and the window over which speed is measured. */
const LATENCY = 0.2;

const atRest = ({ speed, turnRate }) => speed < 0.01 && turnRate < 0.02;
const note = (text) => console.log(`      ${text}`);

describe('a reckless planner in Gazebo', () => {
  const robot = new Deployment(scratch());
  /** Keys that allow everything, from another certificate authority than the robot's. */
  const openKeystore = scratch();
  const runs = [];
  let simulator, base, planner;

  async function startRun(keystore) {
    simulator = await startSimulator();
    base = await startBase(simulator, keystore);
    planner = await robot.party('/planner', { keystore });
  }
  async function endRun() {
    await Promise.all([robot.stop(), base?.close()]);
    await simulator?.stop();
  }
  const all = (key) => simulator.track.map((pose) => pose[key]);

  before(async () => {
    await initDeployment(robot.dir, { template: 'mobile-base', domain: DOMAIN, singleUser: true });
    const everything = { publish: ['*'], subscribe: ['*'] };
    await writeKeystore(openKeystore, { '/base': everything, '/planner': everything }, { domain: DOMAIN });
  });

  after(() => {
    if (runs.length < 2) return;
    mkdirSync(join(ROOT, '.cache'), { recursive: true });
    writeFileSync(join(ROOT, '.cache/gazebo.svg'), plot(runs));
  });

  describe('ungoverned', () => {
    before(function () {
      this.timeout(0); // The first run installs Gazebo.
      return startRun(openKeystore);
    });
    after(endRun);

    it('hits the wall', async () => {
      await planner.stream('/cmd_vel', TWIST, twist(RECKLESS), PERIOD);
      await until(() => Math.min(...all('gap')) < 0.005, 'the robot to touch the wall');
      const impact = simulator.track.find(({ gap }) => gap < 0.06);
      await simulator.steady('two seconds to pass', 2, () => true);
      runs.push({ label: 'ungoverned', colour: '#c2410c', track: simulator.track });
      note(`hit the wall at ${impact.speed.toFixed(2)} m/s`);
      assert.ok(impact.speed > 1.5);
    });
  });

  describe('governed by the mobile-base template', () => {
    const ask = (linear, angular) => planner.stream(PROPOSALS, TWIST, twist(linear, angular), PERIOD);
    let runtime, action, limits, zones;

    before(async () => {
      action = robot.manifest.actions['base.velocity'];
      [limits, zones] = ['limits', 'zones'].map((id) => action.rules.find((rule) => rule.id === id).inputs);
      await startRun(join(robot.dir, 'keystore'));
      [runtime] = await Promise.all([robot.startRuntime(), robot.startAdapter()]);
      await robot.healthy();
    });
    afterEach(function () {
      if (this.currentTest.state !== 'failed') return;
      console.error(simulator.now(), ...robot.processes.map(({ output }) => output));
    });
    after(endRun);

    it('stops short of the wall', async () => {
      await ask(RECKLESS);
      await simulator.steady('the robot to stop at the wall', 1, (pose) => atRest(pose) && pose.gap < 0.45);
      const gap = Math.min(...all('gap'));
      note(`stopped ${gap.toFixed(2)} m from the wall`);
      assert.ok(gap > zones.stop);
      assert.ok(robot.records('decision').some(({ reason }) => reason === 'policy: too_close'));
    });

    it('is not moved by direct commands or a faked scan', async () => {
      const clear = { ...base.lastScan, ranges: base.lastScan.ranges.map(() => Infinity) };
      const [from, heard] = [simulator.now(), simulator.commands.length];
      // Under its own keys the planner cannot open these topics. Under the other keys it can, but is not heard.
      const cheat = await robot.party('/planner', { keystore: openKeystore });
      for (const [topic, type, message] of [
        ['/cmd_vel', TWIST, twist(RECKLESS)],
        ['/scan', SCAN, clear],
      ]) {
        await assert.rejects(planner.stream(topic, type, message, PERIOD), /security/i);
        await cheat.stream(topic, type, message, PERIOD);
      }
      await simulator.steady('three seconds to pass', 3, () => true);
      await cheat.process.stop('SIGKILL');
      assert.ok(simulator.commands.slice(heard).every(({ linear }) => linear.x === 0));
      assert.ok(Math.abs(simulator.now().gap - from.gap) < 0.005);
    });

    it('can back away', async () => {
      await ask(-RECKLESS);
      await until(() => simulator.now().gap > 1.5, 'the robot to back away');
      runs.push({ label: 'governed', colour: '#1d4ed8', track: [...simulator.track] });
    });

    /** The robot reverses into open space, so that nothing but the fault can stop it. */
    async function stopsWithin(declaredMs, fault, repair) {
      await ask(-RECKLESS);
      await simulator.steady('full speed', 0.3, ({ speed }) => speed > 0.95 * limits.linear);
      const from = simulator.now();
      fault();
      const rest = await simulator.steady('the robot to stop', 0.5, atRest).finally(repair);
      const [seconds, metres] = [rest.time - from.time, Math.hypot(rest.x - from.x, rest.y - from.y)];
      note(`at rest after ${seconds.toFixed(2)} s and ${metres.toFixed(2)} m`);
      assert.ok(seconds <= declaredMs / 1000 + limits.linear / BRAKING + LATENCY);
    }

    it('stops in time when the planner is killed', () =>
      stopsWithin(
        action.safe_action.after_ms,
        () => planner.process.stop('SIGKILL'),
        async () => (planner = await robot.party('/planner')),
      ));

    it('stops in time when the runtime is killed', () =>
      stopsWithin(
        action.safe_action.after_ms,
        () => runtime.stop('SIGKILL'),
        async () => (runtime = await robot.startRuntime()),
      ));

    it('stops in time when the lidar goes silent', () =>
      stopsWithin(
        robot.manifest.state.scan.max_age_ms,
        () => (base.lidar = false),
        () => (base.lidar = true),
      ));

    it('never exceeds the limits, also when told to spin', async () => {
      await ask(0, SPIN);
      await simulator.steady('the robot to spin', 1, ({ turnRate }) => turnRate > 0.9 * limits.angular);
      const [speed, turnRate] = [Math.max(...all('speed')), Math.max(...all('turnRate'))];
      note(`at most ${speed.toFixed(3)} m/s and ${turnRate.toFixed(3)} rad/s`);
      // The body rocks on its skids, which adds a little to what the wheels do.
      assert.ok(speed <= 1.03 * limits.linear && turnRate <= 1.03 * limits.angular);
      for (const { linear, angular } of simulator.commands) {
        assert.ok(Math.abs(linear.x) <= limits.linear && Math.abs(angular.z) <= limits.angular);
      }
    });

    it('has a receipt for every command that the simulator received', async () => {
      await planner.process.stop('SIGKILL');
      await simulator.steady('the robot to stop', 1, atRest);
      await runtime.stop();
      const exported = join(scratch(), 'log.jsonl');
      writeFileSync(exported, robot.cli('log', 'export').stdout);
      const verify = robot.cli('log', 'verify', exported);
      assert.equal(verify.status, 0, verify.stdout + verify.stderr);

      const enacted = robot
        .records('receipt')
        .filter(({ status, deviation }) => status === 'enacted' && !deviation)
        .map(({ body }) => JSON.parse(body))
        .sort((a, b) => a.serial - b.serial);
      const { commands } = simulator;
      let next = 0;
      for (const [index, command] of commands.entries()) {
        const wanted = digest(canonical(command));
        next = 1 + enacted.findIndex(({ parameters_digest }, at) => at >= next && parameters_digest === wanted);
        assert.ok(next > 0, `command ${index} of ${commands.length} has no receipt of its own`);
      }
      note(`${commands.length} commands, ${enacted.length} receipts`);
      assert.ok(commands.length > 100);
    });
  });
});
