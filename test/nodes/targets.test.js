import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { until } from '../support/process.js';
import { deployments, logged, onBothDrivers, refusalOf } from './support.js';

const SET_BOOL = 'std_srvs/srv/SetBool';
const GRIPPER = 'control_msgs/action/GripperCommand';
const ESTOP = ['/estop', 'std_msgs/msg/Bool'];
const [LAMP, QUICK, SLOW, TIMED] = ['lamp', 'quick', 'slow', 'timed'].map(
  (name) => `/interlock/proposals/planner/${name}`,
);
const GRIPPED = { position: 0.02, effort: 4.5, stalled: false, reached_goal: true };
const goal = (position) => ({ command: { position, max_effort: 5 } });

const POLICY = `<policy version="0.2.0"><enclaves><enclave path="/base"><profiles><profile ns="/" node="base">
  <topics publish="ALLOW"><topic>estop</topic><topic>parameter_events</topic></topics>
  <services reply="ALLOW"><service>lamp</service></services>
  <actions execute="ALLOW"><action>quick</action><action>slow</action><action>timed</action></actions>
</profile></profiles></enclave></enclaves></policy>`;

/** A lamp behind a service, and three grippers behind actions, all through one adapter. */
function workshop(manifest) {
  const estop = { id: 'estop', when: 'state.estop.data', verdict: 'deny' };
  const rest = { id: 'rest', verdict: 'allow' };
  const wide = { id: 'wide', when: 'action.command.position > 0.08', verdict: 'deny' };
  const gripper = (limits) => ({ schema: GRIPPER, ttl_ms: 10_000, limits, rules: [estop, wide, rest] });
  manifest.state = { estop: { topic: ESTOP[0], schema: ESTOP[1], max_age_ms: 10_000 } };
  manifest.actions = {
    lamp: { schema: SET_BOOL, ttl_ms: 10_000, rules: [{ id: 'off', when: '!action.data', verdict: 'deny' }, rest] },
    quick: gripper({}),
    slow: gripper({}),
    timed: gripper({ timeout_ms: 300 }),
  };
  manifest.proposers.planner.actions = Object.keys(manifest.actions);
  manifest.execution_boundaries = Object.keys(manifest.actions).map((id) => ({
    ...manifest.execution_boundaries[0],
    id,
    action_kinds: [id],
    target: { kind: id === 'lamp' ? 'ros2_service' : 'ros2_action', resource: `/${id}` },
  }));
}

onBothDrivers('governed services and actions', (driver) => {
  const deploy = deployments();
  let [deployment, planner, base] = [];
  const receiptOf = (action, status, reason) =>
    logged(deployment, 'receipt', (one) => one.action === action && one.status === status && one.reason === reason);
  const resultIn = ({ body }) => JSON.parse(JSON.parse(body).result);

  /** Tries until discovery has finished, which only the adapter and the runtime can see. */
  const eventually = (attempt, done) =>
    until(async () => {
      const answer = await attempt();
      return done(answer) && answer;
    });

  /** Starts a long goal, and waits until the gripper has it. */
  async function underWay() {
    const earlier = base.heard('/slow').length;
    const ended = eventually(
      () => planner.send(SLOW, goal(0.01)),
      () => base.heard('/slow').length > earlier,
    );
    await until(() => base.heard('/slow').length > earlier, 'the goal to arrive');
    return { ended };
  }

  before(async () => {
    deployment = await deploy(workshop, { driver, policy: POLICY });
    const parties = [deployment.party('/planner'), deployment.party('/base')];
    [planner, base] = await Promise.all([...parties, deployment.startRuntime(), deployment.startAdapter()]);
    await base.serve('/lamp', SET_BOOL, { success: true, message: 'allumée' });
    await base.serveAction('/quick', GRIPPER, GRIPPED, 10);
    for (const name of ['/slow', '/timed']) await base.serveAction(name, GRIPPER, GRIPPED, 600_000);
    await base.stream(...ESTOP, { data: false });
    for (const name of [LAMP, QUICK, SLOW, TIMED])
      await until(() => planner.ready(name, name === LAMP ? SET_BOOL : GRIPPER), name);
  });
  beforeEach(() => deployment.healthy());

  it('calls a service, and puts the response in the receipt', async () => {
    const response = await eventually(
      () => planner.call(LAMP, { data: true }),
      ({ success }) => success,
    );
    assert.deepEqual(response, { success: true, message: 'allumée' });
    assert.deepEqual(resultIn(await receiptOf('lamp', 'enacted', 'AUTHORIZED')), response);
    assert.deepEqual(await planner.call(LAMP, { data: false }), { success: false, message: 'policy: denied' });
    assert.deepEqual(base.heard('/lamp'), [{ data: true }]);
  });

  it('sends a goal, and puts the result in the receipt', async () => {
    const { result } = await eventually(
      () => planner.send(QUICK, goal(0.02)),
      ({ status }) => status === 'succeeded',
    );
    assert.deepEqual([result, resultIn(await receiptOf('quick', 'enacted', 'AUTHORIZED'))], [GRIPPED, GRIPPED]);
    assert.equal((await planner.send(QUICK, goal(0.5))).status, 'rejected');
    assert.deepEqual(base.heard('/quick'), [goal(0.02)]);
  });

  it('has DDS refuse the planner a client of its own', async () => {
    await assert.rejects(planner.ready('/lamp', SET_BOOL), refusalOf('/lamp'));
    await assert.rejects(planner.ready('/quick', GRIPPER), refusalOf('/quick'));
  });

  it('cancels a goal for its proposer', async () => {
    const { ended } = await underWay();
    await planner.cancel(SLOW);
    assert.deepEqual(await ended, { status: 'cancelled', result: GRIPPED });
    await receiptOf('slow', 'cancelled', 'CANCELLED');
    assert.equal(base.heard('/slow').at(-1), 'cancelled');
  });

  it('cancels a goal that outlasts its limit', async () => {
    await eventually(
      () => planner.send(TIMED, goal(0.01)),
      () => base.heard('/timed').length > 0,
    );
    await receiptOf('timed', 'failed', 'GOAL_CANCELLED');
  });

  it('cancels a goal when the e-stop engages', async () => {
    const { ended } = await underWay();
    await base.stream(...ESTOP, { data: true });
    assert.equal((await ended).status, 'aborted');
    await receiptOf('slow', 'cancelled', 'DENIED');
    assert.equal(base.heard('/slow').at(-1), 'cancelled');
    await base.stream(...ESTOP, { data: false });
  });

  it('cancels a goal when its boundary turns unhealthy', async () => {
    const { ended } = await underWay();
    writeFileSync(join(deployment.dir, 'keystore/enclaves/planner/permissions.p7s'), 'damaged');
    assert.equal((await ended).status, 'aborted');
    await receiptOf('slow', 'cancelled', 'BOUNDARY_UNHEALTHY');
    assert.equal(base.heard('/slow').at(-1), 'cancelled');
  });
});
