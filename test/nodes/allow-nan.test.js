import assert from 'node:assert/strict';
import { digest } from '../../dist/core/protocol/canonical.js';
import { PROPOSALS, TWIST, twist } from '../support/deployment.js';
import { until } from '../support/process.js';
import { call, freePort } from '../unix/support.js';
import { deployments, onBothDrivers } from './support.js';

onBothDrivers('a NaN that means "not set"', (driver) => {
  const deploy = deployments();

  it('reaches the target from ROS 2, from HTTP and in the safe action, and the log replays', async () => {
    const port = await freePort();
    const deployment = await deploy(
      ({ actions, isolation, proposers }) => {
        const action = actions['base.velocity'];
        action.allow_nan = ['angular.z'];
        action.safe_action.value = { angular: { z: NaN } };
        action.rules = [{ id: 'slow', when: 'speed(action) <= 1.0', verdict: 'allow' }];
        isolation.cloud = { compute: 'cloud', credentials: 'cloud_token', secret_store: 'vault' };
        const options = { port, token_sha256: digest('token') };
        proposers.remote = { isolation: 'cloud', via: 'http', actions: ['base.velocity'], options };
      },
      { driver },
    );
    const { planner, base } = await deployment.startRobot();
    const heard = (x) => until(() => base.heard('/cmd_vel').find(({ linear }) => linear.x === x), `${x} m/s`);
    assert.deepEqual(await heard(0), twist(0, NaN));

    await planner.stream(PROPOSALS, TWIST, twist(0.25, NaN));
    assert.deepEqual(await heard(0.25), twist(0.25, NaN));
    await planner.stream(PROPOSALS, TWIST);

    const post = () =>
      call({ port }, 'POST', '/v1/actions/base.velocity', twist(0.5, 'NaN'), { authorization: 'Bearer token' });
    await until(async () => (await post()).status === 200, 'the proposal over HTTP to be enacted');
    assert.deepEqual(await heard(0.5), twist(0.5, NaN));

    const { status, stdout, stderr } = deployment.cli('policy', 'replay');
    assert.equal(status, 0, stdout + stderr);
  });
});
