import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../support/process.js';
import { logged, mint, onBothDrivers, onTheLink, shutDown } from './support.js';
import { Base, drivers, ESTOP, fromTemplate } from './template.js';

onBothDrivers('the mobile-base template with a rule on a float32, attested by default', (driver) => {
  const robot = new Base();
  const PERSON = ['/person', 'std_msgs/msg/Float32'];
  function edit({ state, actions, execution_boundaries: [boundary] }) {
    state.person = { topic: PERSON[0], schema: PERSON[1], max_age_ms: 500 };
    actions['base.velocity'].rules.unshift({ id: 'person', when: 'state.person.data <= 0.8', verdict: 'deny' });
    delete boundary.requirements;
  }
  before(() => robot.start(driver, { edit, topics: ['person'] }));
  after(robot.stop);
  beforeEach(async () => {
    await robot.base.sense(...PERSON, { data: 5 });
    await robot.drive(0.2);
    await robot.reaches(0.2);
  });

  it('stops for a NaN in the state', async () => {
    await robot.base.sense(...PERSON, { data: Number.NaN });
    await robot.staysStopped('policy: not_finite', /^person/);
  });

  it('stops for the very value that the rule names', async () => {
    await robot.base.sense(...PERSON, { data: 0.8 });
    await robot.staysStopped('policy: denied', /^person/);
  });

  it('stays stopped after a receipt that no decision authorized, until an operator resumes', async () => {
    const { party, offer } = await onTheLink(robot.deployment);
    await robot.drive();
    await robot.reaches(0);
    await until(async () => (await offer(mint(robot.deployment, 0.01))) === 'AUTHORIZED', 'the forgery');
    await party.process.stop();
    await robot.drive(0.2);
    await robot.staysStopped('execution-boundary: receipt_mismatch', /interlock resume/, 2000);
    assert.equal(robot.deployment.cli('resume').status, 0);
    await robot.reaches(0.2);
  });
});

onBothDrivers("the arm template's gripper", (driver) => {
  const GRIPPER = 'control_msgs/action/GripperCommand';
  const GRIP = '/interlock/proposals/planner/arm_grip';
  const FINGERS = '/gripper_controller/gripper_cmd';
  const grip = { command: { position: 0.02, max_effort: 20 } };
  let deployment;
  afterEach(() => deployment && shutDown(deployment));

  async function start(edit, nodeOptions = '') {
    deployment = await fromTemplate('arm', driver, { edit });
    const parties = [drivers(deployment, '/arm'), deployment.party('/planner'), deployment.startAdapter('arm_adapter')];
    const [arm, planner] = await Promise.all(parties);
    deployment.env.NODE_OPTIONS = nodeOptions;
    const runtime = await deployment.startRuntime();
    delete deployment.env.NODE_OPTIONS;
    await arm.sense(...ESTOP, { data: false });
    await arm.serveAction(FINGERS, GRIPPER, { position: 0, effort: 0, stalled: false, reached_goal: true }, 10);
    await until(() => planner.ready(GRIP, GRIPPER), 'the proposal action');
    await deployment.healthy();
    return { arm, planner, runtime };
  }

  it('denies a goal that waited while the runtime was paused', async () => {
    // The e-stop would be stale too, and must not be the reason.
    const { arm, planner, runtime } = await start(({ actions }) => actions['arm.grip'].rules.shift());
    await until(async () => (await planner.send(GRIP, grip)).status === 'succeeded', 'a first grip');
    const { length } = arm.heard(FINGERS);
    runtime.kill('SIGSTOP');
    const late = planner.send(GRIP, grip);
    await sleep(900);
    runtime.kill('SIGCONT');
    assert.equal((await late).status, 'rejected');
    assert.equal(arm.heard(FINGERS).length, length);
  });

  it('does not run a goal that is cancelled between its approval and its attestation', async () => {
    function edit({ actions, execution_boundaries: [, boundary] }) {
      actions['arm.grip'].ttl_ms = 10_000;
      actions['arm.grip'].rules.unshift({ id: 'ask', verdict: 'require_approval' });
      boundary.requirements.runtime_attestation = { mode: 'per_enactment', interval_ms: 10_000 };
    }
    const { arm, planner, runtime } = await start(edit, `--import ${new URL('slow-attestation.js', import.meta.url)}`);
    const attestations = () => runtime.output.split('attesting\n').length;
    let asked;
    let ended;
    await until(async () => {
      const since = Date.now();
      ended = planner.send(GRIP, grip);
      asked = await logged(deployment, 'decision', ({ at }) => at >= since);
      return asked.verdict === 'require_approval';
    });
    const before = attestations();
    assert.equal(deployment.cli('approve', asked.decision_id, '--yes').status, 0);
    await until(() => attestations() > before, 'the attestation to begin');
    await planner.cancel(GRIP);
    assert.equal((await ended).status, 'cancelled');
    await sleep(2000);
    assert.deepEqual(arm.heard(FINGERS), []);
  });
});
