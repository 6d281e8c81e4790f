import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { Agent } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { digest } from '../../dist/core/protocol/canonical.js';
import { crowd, emptyPoints, GET_METRICS, requestText } from '../http/clients.js';
import { TWIST, twist } from '../support/deployment.js';
import { CLI, start, until } from '../support/process.js';
import { call, freePort } from '../unix/support.js';
import { fleetManifest } from './fleet.js';
import { Base, deployments, proposer, residentMb } from './robot.js';

const SECONDS = Number(process.env.FAULT_SECONDS ?? 4);
const EVERY_MS = 50;
const TRAJECTORY = 'trajectory_msgs/msg/JointTrajectory';
const PROPOSALS = '/interlock/proposals/calm/robot0_velocity';
const POLICY = `<policy version="0.2.0"><enclaves><enclave path="/base"><profiles><profile ns="/" node="base">
  <topics subscribe="ALLOW"><topic>*/cmd_vel</topic></topics>
</profile></profiles></enclave></enclaves></policy>`;

const post = (body, token = 'noisy') => requestText('POST', '/v1/actions/arm.trajectory', body, token);
const manyKeys = JSON.stringify(Object.fromEntries(Array.from({ length: 49_000 }, (_, key) => [`k${key}`, 0])));

/** Each crowd is where it connects, how many connections it keeps, and what they do. `cause` must be counted. */
const PIPELINING = ['status', 40, { request: GET_METRICS }];
const LOADS = [
  { name: 'nothing', crowds: [] },
  { name: 'forty clients that pipeline GET /metrics', crowds: [PIPELINING] },
  { name: 'clients that never read', crowds: [['status', 200, { request: GET_METRICS, reads: false }]] },
  {
    name: '3,000 idle connections and forty pipelining clients',
    crowds: [['status', 3000, { returns: false }], PIPELINING],
  },
  { name: '3,000 idle connections that return when closed', crowds: [['status', 3000]] },
  { name: 'a storm of reconnections', crowds: [['status', 200, { request: GET_METRICS, hangsUp: true }]] },
  { name: '3,000 idle connections to the proposal API', crowds: [['http', 3000]] },
  { name: 'proposals without a valid token', crowds: [['http', 40, { request: post('{', 'wrong') }]] },
  { name: 'pipelined bad JSON', cause: 'malformed', crowds: [['http', 40, { request: post('{') }]] },
  { name: 'pipelined bad JSON on the Unix socket', cause: 'malformed', crowds: [['unix', 40, { request: post('{') }]] },
  { name: 'a flood of valid proposals', cause: 'rate_limited', crowds: [['http', 40, { request: post('{}') }]] },
  {
    name: 'a flood of cancels',
    crowds: [['http', 40, { request: requestText('DELETE', '/v1/decisions/x', '', 'noisy') }]],
  },
  { name: 'oversized bodies', cause: 'oversized', crowds: [['http', 40, { request: post('x'.repeat(2 << 20)) }]] },
  {
    name: 'megabytes of empty points',
    cause: 'oversized',
    crowds: [['http', 8, { request: post(emptyPoints(340_000)) }]],
  },
  {
    name: 'as many empty points as fit an action',
    cause: 'too_many_bytes',
    crowds: [['http', 8, { request: post(emptyPoints(9000)) }]],
  },
  {
    name: 'as many empty points as a body may have',
    cause: 'too_many_bytes',
    crowds: [['http', 8, { request: post(emptyPoints(49_000)) }]],
  },
  {
    name: 'as many different keys as a body may have',
    cause: 'too_many_bytes',
    crowds: [['http', 8, { request: post(manyKeys) }]],
  },
  { name: 'deep nesting', cause: 'too_deep', crowds: [['unix', 8, { request: post('['.repeat(1_000_000)) }]] },
  {
    name: 'crowds at all three servers at once',
    crowds: [
      ['status', 3000, { returns: false }],
      PIPELINING,
      ['http', 40, { request: post('{', 'wrong') }],
      ['http', 40, { request: post(emptyPoints(340_000)) }],
      ['unix', 40, { request: post('x'.repeat(2 << 20)) }],
    ],
  },
];

