import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { fastDdsEndsLeases, fastDdsSettings } from '../../../../dist/ros2/drivers/fast-dds.js';
import { LOOPBACK_ENV } from '../../../../dist/ros2/drivers/loopback.js';
import { canUnshare, onOwnNetwork, trafficIn } from '../../support/namespace.js';
import { skipBecause, sourcedRmw } from '../../support/rmw.js';
import { securedNetwork } from '../support/network.js';

const SCRIPT = fileURLToPath(new URL('../support/other-user.js', import.meta.url));

describe('a node beside a stock Fast DDS peer of another Unix user', () => {
  let network;
  before(async function () {
    if (sourcedRmw() !== 'rmw_fastrtps_cpp') skipBecause(this, 'it needs ROS 2 on Fast DDS');
    if (process.getuid() !== 0 || !canUnshare()) skipBecause(this, 'it needs root and a network namespace');
    network = await securedNetwork();
    execFileSync('chmod', ['-R', 'a+rX', network.keystore]);
  });

  function exchange(settings) {
    const stock = Object.entries(network.rosEnv()).filter(([name]) => !(name in LOOPBACK_ENV));
    const env = { ...Object.fromEntries(stock), ...settings };
    const [command, ...args] = onOwnNetwork(process.execPath, SCRIPT, JSON.stringify(network.options('local')));
    const { status, stdout, stderr } = spawnSync(command, args, { env, encoding: 'utf8', timeout: 50_000 });
    assert.equal(status, 0, stdout + stderr);
    assert.match(stdout, /the peer answered with 150000 bytes/);
    return trafficIn(stdout);
  }

  it('is heard, and hears a best-effort message of several datagrams', () => {
    const { packetsOut, multicast } = exchange({});
    assert.ok(packetsOut > 0 && multicast > 0, 'ordinary discovery shows on the other interface');
  });

  it('does so on loopback alone under ROS_LOCALHOST_ONLY', () => {
    assert.equal(exchange({ ROS_LOCALHOST_ONLY: '1' }).packetsOut, 0);
  });
});

describe("a user's own Fast DDS settings", () => {
  for (const name of [
    'FASTRTPS_DEFAULT_PROFILES_FILE',
    'FASTDDS_DEFAULT_PROFILES_FILE',
    'FASTDDS_BUILTIN_TRANSPORTS',
  ]) {
    it(`stand, with ROS_LOCALHOST_ONLY, when ${name} is set`, () => {
      assert.deepEqual(fastDdsSettings({ [name]: 'mine', ROS_LOCALHOST_ONLY: '1' }), {});
    });
  }
});

describe("Fast DDS's liveliness leases", () => {
  it('are trusted only in releases that tell participants apart', () => {
    const trusted = (version) => fastDdsEndsLeases(...version.split('.').map(Number));
    const sound = ['2.6.8', '2.6.10', '2.10.4', '2.13.4', '2.14.1', '3.0.0'];
    const unsound = ['1.10.0', '2.6.7', '2.9.1', '2.10.3', '2.11.3', '2.14.0'];
    assert.deepEqual([...sound, ...unsound].filter(trusted), sound);
  });
});
