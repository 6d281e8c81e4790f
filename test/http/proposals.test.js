import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { digest } from '../../dist/core/protocol/canonical.js';
import { httpProposalTransport } from '../../dist/http/proposals/tcp.js';
import { until } from '../support/process.js';
import { call, freePort, recordingIntake } from '../unix/support.js';

describe('proposals over HTTP', () => {
  let port, intake, transport, manifest, open;
  const as =
    (token) =>
    (method, path, body, headers = {}) =>
      call({ port }, method, path, body, { authorization: `Bearer ${token}`, ...headers });
  const [ann, bob] = [as('ann-token'), as('bob-token')];
  const admit = async (id) => open.push(await transport.endpoint(id, manifest, intake).open());

  beforeEach(async () => {
    [port, intake, transport, open] = [await freePort(), recordingIntake(), httpProposalTransport('/robot'), []];
    const proposer = (token) => ({ options: { port, token_sha256: digest(token).toUpperCase() } });
    manifest = { proposers: { ann: proposer('ann-token'), bob: proposer('bob-token') } };
    await Promise.all([admit('ann'), admit('bob')]);
  });
  afterEach(() => Promise.all(open.map((endpoint) => endpoint.close())));

  it('takes the proposer from the token, never from the body', async () => {
    const { status, decision, outcome } = await bob('POST', '/v1/actions/a.b', { proposer: 'ann' });
    assert.deepEqual([status, decision.proposer, decision.action, outcome.status], [200, 'bob', 'a.b', 'enacted']);
  });

  it('refuses a wrong token, no token, and the digest in place of the token', async () => {
    for (const token of ['other', '', digest('ann-token')]) {
      assert.equal((await as(token)('POST', '/v1/actions/a', {})).status, 401);
    }
    assert.deepEqual(intake.proposals, []);
  });

  it('tells a denial from a rate limit', async () => {
    assert.equal((await ann('POST', '/v1/actions/a', { verdict: 'deny' })).status, 403);
    const limited = await ann('POST', '/v1/actions/a', { verdict: 'deny', reason: 'proposal: rate_limited' });
    assert.deepEqual([limited.status, limited.headers['retry-after']], [429, '1']);
  });

  it('answers at once when approval is required, and gives the outcome later to that proposer alone', async () => {
    const { status, headers } = await ann('POST', '/v1/actions/a', { verdict: 'require_approval', hold: true });
    assert.equal(status, 202);
    assert.equal((await bob('GET', headers.location)).status, 404);
    const later = ann('GET', headers.location);
    assert.equal((await ann('GET', headers.location, undefined, { prefer: 'respond-async' })).status, 202);
    intake.proposals[0].end('enacted');
    assert.equal((await later).outcome.status, 'enacted');
  });

  it('cancels even while the proposer has too many requests open, and serves others meanwhile', async () => {
    const held = Array.from({ length: 32 }, () => ann('POST', '/v1/actions/a', { hold: true }));
    await until(() => intake.proposals.length === 32);
    assert.equal((await ann('POST', '/v1/actions/a', {})).error.code, 'busy');
    assert.equal((await bob('DELETE', '/v1/decisions/d1')).status, 404);
    assert.equal((await ann('DELETE', '/v1/decisions/d1')).outcome.status, 'cancelled');
    assert.equal((await bob('POST', '/v1/actions/a', {})).status, 200);
    await open[0].close();
    const statuses = (await Promise.all(held)).map(({ status }) => status).sort();
    assert.deepEqual(statuses, [...Array(31).fill(202), 409]);
  });

  it('refuses and counts bodies that are too large, too deep or not JSON', async () => {
    const large = JSON.stringify('x'.repeat(1 << 20));
    const cases = [
      [large, {}, 'oversized'],
      [large, { 'transfer-encoding': 'chunked' }, 'oversized'],
      ['['.repeat(200_000) + ']'.repeat(200_000), {}, 'too_deep'],
      ['{"a":', {}, 'malformed'],
      [Buffer.from([0x22, 0xff, 0x22]), {}, 'malformed'],
    ];
    for (const [body, headers, code] of cases) {
      const reply = await ann('POST', '/v1/actions/a', body, { connection: 'keep-alive', ...headers });
      assert.equal(reply.error.code, code);
    }
    assert.deepEqual(
      intake.drops,
      cases.map(([, , code]) => `ann ${code}`),
    );
    assert.deepEqual(intake.proposals, []);
  });

  it('bounds how many bytes a second it parses for one proposer, even if none is a proposal', async () => {
    const garbage = `"${'x'.repeat(1_000_000)}`;
    const flood = () => Promise.all(Array.from({ length: 8 }, () => ann('POST', '/v1/actions/a', garbage)));
    await until(async () => (await flood()).some(({ error }) => error.code === 'too_many_bytes'));
    assert.equal((await bob('POST', '/v1/actions/a', {})).status, 200);
  });

  it('reads a body saved with a BOM and CRLF', async () => {
    await ann('POST', '/v1/actions/a', '\ufeff{\r\n "text": "é"\r\n}\r\n');
    assert.deepEqual(intake.proposals[0].value, { text: 'é' });
  });

  it('forgets old outcomes, but no proposal that is still open', async () => {
    await ann('POST', '/v1/actions/a', { hold: true }, { prefer: 'respond-async' });
    for (let count = 0; count < 6; count++) await ann('POST', '/v1/actions/a', { bulk: 2_000_000 });
    const status = async (id) => (await ann('GET', `/v1/decisions/${id}`, '', { prefer: 'respond-async' })).status;
    assert.deepEqual([await status('d1'), await status('d2'), await status('d7')], [202, 404, 200]);
  });

  it('serves a proposer however many silent connections are open', async () => {
    const silent = Array.from({ length: 200 }, () => connect(port, '127.0.0.1').on('error', () => {}));
    await until(() => silent.filter((socket) => socket.resume().destroyed).length >= 72);
    assert.equal((await ann('POST', '/v1/actions/a', {})).status, 200);
    for (const socket of silent) socket.destroy();
  });

  it('keeps a shared port until its last proposer leaves, and can open it again', async () => {
    await open[0].close();
    assert.equal((await ann('POST', '/v1/actions/a', {})).status, 401);
    assert.equal((await bob('POST', '/v1/actions/a', {})).status, 200);
    await open[1].close();
    await assert.rejects(bob('POST', '/v1/actions/a', {}), { code: 'ECONNREFUSED' });
    await admit('ann');
    assert.equal((await ann('POST', '/v1/actions/a', {})).status, 200);
  });

  for (const [changed, closed] of ['token', 'port', 'nothing'].flatMap((each) => [
    [each, 'old'],
    [each, 'new'],
  ])) {
    it(`serves two endpoints of a proposer that differ in ${changed}, and goes on when the ${closed} closes`, async () => {
      const old = { port, token: 'ann-token', endpoint: open[0] };
      const next = { ...old, ...{ token: { token: 'next' }, port: { port: await freePort() } }[changed] };
      manifest.proposers.ann.options = { port: next.port, token_sha256: digest(next.token) };
      await admit('ann');
      next.endpoint = open.at(-1);
      const ask = ({ port, token }, ...request) => call({ port }, ...request, { authorization: `Bearer ${token}` });
      for (const each of [old, next]) assert.equal((await ask(each, 'POST', '/v1/actions/a', {})).status, 200);

      const [gone, kept] = closed === 'old' ? [old, next] : [next, old];
      await gone.endpoint.close();
      assert.equal((await ask(kept, 'POST', '/v1/actions/other', {})).decision.proposer, 'ann');
      assert.equal((await ask(kept, 'GET', '/v1/decisions/d1', '')).status, 200);
      if (changed === 'nothing') return;
      const refusal = await ask(gone, 'POST', '/v1/actions/a', {}).catch((error) => error);
      assert.match(`${refusal.status ?? refusal.code}`, /^(401|ECONNREFUSED)$/);
    });
  }

  it('leaves a token with its proposer until the bundle that gives it to another is live', async () => {
    manifest.proposers = { eve: manifest.proposers.ann };
    await admit('eve');
    assert.equal((await ann('POST', '/v1/actions/a', {})).decision.proposer, 'ann');
    await open[0].close();
    assert.equal((await ann('POST', '/v1/actions/a', {})).decision.proposer, 'eve');
  });

  it('names what is wrong with the options', async () => {
    const taken = createServer().listen(0, '127.0.0.1').unref();
    await once(taken, 'listening');
    const token_sha256 = digest('new');
    for (const [options, message] of [
      [{}, /manifest.yaml: proposers.eve.options: token_sha256 must be/],
      [{ token_sha256: digest('') }, /token_sha256 must be/],
      [{ token: 'secret' }, /"token" is not an option/],
      [{ token_sha256: digest('ann-token') }, /ann has the same token/],
      [{ token_sha256, port: 70_000 }, /port must be/],
      [{ token_sha256, port: taken.address().port }, /cannot listen on 127.0.0.1/],
    ]) {
      manifest.proposers.eve = { options };
      await assert.rejects(admit('eve'), message);
    }
    taken.close();
  });
});
