import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { kubernetesDomain } from '../../dist/kubernetes/index.js';
import { Kubeconfig } from '../../dist/kubernetes/kubeconfig.js';
import { scratch, until } from '../support/process.js';
import { ADAPTER, subjectOf, writeKubeconfig } from './objects.js';
import { serve } from './serve.js';

describe('an API server that misbehaves', () => {
  const dir = scratch();
  let server;
  let cluster;
  let handle;
  const answer =
    (body, status = 200) =>
    (_, response) =>
      response.writeHead(status).end(JSON.stringify(body));
  const attest = (configuration) => kubernetesDomain(dir).providers[0].attest(subjectOf(configuration));

  before(async () => {
    ({ server, cluster } = await serve(dir, (...args) => handle(...args)));
  });
  beforeEach(() => {
    for (const who of ['adapter', 'auditor']) writeKubeconfig(join(dir, `${who}.kubeconfig`), cluster, { token: who });
  });
  after(() => server.close().closeAllConnections());

  const status = { allowed: false };
  for (const [what, handler, message] of [
    ['fails', answer({ message: 'etcd is down' }, 500), /HTTP 500: etcd is down/],
    ['redirects', answer({}, 302), /HTTP 302/],
    ['sends a page', (_, response) => response.end('<html>'), /not valid JSON/],
    ['sends no list', answer({ status }), /the answer is not a list/],
    ['sends no verdict', answer({ items: [] }), /no verdict/],
    ['sends too much', (_, response) => response.end(Buffer.alloc(17 << 20)), /over 16 MB/],
    ['drops the connection', (request) => request.socket.destroy(), /socket hang up|ECONNRESET/],
    [
      'loses its place between pages',
      (...args) =>
        (args[0].url.endsWith('=next')
          ? answer({}, 410)
          : answer({ status, items: [], metadata: { continue: 'next' } }))(...args),
      /HTTP 410/,
    ],
  ]) {
    it(`is unavailable when it ${what}`, async () => {
      handle = handler;
      await assert.rejects(attest(), message);
    });
  }

  it('is unavailable when it stalls in a body, or pages for ever', async () => {
    for (handle of [
      (_, response) => response.write('{'),
      answer({ status, items: [], metadata: { continue: 'next' } }),
    ]) {
      await assert.rejects(attest({ timeout_ms: 200 }), /no answer within timeout_ms \(200\)/);
    }
  });

  it('is unavailable when its certificate is not trusted', async () => {
    writeKubeconfig(join(dir, 'auditor.kubeconfig'), { server: cluster.server }, { token: 'auditor' });
    await assert.rejects(attest(), /self-signed certificate/);
  });

  it('is let go when the provider closes', async () => {
    let asked = false;
    handle = () => (asked = true);
    const [provider] = kubernetesDomain(dir).providers;
    const rejected = assert.rejects(provider.attest(subjectOf({ timeout_ms: 600_000 })), /aborted/);
    await until(() => asked);
    provider.close();
    await rejected;
  });

  for (const [reason, onPatch] of [
    ['OUTCOME_UNKNOWN', (request) => request.socket.destroy()],
    ['OUTCOME_UNKNOWN', answer({}, 504)],
    ['TARGET_NOT_FOUND', answer({}, 404)],
    ['REPLICAS_ALTERED', answer({ metadata: { resourceVersion: '1' }, spec: { replicas: 9 } })],
  ]) {
    it(`fails an enactment with ${reason}`, async () => {
      const self = answer({ status: { userInfo: { username: ADAPTER } } });
      handle = (request, response) => (request.method === 'PATCH' ? onPatch : self)(request, response);
      const enactor = await kubernetesDomain(dir).enactor(subjectOf().boundary);
      await assert.rejects(enactor.enact({ replicas: 2 }, { signal: new AbortController().signal }), { reason });
    });
  }
});

describe('a kubeconfig', () => {
  const dir = scratch();
  const file = join(dir, 'config');
  const server = 'https://127.0.0.1:1';
  const read = (kubeconfig = new Kubeconfig(file)) => kubeconfig.access(AbortSignal.timeout(30_000));

  it('gives certificates and tokens from itself or from files beside it, with a BOM and CRLF', async () => {
    writeFileSync(join(dir, 'token'), 'rotated\r\n');
    writeKubeconfig(
      file,
      { server, 'certificate-authority-data': btoa('ca') },
      { tokenFile: 'token', 'client-key': 'token' },
    );
    writeFileSync(file, `\ufeff${readFileSync(file, 'utf8').replaceAll('\n', '\r\n')}`);
    const { token, tls } = await read();
    assert.deepEqual([token, `${tls.ca}`, `${tls.key}`], ['rotated', 'ca', 'rotated\r\n']);
  });

  it('runs a credential plugin again only when its token is about to expire', async () => {
    for (const [expires, kept] of [
      ['2999-01-01T00:00:00Z', true],
      ['2000-01-01T00:00:00Z', false],
    ]) {
      const script =
        'console.log(JSON.stringify({ status: { token: crypto.randomUUID(), expirationTimestamp: process.env.AT } }))';
      const exec = { command: process.execPath, args: ['-e', script], env: [{ name: 'AT', value: expires }] };
      writeKubeconfig(file, { server }, { exec });
      const kubeconfig = new Kubeconfig(file);
      const [first, second] = [await read(kubeconfig), await read(kubeconfig)];
      assert.equal(first.token === second.token, kept);
    }
  });

  it('is refused when it would trust any server, or is incomplete', async () => {
    writeKubeconfig(file, { server, 'insecure-skip-tls-verify': true }, {});
    await assert.rejects(read(), /config: insecure-skip-tls-verify is not supported/);
    writeKubeconfig(file, { server: 'http://127.0.0.1:1' }, {});
    await assert.rejects(read(), /must be an https/);
    writeFileSync(file, '');
    await assert.rejects(read(), /Set current-context/);
  });

  it('keeps its token out of a syntax error', async () => {
    writeFileSync(file, 'users:\n- user: { token: s3cret ]');
    await assert.rejects(read(), (error) => error.message.includes('at line 2') && !error.message.includes('s3cret'));
  });
});