/** A planner on DDS and one on HTTP drive a base each. Two more proposers, on HTTP and on a Unix socket, have an arm. */
function manifestFor(port) {
  const manifest = fleetManifest(['calm', 'web'], 1);
  const [boundary] = manifest.execution_boundaries;
  const overHttp = (id) => ({ via: 'http', options: { port, token_sha256: digest(id) } });
  const elsewhere = (id) => ({ compute: 'cloud', credentials: id, secret_store: id, user: `${process.getuid()}` });
  for (const id of ['web', 'noisy', 'local']) manifest.isolation[id] = elsewhere(id);
  Object.assign(manifest.proposers.web, overHttp('web'));
  manifest.proposers.noisy = {
    isolation: 'noisy',
    actions: ['arm.trajectory'],
    max_rate_hz: 100,
    ...overHttp('noisy'),
  };
  manifest.proposers.local = { isolation: 'local', actions: ['arm.trajectory'], via: 'unix' };
  manifest.actions['arm.trajectory'] = { schema: TRAJECTORY, ttl_ms: 500, rules: [{ id: 'none', verdict: 'deny' }] };
  const target = { kind: 'ros2_topic', resource: '/arm/joint_trajectory', schema: TRAJECTORY };
  manifest.execution_boundaries.push({ ...boundary, id: 'arm', action_kinds: ['arm.trajectory'], target });
  return JSON.parse(JSON.stringify(manifest));
}

/** The CPU time of a process's main thread and of the whole process, in hundredths of a second. */
function cpuOf({ pid }) {
  return [`/proc/${pid}/task/${pid}/stat`, `/proc/${pid}/stat`].map((file) => {
    const fields = readFileSync(file, 'utf8').split(') ')[1].split(' ');
    return Number(fields[11]) + Number(fields[12]);
  });
}

/** Proposes at 20 Hz, on connections that it keeps. `stop` gives the status of each answer. */
function driveOverHttp(port) {
  const agent = new Agent({ keepAlive: true, scheduling: 'fifo' });
  const answers = [];
  const propose = () => {
    const command = twist(0.1);
    command.linear.y = Date.now();
    const answer = call({ port, agent }, 'POST', '/v1/actions/robot1.velocity', command, {
      authorization: 'Bearer web',
    });
    answers.push(answer.then(({ status }) => status, String));
  };
  // Spare connections, so that a slow answer does not send the next command through the kernel's queue of new ones.
  for (let spare = 0; spare < 8; spare++)
    call({ port, agent }, 'GET', '/', '', { authorization: 'Bearer web' }).catch(String);
  const timer = setInterval(propose, EVERY_MS).unref();
  return {
    stop() {
      clearInterval(timer);
      return Promise.all(answers).finally(() => agent.destroy());
    },
  };
}

