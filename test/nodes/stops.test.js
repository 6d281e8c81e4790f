import assert from 'node:assert/strict';
import { cpSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { layout } from '../../dist/deployment/files.js';
import { PROPOSALS, TWIST, twist } from '../support/deployment.js';
import { ADAPTER_PROCESSES, until } from '../support/process.js';
import { logged, onBothDrivers, refusalOf } from './support.js';
import { Base, ESTOP, TELEOP } from './template.js';

const TRIGGER = 'std_srvs/srv/Trigger';

onBothDrivers("the mobile-base template's stops", (driver) => {
  const robot = new Base();
  const cli = (...args) => robot.deployment.cli(...args);
  const press = async (service) => {
    await until(() => robot.base.ready(service, TRIGGER), service);
    return robot.base.call(service, {});
  };
  before(() => robot.start(driver));
  after(robot.stop);
  beforeEach(async () => {
    cli('resume');
    await robot.drive(0.2);
    await robot.reaches(0.2);
  });

  it("holds teleop's stop key until someone resumes, also through a restart", async () => {
    await robot.teleop.publish(TELEOP, TWIST, twist(0));
    await robot.staysStopped('policy: outranked', /teleop is in control/, 2500);
    await robot.runtime.stop();
    robot.runtime = await robot.deployment.startRuntime();
    await robot.staysStopped('policy: outranked');
    assert.match(cli('resume').stdout, /ends teleop's takeover of ros2_topic:cmd_vel/);
    await robot.reaches(0.2);
  });

  it('stops the planner for a teleop whose commands are too old to enact', async () => {
    const stamped = [`${TELEOP}_stamped`, `${TWIST}Stamped`];
    await robot.teleop.sense(...stamped, { header: {}, twist: twist(0.1) }, { lateMs: 1000, qos: { reliable: true } });
    await robot.staysStopped('proposal: stale');
    await robot.teleop.sense(...stamped);
    await robot.staysStopped('policy: outranked');
  });

  it('pauses for the command line and for a button, and takes neither from a proposer', async () => {
    assert.equal(cli('pause').status, 0);
    await robot.staysStopped('operator: paused');
    assert.deepEqual(await press('/interlock/resume'), { success: true, message: 'ended the pause' });
    await robot.reaches(0.2);
    assert.equal((await press('/interlock/pause')).success, true);
    await robot.staysStopped('operator: paused');
    await assert.rejects(robot.planner.ready('/interlock/resume', TRIGGER), refusalOf('/interlock/resume'));
  });

  it('starts paused after a pause that no runtime answered, and keeps no such resume', async () => {
    await robot.runtime.stop();
    assert.deepEqual([cli('pause').status, cli('resume').status], [1, 2]);
    const since = Date.now();
    robot.runtime = await robot.deployment.startRuntime();
    await robot.staysStopped('operator: paused');
    assert.ok(!robot.deployment.records('decision').some(({ at, envelope }) => envelope && at > since));
  });

  for (const [signal, cause] of Object.entries({ SIGKILL: 'ADAPTER_DIED', SIGSTOP: 'ADAPTER_FROZEN' })) {
    for (const [which, processOf] of Object.entries(ADAPTER_PROCESSES)) {
      it(`stops the base after ${signal} of ${which}, and drives on with a new adapter`, async () => {
        processOf(robot.adapter).kill(signal);
        await robot.adapter.exited;
        assert.match(robot.adapter.output, new RegExp(`safe_action: base.velocity: ${cause}`));
        await robot.reaches(0);
        robot.adapter = await robot.deployment.startAdapter();
        await robot.reaches(0.2);
      });
    }
  }

  it('stops at once with the ledger locked', async () => {
    const lock = new Sqlite(layout.ledger(robot.deployment.dir, 'base_adapter'));
    lock.exec('BEGIN IMMEDIATE');
    const lockedAt = Date.now();
    await robot.base.sense(...ESTOP, { data: true });
    await robot.reaches(0);
    // Not a speed: SQLite's default wait for a lock, which the stop must not sit through, is five seconds.
    assert.ok(Date.now() - lockedAt < 4000);
    assert.equal(await robot.adapter.exited, 2);
    assert.match(robot.adapter.output, /Another program is writing to it/);
    assert.doesNotMatch(robot.adapter.output, /ADAPTER_FROZEN/);
    lock.close();
  });
});

onBothDrivers('two actions on one target', (driver) => {
  const robot = new Base();
  const DOCK = PROPOSALS.replace('velocity', 'dock');
  function edit({ actions, proposers, execution_boundaries }) {
    actions['base.dock'] = structuredClone(actions['base.velocity']);
    proposers.planner.actions.push('base.dock');
    execution_boundaries[0].action_kinds.push('base.dock');
  }
  before(() => robot.start(driver, { edit }));
  after(robot.stop);

  it("are both kept out by teleop's stop", async () => {
    await robot.planner.stream(DOCK, TWIST, twist(0.1), 50);
    await robot.reaches(0.1);
    await robot.teleop.stream(TELEOP, TWIST, twist(0), 50);
    await robot.staysStopped('policy: outranked');
  });
});

describe('a bundle that the adapter refuses', () => {
  const robot = new Base();
  before(() => robot.start('cyclonedds'));
  after(robot.stop);

  it('leaves open the subscriptions that it would have changed', async () => {
    const { deployment } = robot;
    await robot.drive(0.2);
    await robot.reaches(0.2);
    const file = await deployment.build(({ state }) => {
      // The lidar would not be heard under this.
      state.scan.options = { latched: true };
    });
    // The adapter cannot sign under a bundle without its private key, so it never accepts one.
    const key = readdirSync(join(deployment.dir, 'keys')).find((name) => name.startsWith('base_adapter.'));
    rmSync(join(deployment.dir, 'keys', key));
    cpSync(file, layout.bundle(deployment.dir, 'active'));
    await until(() => /bundle_refused/.test(robot.adapter.output), 'the adapter to refuse');
    const since = Date.now();
    const refusal = await logged(deployment, 'event', ({ event }) => event === 'bundle_refused');
    const meanwhile = deployment.records('decision').filter(({ at }) => at > since + 1000 && at < refusal.at);
    assert.ok(meanwhile.some(({ envelope }) => envelope));
  });
});
