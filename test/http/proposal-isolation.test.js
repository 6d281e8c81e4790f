import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { digest } from '../../dist/core/protocol/canonical.js';
import { httpProposalTransport } from '../../dist/http/proposals/tcp.js';
import { socketProposalTransport } from '../../dist/http/proposals/unix.js';
import { scratch, until } from '../support/process.js';
import { call, freePort, recordingIntake } from '../unix/support.js';
import { crowd, emptyPoints, pipelined, requestText } from './clients.js';

const ACTION = '/v1/actions/a';

for (const via of ['http', 'unix']) {
  describe(`the proposal API and the command thread, via ${via}`, () => {
    let dir, port, intake, calls, endpoints, crowds;
    const addressOf = (id) => (via === 'http' ? { port } : { path: join(dir, `run/${id}.sock`) });
    const post = (body) => requestText('POST', ACTION, body, 'ann');
    function ask(id, method, path, body) {
      const headers = { authorization: `Bearer ${id}`, connection: 'keep-alive' };
      return call(via === 'http' ? { port } : { socketPath: addressOf(id).path }, method, path, body, headers);
    }

    beforeEach(async () => {
      dir = scratch();
      port = await freePort();
      intake = recordingIntake();
      calls = [];
      crowds = [];
      const inOrder = {
        propose(proposals) {
          calls.push(...proposals.map(({ value }) => `propose ${value.n}`));
          intake.propose(proposals);
        },
        cancel(proposer, id) {
          calls.push(`cancel ${id}`);
          intake.cancel(proposer, id);
        },
        dropped: (proposer, cause, count) => calls.push(...Array(count).fill(`${proposer} ${cause}`)),
      };
      const entry = (id) => ({ isolation: 'box', options: { port, token_sha256: digest(id) } });
      const manifest = {
        proposers: { ann: entry('ann'), bob: entry('bob') },
        isolation: { box: { user: `${process.getuid()}` } },
      };
      const transport = via === 'http' ? httpProposalTransport(dir) : socketProposalTransport(dir);
      endpoints = await Promise.all(['ann', 'bob'].map((id) => transport.endpoint(id, manifest, inOrder).open()));
    });
    afterEach(async () => {
      await Promise.all(crowds.map((child) => child.stop()));
      await Promise.all(endpoints.map((endpoint) => endpoint.close()));
    });

    it('refuses bad JSON without the command thread, and dates a proposal that waited for it', async () => {
      const to = via === 'http' ? [] : ['--unix-socket', addressOf('ann').path];
      const args = [...to, '-s', '-H', 'Authorization: Bearer ann', `http://127.0.0.1:${port}${ACTION}`];
      const before = Date.now();
      spawnSync('curl', [...args, '--max-time', '1', '-d', '{"n":1}']);
      assert.match(`${spawnSync('curl', [...args, '--max-time', '10', '-d', '{']).stdout}`, /"malformed"/);
      const free = Date.now();
      await until(() => calls.length === 2);
      assert.deepEqual(calls, ['propose 1', 'ann malformed']);
      const [{ sentAt }] = intake.proposals;
      assert.ok(sentAt >= before && sentAt <= free - 250, `${sentAt - before} of ${free - before} ms`);
    });

    it('dates a proposal by its first byte, and a later one on that connection afresh', async () => {
      const socket = connect({ host: '127.0.0.1', ...addressOf('ann') });
      socket.write(post('{"n":1}').slice(0, -1));
      await sleep(1000);
      const finished = Date.now();
      socket.write('}');
      await once(socket, 'data');
      socket.write(post('{"n":2}'));
      await once(socket, 'data');
      socket.destroy();
      assert.deepEqual(
        intake.proposals.map(({ sentAt }) => sentAt >= finished),
        [false, true],
      );
    });

    it('tells the runtime of proposals, drops and cancels in the order in which they were sent', async () => {
      const step = fc.constantFrom('good', 'long', 'malformed', 'lost', 'cancel');
      const property = fc.asyncProperty(fc.array(step, { minLength: 1, maxLength: 20 }), async (steps) => {
        const sent = steps.map(
          (kind, n) =>
            ({
              good: [post(`{"n":${n}}`), `propose ${n}`],
              long: [post(`{"n":${n},\r\n\r\n"text":"${'x'.repeat(20_000)}"}`), `propose ${n}`],
              malformed: [post('{'), 'ann malformed'],
              lost: [requestText('POST', '/v1/none', '{}', 'ann'), 'ann no_such_route'],
              cancel: [requestText('DELETE', `/v1/decisions/x${n}`, '', 'ann'), `cancel x${n}`],
            })[kind],
        );
        calls.length = 0;
        await pipelined(
          addressOf('ann'),
          sent.map(([request]) => request),
        );
        await until(() => calls.length === sent.length);
        // Between two proposals, drops with one cause may be counted together.
        const runs = (all) =>
          all
            .join('|')
            .split(/(propose \d+)/)
            .map((run) => run.split('|').sort());
        assert.deepEqual(runs(calls), runs(sent.map(([, call]) => call)));
      });
      await fc.assert(property, { seed: 18, numRuns: 20 });
    });

    it('refuses a megabyte of empty points before it is expanded, and takes a long trajectory', async () => {
      const { status, error } = await ask('ann', 'POST', ACTION, emptyPoints(340_000));
      assert.deepEqual([status, error?.message], [413, 'The body has over 50000 objects, lists and different keys.']);
      await until(() => calls.length > 0);
      assert.deepEqual(calls, ['ann oversized']);
      const point = { positions: Array(6).fill(0.123456), velocities: Array(6).fill(0), time_from_start: { sec: 1 } };
      const points = Array(7000).fill(point);
      assert.equal((await ask('bob', 'POST', ACTION, { points })).status, 200);
      assert.deepEqual(intake.proposals[0].value, { points });
    });

    it('refuses a body of 60,000 different keys', async () => {
      const keys = Object.fromEntries(Array.from({ length: 60_000 }, (_, key) => [`k${key}`, 0]));
      assert.equal((await ask('ann', 'POST', ACTION, keys)).status, 413);
    });

    it('bounds the objects that one proposer sends in a second', async () => {
      const began = performance.now();
      const statuses = await pipelined(addressOf('ann'), Array(12).fill(post(emptyPoints(45_000))));
      const seconds = (performance.now() - began) / 1000;
      assert.equal(statuses[0], 200);
      assert.ok((intake.proposals.length - 1) * 45_000 <= 50_000 * (1 + seconds), `${statuses}`);
      assert.equal((await ask('bob', 'POST', ACTION, emptyPoints(45_000))).status, 200);
    });

    it('serves another proposer, and takes a cancel, beside idle connections and a flood', async () => {
      await pipelined(addressOf('ann'), [post('{"hold":true,"verdict":"require_approval"}')]);
      crowds.push(await crowd(addressOf('ann'), 500, { returns: false }));
      crowds.push(await crowd(addressOf('ann'), 40, { request: post('{') }));
      await until(() => calls.length > 200, 'the flood');
      for (let n = 0; n < 20; n++) assert.equal((await ask('bob', 'POST', ACTION, { n })).status, 200);
      assert.equal((await ask('ann', 'DELETE', '/v1/decisions/d1')).status, 202);
      await until(() => calls.includes('cancel d1'));
      assert.ok(!calls.some((call) => call.startsWith('bob')));
    });

    it('takes a proposal whose client leaves without the answer', async () => {
      const socket = connect({ host: '127.0.0.1', ...addressOf('ann') });
      socket.write(post('{"n":1}'), () => socket.destroy());
      await until(() => calls.length > 0);
      await ask('ann', 'POST', ACTION, { n: 2 });
      assert.deepEqual(calls, ['propose 1', 'propose 2']);
    });

    it('proposes nothing from a body that was on its way when the endpoint closed', async () => {
      const socket = connect({ host: '127.0.0.1', ...addressOf('ann') });
      socket.write(post('{"n":1}').replace('\r\n\r\n', '\r\nExpect: 100-continue\r\n\r\n').slice(0, -1));
      await once(socket, 'data');
      await endpoints[0].close();
      socket.write('}');
      assert.match(`${await once(socket, 'data')}`, /^HTTP\/1.1 503/);
      socket.destroy();
      assert.deepEqual(intake.proposals, []);
    });

    if (via === 'unix') return;
    it("never tells the runtime of a stranger's request, even on a proposer's connection", async () => {
      const strangers = [
        requestText('POST', ACTION, '{', 'eve'),
        requestText('DELETE', '/v1/decisions/d1', ''),
        `POST ${ACTION} HTTP/1.1\r\nCookie: ${'x'.repeat(50_000)}\r\n\r\n`,
        'not HTTP\r\n\r\n',
      ];
      for (const request of strangers) {
        const socket = connect(port, '127.0.0.1').on('error', () => {});
        socket.write(post('{"n":0}'));
        await once(socket, 'data');
        socket.write(request.repeat(3));
        await until(() => socket.resume().destroyed);
      }
      await ask('ann', 'POST', ACTION, { n: 0 });
      assert.deepEqual(calls, Array(5).fill('propose 0'));
    });
  });
}
