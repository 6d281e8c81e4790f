import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { LOOPBACK_ENV } from '../../../dist/ros2/drivers/loopback.js';
import { diffKeystores } from '../../../dist/sros2/diff/diff.js';
import { createFromDeployment } from '../../../dist/sros2/keystore/deployment.js';
import { exportKeystore } from '../../../dist/sros2/keystore/export.js';
import { hardenKeystore } from '../../../dist/sros2/keystore/harden.js';
import { interlock, ROS_SOURCED, scratch, start, until } from '../../support/process.js';
import { audit, manifestOf, policyOf, topics, tree } from './support.js';

const DOMAIN = 67;
const ENV = { ...process.env, ...LOOPBACK_ENV, ROS_DOMAIN_ID: `${DOMAIN}`, PYTHONUNBUFFERED: '1' };
const TWIST = ['/cmd_vel', 'geometry_msgs/msg/Twist'];
const NODE = topics('publish="ALLOW" subscribe="ALLOW"', '/rosout', '/parameter_events');
const POLICY = policyOf({
  '/adapter': `${NODE}${topics('publish="ALLOW"', 'cmd_vel')}`,
  '/robot/base': `${NODE}${topics('subscribe="ALLOW"', 'cmd_*')}<actions execute="ALLOW"><action>~/dock</action></actions>`,
  '/robot': `${NODE}<services request="DENY" reply="ALLOW"><service>~/a</service></services><services request="ALLOW"><service>robot/*</service></services>`,
  '/planner': `${NODE}${topics('publish="ALLOW"', 'c*')}${topics('publish="DENY"', '/cmd_vel')}<actions call="ALLOW"><action>go</action></actions>`,
});

const secured = (keystore, enclave) => ({
  env: {
    ...ENV,
    ROS_SECURITY_ENABLE: 'true',
    ROS_SECURITY_STRATEGY: 'Enforce',
    ROS_SECURITY_KEYSTORE: keystore,
    ROS_SECURITY_ENCLAVE_OVERRIDE: enclave,
  },
  encoding: 'utf8',
  timeout: 60_000,
});

/** The adapter's command reaches the base, each with only its own host's keys, and the planner's is refused. */
async function assertGoverned(keystore) {
  const on = async (enclave) => secured((await exportKeystore(keystore, scratch(), [enclave])).keystore, enclave);
  const echo = start('ros2', ['topic', 'echo', '--no-daemon', ...TWIST], await on('/robot/base'));
  const pub = start('ros2', ['topic', 'pub', '-r', '10', ...TWIST, '{linear: {x: 0.25}}'], await on('/adapter'));
  try {
    await until(() => echo.output.includes('x: 0.25'), 'the command to arrive');
  } finally {
    await Promise.all([echo.stop(), pub.stop()]);
  }
  assert.match(
    spawnSync('ros2', ['topic', 'pub', '--once', ...TWIST], await on('/planner')).stderr,
    /Failed to create publisher/,
  );
}

describe('keystores and real ROS 2', function () {
  this.timeout(120_000);
  let stock;
  let ours;
  before(function () {
    if (!ROS_SOURCED) this.skip();
    const policy = join(tree({ 'policy.xml': POLICY }), 'policy.xml');
    [stock, ours] = [join(scratch(), 'stock'), scratch()];
    execFileSync('ros2', ['security', 'generate_artifacts', '-k', stock, '-p', policy], { env: ENV, stdio: 'pipe' });
    assert.equal(interlock(['keystore', 'create', ours, '--policy', policy], { env: ENV }).status, 0);
  });

  it('runs on a keystore that was created here', () => assertGoverned(ours));

  it('proves a keystore from ros2 security only after hardening, and still runs on it', async () => {
    const { keystore } = await hardenKeystore(stock, scratch());
    const codes = audit(stock, { domain: DOMAIN }).findings.map(({ code }) => code);
    assert(codes.includes('shared-ca') && codes.includes('key-readable'), codes.join());
    assert.equal(audit(keystore, { domain: DOMAIN }).proven, true);
    await assertGoverned(keystore);
  });

  it('grants from a policy exactly what ros2 security does', async () => {
    const { keystore } = await hardenKeystore(stock, scratch());
    assert.deepEqual([await diffKeystores(keystore, ours), await diffKeystores(ours, keystore)], [[], []]);
  });

  it("starts a plain rclpy node as a proposer, but not under the adapter's name", async () => {
    const manifest = manifestOf(
      ({ execution_boundaries }) => (execution_boundaries[0].protection.configuration.domain = DOMAIN),
    );
    const [{ keystore }] = await createFromDeployment(scratch(), manifest);
    const script = `import rclpy; from geometry_msgs.msg import Twist; rclpy.init(); rclpy.create_node('any').create_publisher(Twist, 'cmd_vel', 1)`;
    const run = (name) => {
      const remaps = ['-r', `__node:=${name}`, '-r', 'cmd_vel:=interlock/proposals/planner/base_velocity'];
      return spawnSync('python3', ['-c', script, '--ros-args', ...remaps], secured(keystore, '/planner'));
    };
    assert.equal(run('planner').status, 0);
    assert.match(run('base_adapter').stderr, /failed to create service/i);
  });
});
