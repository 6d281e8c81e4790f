import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { digest } from '../../dist/core/protocol/canonical.js';
import { layout } from '../../dist/deployment/files.js';
import { httpProposalTransport } from '../../dist/http/proposals/tcp.js';
import { serveStatus } from '../../dist/http/status/api.js';
import { CLI, interlock, scratch, start, until } from '../support/process.js';
import { call, freePort, recordingIntake } from '../unix/support.js';
import { crowd, GET_METRICS, pipelined } from './clients.js';

describe('the status server and the command thread', () => {
  let dir, runtime, boundary, server, port, crowds;
  const get = (path) => fetch(`${server.url}${path}`, { signal: AbortSignal.timeout(20_000) });
  const metrics = async () => (await get('/metrics')).text();
  const status = async () => (await get('/v1/boundaries')).json();
  async function boundariesVerb(url = server.url) {
    const child = start(process.execPath, [CLI, 'runtime', 'boundaries', '--url', url]);
    return { code: await child.exited, output: child.output };
  }

  beforeEach(async () => {
    dir = scratch();
    crowds = [];
    boundary = { id: 'base', state: 'healthy', healthy: true, attested_at: 1, reason: '', detail: '', waivers: [] };
    runtime = {
      asked: 0,
      bundle: { digest: 'd', manifest: { version: 1 } },
      boundaries() {
        runtime.asked++;
        return [boundary];
      },
    };
    server = await serveStatus(runtime, { port: 0, log: layout.log(dir), token: 't', operators: () => [] });
    port = Number(new URL(server.url).port);
  });
  afterEach(async () => {
    await Promise.all(crowds.map((child) => child.stop()));
    await server.close();
  });

  it('answers each pipelined request without asking the runtime', async () => {
    const began = performance.now();
    assert.deepEqual(await pipelined({ port }, Array(300).fill(GET_METRICS)), Array(300).fill(200));
    const snapshots = 3 + (performance.now() - began) / 100;
    assert.ok(runtime.asked <= snapshots, `the runtime was asked ${runtime.asked} times`);
  });

  it('answers while the command thread is stuck, and then calls no boundary healthy', async () => {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1100);
    const { status: code, stdout } = interlock(['runtime', 'boundaries', '--url', server.url]);
    assert.match(
      stdout,
      /base {2}unhealthy.*\n.*attestation_stale: the runtime's command thread has not run for \d+ ms/,
    );
    assert.equal(code, 1);
    await until(async () => /boundary_healthy{boundary="base"} 1/.test(await metrics()), 'health to return');
  });

  it('passes on why a target is held, and each new validation', async () => {
    for (const writers of [['/one'], ['/other'], undefined]) {
      boundary.validation = writers && { writers };
      await until(async () => `${(await status()).boundaries[0].validation?.writers}` === `${writers}`);
    }
    boundary.held = 'paused by an operator';
    await until(async () => (await status()).boundaries[0].held === boundary.held);
    assert.match((await boundariesVerb()).output, /\n {2}held: paused by an operator\n/);
  });

  it('keeps a refused bundle in view through other events', async () => {
    server.observe({ type: 'event', at: 0, event: 'bundle_refused', detail: 'too old' });
    server.observe({ type: 'event', at: 0, event: 'bundle_staged', detail: '' });
    await until(async () => /too old/.test((await status()).bundle_refused));
    server.observe({ type: 'event', at: 0, event: 'bundle_activated', detail: '' });
    await until(async () => (await status()).bundle_refused === null);
  });

  it('answers beside 3,000 idle connections and clients that pipeline or never read, on few descriptors', async () => {
    const descriptors = () => readdirSync('/proc/self/fd').length;
    const before = descriptors();
    crowds.push(await crowd({ port }, 3000, { returns: false }));
    crowds.push(await crowd({ port }, 40, { request: GET_METRICS }));
    crowds.push(await crowd({ port }, 40, { request: GET_METRICS, reads: false }));
    assert.match(await metrics(), /http_refused_total{server="status",cause="too_many_connections"} \d{4}/);
    assert.equal((await get('/')).status, 200);
    assert.equal((await boundariesVerb()).code, 0);
    assert.ok(descriptors() - before < 300, `${descriptors() - before} descriptors`);
  });

  it("counts the proposal API's refusals of strangers", async () => {
    const options = { port: await freePort(), token_sha256: digest('secret') };
    const endpoint = await httpProposalTransport(dir)
      .endpoint('ann', { proposers: { ann: { options } } }, recordingIntake())
      .open();
    try {
      for (const _ of [1, 2]) await call({ port: options.port }, 'POST', '/v1/actions/a', {});
      await until(async () => /http_refused_total{server="http",cause="unauthorized"} 2/.test(await metrics()));
    } finally {
      await endpoint.close();
    }
  });

  it('names a port that is taken', () =>
    assert.rejects(
      serveStatus(runtime, { port, log: join(dir, 'log'), token: 't', operators: () => [] }),
      /cannot serve HTTP: .*EADDRINUSE.*--http-port/,
    ));

  for (const [name, behave] of Object.entries({
    'hangs up': (socket) => socket.destroy(),
    'stops halfway': (socket) => socket.write('HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{'),
    'is something else': (socket) => socket.end('HTTP/1.1 200 OK\r\nContent-Length: 17\r\n\r\n{"boundaries":[]}'),
  })) {
    it(`has the verb say so and exit 2 when the server ${name}`, async () => {
      const other = createServer((socket) => behave(socket.on('error', () => {}).resume())).listen(0, '127.0.0.1');
      await once(other, 'listening');
      const { code, output } = await boundariesVerb(`http://127.0.0.1:${other.address().port}`);
      other.close();
      assert.match(output, /^interlock: no runtime answers for http:/);
      assert.equal(code, 2);
    });
  }
});
