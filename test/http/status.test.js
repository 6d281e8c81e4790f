import assert from 'node:assert/strict';
import { chmodSync, readFileSync, statSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { Log } from '../../dist/core/store/log.js';
import { layout } from '../../dist/deployment/files.js';
import { activityOf } from '../../dist/http/page/activity.js';
import { numbersOf } from '../../dist/http/page/browser/numbers.js';
import { pageToken } from '../../dist/http/page/token.js';
import { Deployment, PROPOSALS, TWIST, twist } from '../support/deployment.js';
import { scratch, until } from '../support/process.js';

describe('the status server', () => {
  let robot, running, token;
  const ask = (path, options) =>
    new Promise((resolve, reject) => {
      request(
        robot.url,
        { path, agent: false, headers: { authorization: `Bearer ${token}` }, ...options },
        (response) => resolve(response.resume()),
      )
        .on('error', reject)
        .end();
    });
  const statusOf = async (path, options) => (await ask(path, options)).statusCode;

  before(async () => {
    robot = await Deployment.create();
    running = await robot.startRobot();
    token = readFileSync(layout.pageToken(robot.dir), 'utf8').trim();
  });
  after(() => robot.stop());

  it('listens on loopback, and is read-only', async () => {
    assert.match(robot.url, /^http:\/\/127\.0\.0\.1:\d+$/);
    for (const path of ['/', '/v1/boundaries', '/v1/activity', '/v1/operators', '/metrics']) {
      for (const method of ['GET', 'HEAD']) assert.equal(await statusOf(path, { method }), 200);
      for (const method of ['POST', 'PUT', 'DELETE']) assert.equal(await statusOf(path, { method }), 405);
    }
  });

  it("answers only to an address or to localhost, not to a web page's own name", async () => {
    const hosts = {
      'localhost:1': 200,
      LOCALHOST: 200,
      '[::1]:80': 200,
      'robot.example': 421,
      '127.0.0.1.example': 421,
    };
    for (const [host, status] of Object.entries(hosts))
      assert.equal(await statusOf('/v1/boundaries', { headers: { host } }), status, host);
  });

  it("serves no file but the page's, and refuses a malformed query", async () => {
    for (const path of ['/js/core/../../package.json', '/js/core/none.js', '/js/cli/main.js', '/constructor'])
      assert.equal(await statusOf(path), 404, path);
    for (const path of ['/v1/activity?after=-1', '/v1/activity?after=x', '/v1/bundle', '/v1/bundle?digest=*'])
      assert.equal(await statusOf(path), 400, path);
  });

  it('gives values and bundles only for the token, which is private and outlasts a restart', async () => {
    for (const path of ['/v1/activity', `/v1/bundle?digest=${(await robot.status()).policy_digest}`]) {
      assert.equal(await statusOf(path), 200);
      for (const headers of [{}, { authorization: 'Bearer ' }, { authorization: `Bearer ${token}0` }])
        assert.equal(await statusOf(path, { headers }), 403);
    }
    const file = layout.pageToken(robot.dir);
    assert.equal(statSync(file).mode & 0o777, 0o600);
    assert.equal(pageToken(file), token);
    chmodSync(file, 0o644);
    assert.notEqual(pageToken(file), token);
  });

  it('allows the page nothing inline and nothing from elsewhere', async () => {
    const policy = (await ask('/')).headers['content-security-policy'];
    assert.match(policy, /^default-src 'none'; script-src 'self' 'sha256-/);
    assert.doesNotMatch(policy, /unsafe|\*|https?:/);
  });

  it('counts in /metrics what the log holds', async () => {
    for (const x of [0.1, 0.2, 3, Number.NaN]) await running.planner.publish(PROPOSALS, TWIST, twist(x));
    await until(() => robot.records('decision').length === 4, 'four decisions');
    await until(() => robot.records('receipt').filter((each) => each.decision_id).length === 3, 'their receipts');
    await running.adapter.stop();
    await until(async () => !(await robot.status()).boundaries[0].healthy, 'the adapter to be missed');

    const text = await (await fetch(`${robot.url}/metrics`)).text();
    const samples = text.split('\n').flatMap((line) => {
      if (/^(# (HELP|TYPE) \w+ .+)?$/.test(line)) return [];
      const [, name, labels = '', value] = /^(\w+)(?:\{((?:\w+="[^"]*",?)+)\})? (\S+)$/.exec(line) ?? assert.fail(line);
      return { name, labels, value: Number(value) };
    });
    const sum = (name, label = '') =>
      samples.reduce(
        (all, each) => all + (each.name === `interlock_${name}` && each.labels.includes(label) && each.value),
        0,
      );
    const counts = ['allow', 'replace', 'deny'].map((verdict) => sum('decisions_total', `verdict="${verdict}"`));
    assert.deepEqual(counts, [2, 1, 1]);
    assert.equal(sum('receipts_total'), robot.records('receipt').length);
    assert.deepEqual([sum('boundary_healthy', 'base'), sum('policy_version')], [0, 1]);
  });

  it('sheds a crowd of polls, and shuts down in good order while one is reading', async () => {
    const statuses = await Promise.all(Array.from({ length: 40 }, () => statusOf('/v1/activity')));
    assert.ok(statuses.includes(200) && statuses.every((status) => status === 200 || status === 503), `${statuses}`);
    const poll = statusOf('/v1/activity').catch(() => {});
    assert.equal(await running.runtime.stop(), 0, running.runtime.output);
    await poll;
  });
});

describe("the page's sample of the log", () => {
  const NOW = 1_800_000_000_000;
  let log;
  const command = (at, action, proposed, verdict = 'allow') => {
    const decision_id = `run-${log.head.seq}`;
    const envelope = verdict === 'deny' ? undefined : { body: '{}', signature: '' };
    log.append({ type: 'decision', at, decision_id, proposer: 'p', action, verdict, reason: 'r', proposed, envelope });
    if (envelope) log.append({ type: 'receipt', at, adapter: 'a', decision_id, action, status: 'enacted' });
  };
  const sample = (after = 0) => {
    log.commit();
    return activityOf(log, after, NOW);
  };
  beforeEach(() => {
    log = new Log(join(scratch(), 'log.db'));
  });
  afterEach(() => log.database.close());

  it('thins a second of 50 busy robots, keeping each robot and a lone denial', () => {
    for (let index = 0; index < 5000; index++) {
      command(NOW - 1000 + Math.floor(index / 5), `robot${index % 50}`, twist(index));
      if (index === 1234) command(NOW - 750, 'robot7', twist(9), 'deny');
    }
    const { receipts, decisions, receipts_seen, last } = sample();
    assert.equal(receipts_seen, 5000);
    assert.ok(receipts.length <= 100, `${receipts.length}`);
    assert.equal(new Set(receipts.map(({ record }) => record.action)).size, 50);
    assert.equal(decisions.filter(({ verdict }) => verdict === 'deny').length, 1);
    assert.deepEqual(sample(last).receipts, []);
    assert.equal(sample(last + 1).receipts_seen, 5000, 'a log that began anew is read from its start');
  });

  it('counts the denials that it leaves out', () => {
    for (let index = 0; index < 1000; index++) command(NOW - 1000 + index, 'base', twist(1), 'deny');
    const { decisions } = sample();
    assert.ok(decisions.length < 20);
    assert.equal(
      decisions.reduce((all, { count }) => all + count, 0),
      1000,
    );
  });

  it('is bounded under long trajectories, says what it skipped, and still has the small action', () => {
    const points = Array.from({ length: 1000 }, (_, index) => ({ positions: Array(12).fill(index + 1 / 3) }));
    for (let index = 0; index < 200; index++) {
      command(NOW - 40_000 + index * 200, 'arm', { points });
      if (index === 150) command(NOW - 10_000, 'gripper', { position: 1 });
    }
    const activity = sample();
    assert.ok(JSON.stringify(activity).length < 5 << 20);
    assert.ok(activity.skipped_before > NOW - 40_000);
    assert.ok(activity.receipts.some(({ record }) => record.action === 'gripper'));
    assert.equal(activity.decisions.at(-1).numbers['points[last].positions[11]'], 999 + 1 / 3);
  });

  it('draws neither times, text, long lists nor numbers that are not finite', () => {
    const value = { header: { sec: 1 }, name: 'x', on: true, scan: Array(99).fill(1), q: [{ $number: 'NaN' }, 2] };
    assert.deepEqual(numbersOf(value), { on: 1, 'q[1]': 2 });
  });
});
