import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { initDeployment } from '../../dist/nodes/deployment.js';
import { Deployment, PROPOSALS, smallManifest, TWIST } from '../support/deployment.js';
import { ROOT, ROS_SOURCED, scratch, until } from '../support/process.js';
import { needsRosPeers } from './support/rmw.js';
import { echo, launch, python, robot, ros2, says, shell } from './support/ros.js';

const HEALTH = 'interlock_msgs/msg/Health';
const GRIPPER = 'control_msgs/action/GripperCommand';
const SET_BOOL = 'std_srvs/srv/SetBool';

/** The mobile base's policy, with two servers, and an enclave that may ask to set parameters. */
const POLICY = readFileSync(join(ROOT, 'sros2_policies/mobile-base.policy.xml'), 'utf8')
  .replace(
    '<services reply="ALLOW">',
    '<actions execute="ALLOW"><action>grip</action></actions>$&<service>brake</service>',
  )
  .replace(
    /<services request="ALLOW">(?=\s*<service>\*\/describe_parameters)/,
    '<services reply="ALLOW"><service>/_ros2cli_*</service></services>$&<service>*/set_parameters</service>',
  );

function manifestWithServers() {
  const manifest = smallManifest();
  const [base] = manifest.execution_boundaries;
  const add = (id, kind, schema, refused) => {
    const rules = [
      { id: 'refused', when: refused, verdict: 'deny' },
      { id: 'rest', verdict: 'allow' },
    ];
    manifest.actions[id] = { schema, ttl_ms: 5000, rules };
    manifest.proposers.planner.actions.push(id);
    manifest.execution_boundaries.push({
      ...structuredClone(base),
      id,
      action_kinds: [id],
      target: { kind, resource: id, schema },
    });
  };
  // These two tools make nodes with parameter services, and so need grants by name.
  manifest.proposers.planner.options = {
    nodes: ['_ros2cli_requester_std_srvs_SetBool', '_ros2cli_send_goal_control_msgs_action_GripperCommand'],
  };
  add('brake', 'ros2_service', SET_BOOL, '!action.data');
  add('grip', 'ros2_action', GRIPPER, 'action.command.position > 0.08');
  return manifest;
}

const propose = (deployment, topic, x) =>
  ros2(deployment, '/planner', 'topic', 'pub', '-r', '10', topic, TWIST, `{linear: {x: ${x}}}`);
const pidsOf = ({ output }, node) =>
  [...output.matchAll(RegExp(`supervisor started: ${node} has pid (\\d+)`, 'g'))].map(([, pid]) => Number(pid));
const stops = (base) => until(() => base.printed.endsWith('drive 0.0\n'), 'the base to be stopped');