describe('two 20 Hz streams, on DDS and on HTTP, to a runtime with 1,024 file descriptors', () => {
  const { create } = deployments();

  async function startNodes() {
    const port = await freePort();
    const deployment = await create(manifestFor(port), { policy: POLICY });
    deployment.prefix = ['prlimit', '--nofile=1024'];
    const [runtime, planner, party] = await Promise.all([
      deployment.startRuntime(),
      proposer(deployment, '/calm'),
      deployment.party('/base'),
      deployment.startAdapter('adapter0'),
    ]);
    const bases = ['/robot0/cmd_vel', '/robot1/cmd_vel'].map((topic) => new Base(party, topic));
    for (const { topic } of bases) await party.subscribe(topic, TWIST);
    await deployment.healthy();
    await until(() => bases.every(({ last }) => last), 'discovery');
    const addresses = {
      status: { port: Number(new URL(deployment.url).port) },
      http: { port },
      unix: { path: join(deployment.dir, 'run/local.sock') },
    };
    return { deployment, runtime, planner, bases, addresses };
  }

  /** Gives how long /metrics took. */
  async function checkStatusAnswers({ url, dir }, cause) {
    const asked = Date.now();
    const metrics = await (await fetch(`${url}/metrics`, { signal: AbortSignal.timeout(10_000) })).text();
    const took = Date.now() - asked;
    if (cause) assert.match(metrics, new RegExp(`dropped_total{proposer="(noisy|local)",cause="${cause}"} [1-9]`));
    assert.match(await (await fetch(url)).text(), /<h1>Interlock/);
    const verb = start(process.execPath, [CLI, 'runtime', 'boundaries', '--dir', dir]);
    assert.equal(await verb.exited, 0, verb.output);
    return took;
  }

  it('stop only for a refused body from their own proposer', async () => {
    const { deployment, planner, bases, addresses } = await startNodes();
    const ask = (token, action, body) =>
      call(addresses.http, 'POST', `/v1/actions/${action}`, body, { authorization: `Bearer ${token}` });
    const stopped = () => deployment.records('stop').filter(({ reason }) => reason === 'proposal: malformed');
    await planner.drive(PROPOSALS, [0.1], EVERY_MS);
    const web = driveOverHttp(addresses.http.port);
    for (const base of bases) await base.moves();
    assert.equal((await ask('wrong', 'robot1.velocity', '{')).status, 401);
    assert.equal((await ask('noisy', 'robot1.velocity', '{')).status, 400);
    assert.equal((await ask('web', 'robot0.velocity', '{')).status, 400);
    await bases[1].moves();
    assert.deepEqual(stopped(), []);
    const since = Date.now();
    assert.equal((await ask('web', 'robot1.velocity', '{')).status, 400);
    await bases[1].stops(since);
    await web.stop();
    assert.deepEqual(
      stopped().map(({ action }) => action),
      ['robot1.velocity'],
    );
  });

  it("go on through bundles that change another proposer's token, and then the host", async () => {
    const { deployment, bases, addresses } = await startNodes();
    const statusFor = (token) =>
      call(addresses.http, 'POST', '/v1/actions/arm.trajectory', {}, { authorization: `Bearer ${token}` }).then(
        ({ status }) => status,
        String,
      );
    const web = driveOverHttp(addresses.http.port);
    await deployment.swap(({ proposers }) => (proposers.noisy.options.token_sha256 = digest('next')));
    await until(async () => (await statusFor('noisy')) === 401, 'the old token to end');
    assert.equal(await statusFor('next'), 403);
    await bases[1].moves();
    assert.deepEqual(
      (await web.stop()).filter((status) => typeof status !== 'number' || status === 401),
      [],
    );

    await deployment.swap(({ proposers }) => {
      for (const id of ['web', 'noisy']) proposers[id].options.host = 'localhost';
    });
    await until(async () => (await statusFor('next')) === 403, 'the new host');
  });

  for (const { name, crowds, cause } of LOADS) {
    it(`lose nothing beside ${name}`, async () => {
      const { deployment, runtime, planner, bases, addresses } = await startNodes();
      await planner.drive(PROPOSALS, [0.1], EVERY_MS);
      const web = driveOverHttp(addresses.http.port);
      for (const base of bases) await base.moves();

      const idleMb = residentMb(runtime);
      const since = Date.now();
      const cpuBefore = cpuOf(runtime);
      const sentBefore = await planner.drive(PROPOSALS, [0.1], EVERY_MS);
      for (const [to, count, options] of crowds) deployment.processes.push(await crowd(addresses[to], count, options));
      await sleep(SECONDS * 1000);
      const metricsMs = await checkStatusAnswers(deployment, cause);
      const ended = Date.now();
      const [commandCpu, allCpu] = cpuOf(runtime).map((now, at) => ((now - cpuBefore[at]) * 1000) / (ended - since));
      const [sent, statuses] = await Promise.all([planner.rest(PROPOSALS), web.stop()]);
      for (const base of bases) await base.stops(ended);

      const [overDds, overHttp] = bases.map(({ commands }) => commands);
      const during = (commands) => commands.filter(({ message }) => message.linear.y >= since);
      const slowest = (commands) =>
        Math.round(Math.max(...during(commands).map(({ at, message }) => at - message.linear.y)));
      const peakMb = residentMb(runtime, 'VmHWM');
      console.log(`      DDS ${during(overDds).length} of ${sent - sentBefore}, slowest ${slowest(overDds)} ms; HTTP ${overHttp.length} of ${statuses.length}, slowest ${slowest(overHttp)} ms; /metrics in ${metricsMs} ms
      CPU ${Math.round(allCpu)}%, command thread ${Math.round(commandCpu)}%; ${idleMb} MB before, ${peakMb} MB at most`);

      assert.ok(during(overDds).length >= sent - sentBefore, 'commands over DDS were lost');
      assert.deepEqual(statuses, Array(overHttp.length).fill(200));
      for (const { samples } of bases) {
        const stops = samples.filter(({ at, message }) => at > since && at < ended && message.linear.x === 0);
        assert.deepEqual(stops, []);
      }
      assert.ok(peakMb < 250);
    });
  }
});
