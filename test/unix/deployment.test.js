// The example as its page runs it: runtime, adapter and agent as three real users, under names of this test's own.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { digest } from '../../dist/core/protocol/canonical.js';
import { provision } from '../../dist/nodes/deployment.js';
import { Deployment } from '../support/deployment.js';
import { CLI, ROOT, start, until } from '../support/process.js';
import { accounts, call, freePort, HAS_SANDBOX, IS_ROOT, openScratch } from './support.js';

describe('the Unix example', () => {
  const made = accounts();
  let robot, users, config, motor;

  async function curl(method, path, value, ...flags) {
    const socket = join(robot.dir, 'run/agent.sock');
    const args = ['-sS', '--unix-socket', socket, '-X', method, ...flags, `http://localhost${path}`];
    const child = start('curl', value ? ['-d', JSON.stringify(value), ...args] : args, users.agent);
    assert.equal(await child.exited, 0, child.output);
    return JSON.parse(child.output);
  }
  const run = (request) => curl('POST', '/v1/actions/host.run', request);
  const approve = (id) => {
    const { status, stderr } = robot.cli('approve', id, '--yes');
    assert.equal(status, 0, stderr);
  };

  before(async function () {
    if (!IS_ROOT || !HAS_SANDBOX) this.skip();
    users = Object.fromEntries(['agent', 'runtime', 'adapter'].map((role) => [role, made.user(role)]));
    // The nodes cannot start from a checkout in a home folder that is closed to them.
    if (spawnSync(process.execPath, ['--check', CLI], users.runtime).status !== 0) this.skip();

    const [dir, targets] = [openScratch(), openScratch()];
    [config, motor] = [join(targets, 'config'), join(targets, 'motor')];
    for (const name of ['manifest.yaml', 'setup.sh']) {
      const text = fs.readFileSync(join(ROOT, 'templates/unix', name), 'utf8');
      const renamed = text.replace(/robot_(agent|runtime|adapter)/g, (_, role) => users[role].name);
      // A busy machine must not make the proof stale.
      fs.writeFileSync(
        join(dir, name),
        renamed.replaceAll('/srv/robot', targets).replace(/interval_ms: \d+/g, 'interval_ms: 2000'),
      );
    }
    await provision(dir);
    execFileSync('sh', [join(dir, 'setup.sh')]);
    robot = new Deployment(dir);
    const node = async (user, ...args) => {
      const child = start(process.execPath, [CLI, ...args, '--dir', dir], user);
      robot.processes.push(child);
      await until(() => child.output.includes(' ready: ') || child.exitCode !== null);
      assert.equal(child.exitCode, null, child.output);
    };
    await Promise.all([node(users.adapter, 'adapter', 'host'), node(users.runtime, 'runtime', '--http-port', '0')]);
    await robot.healthy();
  });
  after(async () => {
    await robot?.stop();
    made.remove();
  });

  it('passes the audit', () => {
    const { status, stdout } = robot.cli('audit');
    assert.equal(status, 0, stdout);
  });

  it("writes, reads and runs as the adapter's user, with a receipt", async () => {
    const path = join(config, 'nav.yaml');
    const written = await run({ mode: 'write', path, content: 'speed: 0.4\n' });
    assert.deepEqual([written.outcome.status, fs.statSync(path).uid], ['enacted', users.adapter.uid]);
    assert.match((await run({ mode: 'exec', argv: ['ls', '-l'], cwd: config })).outcome.result.output, /nav.yaml/);
    const { decision } = await run({ mode: 'read', path });
    const receipt = robot.records('receipt').find(({ decision_id }) => decision_id === decision.decision_id);
    const { exit_status, output_digest } = JSON.parse(JSON.parse(receipt.body).result);
    assert.deepEqual([exit_status, output_digest], [0, digest('speed: 0.4\n')]);
  });

  it('denies what lies outside the scope, and loader variables', async () => {
    assert.equal((await run({ mode: 'read', path: motor })).decision.reason, 'policy: out_of_scope');
    const request = { mode: 'exec', argv: ['ls', '-l'], cwd: config, env: { LD_PRELOAD: 'x' } };
    assert.equal((await run(request)).decision.reason, 'schema: invalid');
  });

  it('runs a program once it is approved, and ends it when the agent cancels', async () => {
    const { decision, outcome } = await run({ mode: 'code', code: 'touch started; sleep 100', cwd: config });
    assert.deepEqual([decision.verdict, outcome], ['require_approval', null]);
    approve(decision.decision_id);
    await until(() => fs.existsSync(join(config, 'started')));
    await curl('DELETE', `/v1/decisions/${decision.decision_id}`);
    assert.equal((await curl('GET', `/v1/decisions/${decision.decision_id}`)).outcome.status, 'cancelled');
  });

  it('commands the motor and then stops it, while the kernel refuses the agent', async () => {
    for (const path of [motor, join(config, 'nav.yaml')]) {
      const { stderr } = spawnSync('sh', ['-c', 'echo direct >> "$0"', path], users.agent);
      assert.match(`${stderr}`, /Permission denied/);
    }
    assert.equal((await curl('POST', '/v1/actions/motor.write', { text: 'FORWARD\n' })).outcome.status, 'enacted');
    await until(() => fs.readFileSync(motor, 'utf8').endsWith('STOP\nFORWARD\nSTOP\n'));
  });

  it('authorizes nothing for a target that a chmod has opened, until it is closed again', async () => {
    const forward = () => curl('POST', '/v1/actions/motor.write', { text: 'FORWARD\n' });
    const listing = () => run({ mode: 'exec', argv: ['ls', '-l'], cwd: config });
    fs.chmodSync(motor, 0o666);
    assert.match((await robot.unhealthy('unhealthy')).detail, new RegExp(`${users.agent.name} can write ${motor}`));
    assert.equal((await forward()).decision.reason, 'execution-boundary: unhealthy');
    assert.equal((await listing()).outcome.status, 'enacted');
    assert.equal(robot.cli('audit').status, 1);
    fs.chmodSync(motor, 0o600);
    await robot.healthy();
    assert.equal((await forward()).outcome.status, 'enacted');

    // This boundary is proven before each action, so there is nothing to wait for.
    fs.chmodSync(config, 0o777);
    assert.equal((await listing()).decision.reason, 'execution-boundary: unhealthy');
    fs.chmodSync(config, 0o750);
    assert.equal((await listing()).outcome.status, 'enacted');
  });

  it('admits an HTTP proposer by a bundle swap, and holds it to its rate', async () => {
    const port = await freePort();
    await robot.swap(({ isolation, proposers }) => {
      isolation.cloud = { compute: 'cloud', credentials: 'cloud_token', secret_store: 'vault' };
      const options = { port, token_sha256: digest('token') };
      proposers.remote = { isolation: 'cloud', via: 'http', actions: ['host.run'], max_rate_hz: 1, options };
    });
    await robot.healthy();
    const post = (kind, value) =>
      call({ port }, 'POST', `/v1/actions/${kind}`, value, { authorization: 'Bearer token' });
    const { decision, outcome } = await post('host.run', { mode: 'exec', argv: ['ls', '-l'], cwd: config });
    assert.deepEqual([decision.proposer, outcome.result.exit_status], ['remote', 0]);
    const statuses = new Set();
    await until(async () => statuses.add((await post('motor.write', { text: 'BACK\n' })).status).size === 2);
    assert.deepEqual([...statuses].sort(), [403, 429]);
    assert.doesNotMatch(fs.readFileSync(motor, 'utf8'), /BACK/);
  });
});