describe('ROS 2 bringup', () => {
  before(function () {
    if (!ROS_SOURCED) this.skip();
  });

  it('stops authorizing while the planner runs as a user that the manifest does not declare', async () => {
    const manifest = smallManifest();
    manifest.execution_boundaries[0].protection.configuration.waivers = [];
    const deployment = await Deployment.create(manifest, { driver: 'rclnodejs' });
    try {
      await Promise.all([deployment.startRuntime(), deployment.startAdapter()]);
      await deployment.healthy();
      const planner = propose(deployment, PROPOSALS, 0.1);
      assert.match((await deployment.unhealthy('unhealthy')).detail, /declared as user planner, but process \d+ uses/);
      await planner.stop('SIGKILL');
      await deployment.healthy();
    } finally {
      await deployment.stop();
    }
  });

  for (const driver of ['rclnodejs', 'cyclonedds']) {
    describe(`ros2 launch, on ${driver}`, () => {
      let deployment;
      let nodes;
      let base;
      const asPlanner = (...args) => ros2(deployment, '/planner', ...args);

      before(async function () {
        needsRosPeers(this, driver);
        deployment = await Deployment.create(manifestWithServers(), { policy: POLICY });
        base = robot(deployment, '-p', 'servers:=true');
        nodes = launch(deployment, `driver:=${driver}`);
        await says(nodes, /runtime ready/);
        await deployment.healthy();
        propose(deployment, PROPOSALS, 2);
      });
      after(() => deployment?.stop());

      it('runs both nodes on that driver', () => {
        for (const [pid] of [pidsOf(nodes, 'runtime'), pidsOf(nodes, 'base_adapter')]) {
          assert.equal(readFileSync(`/proc/${pid}/maps`, 'utf8').includes('rclnodejs.node'), driver === 'rclnodejs');
        }
      });

      it('governs ros2 topic pub, and ros2 topic echo shows the result, the decision and the receipt', async () => {
        const [command, decision, receipt] = await Promise.all([
          echo(deployment, '/cmd_vel', TWIST, ({ linear }) => linear.x > 0),
          echo(
            deployment,
            '/interlock/decisions/planner',
            'interlock_msgs/msg/Decision',
            ({ verdict }) => verdict !== 'deny',
          ),
          echo(deployment, '/interlock/receipts/base_adapter', 'interlock_msgs/msg/Receipt', (it) => it.decision_id),
        ]);
        assert.equal(command.linear.x, 0.5);
        assert.deepEqual(
          [decision.verdict, decision.rule, JSON.parse(decision.authorized).linear.x],
          ['replace', 'limits', 0.5],
        );
        assert.deepEqual([receipt.action, receipt.status], ['base.velocity', 'enacted']);
      });

      it('shows health and diagnostics', async () => {
        const [health, { status }] = await Promise.all([
          echo(deployment, '/interlock/health', HEALTH, ({ boundaries }) => boundaries.every(({ healthy }) => healthy)),
          echo(deployment, '/diagnostics', 'diagnostic_msgs/msg/DiagnosticArray'),
        ]);
        assert.deepEqual(
          health.boundaries.map(({ id }) => id),
          ['base', 'brake', 'grip'],
        );
        assert.deepEqual([status[0].name, status[0].message], ['/interlock_runtime: boundary base', 'healthy']);
      });

      it("refuses the planner's own publisher on /cmd_vel", async () => {
        const direct = propose(deployment, '/cmd_vel', 9);
        assert.notEqual(await direct.exited, 0);
        assert.match(direct.output, /Failed to create publisher/);
        assert.doesNotMatch(base.printed, /drive 9/);
      });

      it('shows trust parameters, and lets nobody set them', async () => {
        const call = (service, type, request) =>
          ros2(
            deployment,
            '/monitor',
            'service',
            'call',
            `/base_adapter/${service}`,
            `rcl_interfaces/srv/${type}`,
            request,
          );
        const change = '{parameters: [{name: enclave, value: {type: 4, string_value: /planner}}]}';
        await says(
          call('set_parameters', 'SetParameters', change),
          /successful=False, reason='this parameter is read-only'/,
        );
        await says(call('get_parameters', 'GetParameters', '{names: [enclave]}'), /string_value='\/base_adapter'/);
      });

      it('governs ros2 service call, against an rclpy server', async () => {
        const call = (data) =>
          asPlanner('service', 'call', '/interlock/proposals/planner/brake', SET_BOOL, `{data: ${data}}`);
        await Promise.all([
          says(call(true), /success=True, message='brake is on'/),
          says(call(false), /success=False, message='policy: /),
        ]);
        assert.deepEqual(base.printed.match(/brake \w+/g), ['brake True']);
      });

      it('governs ros2 action send_goal, and passes a cancellation on', async () => {
        const send = (position) =>
          asPlanner(
            'action',
            'send_goal',
            '/interlock/proposals/planner/grip',
            GRIPPER,
            `{command: {position: ${position}}}`,
          );
        await Promise.all([
          says(send(0.05), /reached_goal: true\s+Goal finished with status: SUCCEEDED/),
          says(send(0.5), /Goal was rejected/),
        ]);
        const endless = python(deployment, '/planner', 'cancel.py');
        await says(base, /grip 0.0\n/);
        endless.stdin.write('\n');
        await Promise.all([says(base, /grip cancelled/), says(endless, /status 5/)]);
        assert.doesNotMatch(base.printed, /grip 0\.5/);
      });

      it('restarts a killed adapter, and the robot drives again', async () => {
        process.kill(pidsOf(nodes, 'base_adapter')[0], 'SIGKILL');
        await until(() => pidsOf(nodes, 'base_adapter').length === 2, 'a new adapter');
        base.printed = '';
        await until(() => /drive 0\.0\n[\s\S]*drive 0\.5\n/.test(base.printed), 'a stop, and then commands');
      });

      it('restarts a killed supervisor, and the robot drives again', async () => {
        process.kill(Number(/interlock-\d+\]: process started with pid .(\d+)/.exec(nodes.output)[1]), 'SIGKILL');
        base.printed = '';
        await until(() => /drive 0\.0\n[\s\S]*drive 0\.5\n/.test(base.printed), 'a stop, and then commands');
      });

      it('stops the robot on Ctrl-C, and leaves no process', async () => {
        await until(() => base.printed.endsWith('drive 0.5\n'));
        assert.equal(await nodes.stop('SIGINT'), 0);
        await stops(base);
        assert.equal(nodes.output.match(/supervisor ended: \w+ exited with status 0/g).length, 2);
        assert.equal(nodes.output.match(/process has finished cleanly/g).length, 1);
      });
    });
  }

  describe('two robots from the template, each in its namespace', () => {
    const robots = [];
    before(async () => {
      for (const namespace of ['/robot1', '/robot2']) {
        const dir = scratch();
        await initDeployment(dir, { namespace, domain: 62, singleUser: true });
        robots.push(new Deployment(dir));
      }
    });
    after(() => Promise.all(robots.map((each) => each.stop())));

    it('refuses a namespace or a node that the bundle does not have', async () => {
      const [moved, unknown] = [launch(robots[0], 'namespace:=/robot2'), launch(robots[0], 'nodes:=arm')];
      await says(moved, /the namespace is \/robot2, but the bundle in \S+ was signed for "\/robot1"/);
      await says(unknown, /Choose from: all, adapters, runtime, base_adapter/);
      assert.deepEqual(await Promise.all([moved.exited, unknown.exited]), [1, 1]);
    });

    it('refuses a remap under ros2 run', async () => {
      const run = shell(robots[0], [
        'ros2',
        'run',
        'interlock_bringup',
        'adapter',
        'base_adapter',
        '--dir',
        robots[0].dir,
        '--ros-args',
        '-r',
        'cmd_vel:=other',
      ]);
      assert.equal(await run.exited, 1);
      assert.match(run.output, /cmd_vel:=other differs from the signed manifest/);
    });

    it('drives each by its own planner, and stops one whose launch is killed', async () => {
      const [one, two] = robots;
      const bases = robots.map((each, index) => robot(each, '-r', `__ns:=/robot${index + 1}`));
      const first = launch(one, 'namespace:=robot1');
      launch(two, 'nodes:=adapters');
      shell(two, ['ros2', 'run', 'interlock_bringup', 'runtime', '--dir', two.dir, '--http-port', '0']);
      propose(one, `/robot1${PROPOSALS}`, 0.25);
      propose(two, `/robot2${PROPOSALS}`, 0.125);
      await Promise.all([says(bases[0], /drive 0\.25\n/), says(bases[1], /drive 0\.125\n/)]);
      assert.doesNotMatch(bases[1].printed, /drive 0\.25\n/);

      const pids = [...pidsOf(first, 'runtime'), ...pidsOf(first, 'base_adapter')];
      const running = (pid) => existsSync(`/proc/${pid}/exe`);
      assert.deepEqual(pids.map(running), [true, true]);
      first.kill('SIGKILL');
      await until(() => !pids.some(running), 'the nodes to end');
      await stops(bases[0]);
    });
  });
});
