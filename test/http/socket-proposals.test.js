import assert from 'node:assert/strict';
import { once } from 'node:events';
import { chmodSync, chownSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { socketProposalTransport } from '../../dist/http/proposals/unix.js';
import { dial } from '../../dist/unix/sockets.js';
import { start, until } from '../support/process.js';
import { call, needsRoot, openScratch, recordingIntake } from '../unix/support.js';

const manifestFor = (user, id = 'agent') => ({
  proposers: { [id]: { isolation: 'box' } },
  isolation: { box: { user } },
});

describe('proposals over a Unix socket', () => {
  let dir, socketPath, intake, transport, endpoint;
  const admit = async (user) => (endpoint = await transport.endpoint('agent', manifestFor(user), intake).open());
  async function curl(uid) {
    const args = ['-sS', '--unix-socket', socketPath, '-d', '{}', 'http://localhost/v1/actions/a'];
    const child = start('curl', args, { uid, gid: uid });
    return { code: await child.exited, output: child.output };
  }

  beforeEach(() => {
    [dir, intake] = [openScratch(), recordingIntake()];
    transport = socketProposalTransport(dir);
    socketPath = join(dir, 'run/agent.sock');
  });
  afterEach(() => endpoint?.close());

  it('answers its user, also after it is closed and admitted again', async () => {
    for (const round of [1, 2]) {
      await admit(`${process.getuid()}`);
      const { decision } = await call({ socketPath }, 'POST', '/v1/actions/a', {});
      assert.deepEqual([decision.proposer, decision.decision_id], ['agent', `d${round}`]);
      await endpoint.close();
    }
  });

  it('serves only its user when the runtime is not root, whatever becomes of the mode', async function () {
    needsRoot.call(this);
    const [runtime, agent, other] = [61_101, 61_102, 61_103];
    chownSync(dir, runtime, runtime);
    mkdirSync(join(dir, 'run'), { mode: 0o755 });
    chownSync(join(dir, 'run'), runtime, runtime);
    // The first endpoint starts the thread, whose code that user may be unable to read.
    const first = await transport.endpoint('first', manifestFor('0', 'first'), intake).open();
    process.seteuid(runtime);
    await admit(`${agent}`).finally(() => process.seteuid(0));
    await first.close();
    assert.equal(JSON.parse((await curl(agent)).output).outcome.status, 'enacted');
    assert.equal((await curl(other)).code, 7, 'the kernel refuses the connection');
    chmodSync(socketPath, 0o666);
    for (const uid of [other, runtime, 0]) assert.notEqual((await curl(uid)).code, 0);
    assert.equal(intake.proposals.length, 1);
  });

  for (const closed of ['old', 'new']) {
    it(`serves both users while a bundle changes the user, and only the other when the ${closed} closes`, async function () {
      needsRoot.call(this);
      const uids = { old: 61_102, new: 61_103 };
      const endpoints = { old: await admit(`${uids.old}`), new: await admit(`${uids.new}`) };
      const kept = closed === 'old' ? 'new' : 'old';
      endpoint = endpoints[kept];
      for (const uid of [uids.old, uids.new]) assert.match((await curl(uid)).output, /enacted/);
      assert.notEqual((await curl(61_104)).code, 0);
      await endpoints[closed].close();
      assert.match((await curl(uids[kept])).output, /enacted/);
      assert.equal((await curl(uids[closed])).code, 7, 'the kernel refuses the connection');
    });
  }

  it('counts what is not HTTP as dropped, since the socket proves whose it is', async () => {
    await admit(`${process.getuid()}`);
    const socket = await dial(socketPath);
    socket.end('{"linear": {"x": 0}}\r\n\r\n');
    assert.match(`${await once(socket, 'data')}`, /^HTTP\/1.1 400/);
    await until(() => intake.drops.length > 0);
    assert.deepEqual(intake.drops, ['agent not_http']);
  });

  it('hangs up on a request that never finishes', async () => {
    await admit(`${process.getuid()}`);
    const socket = await dial(socketPath);
    socket.write('POST /v1/actions/a HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{');
    assert.match(`${await once(socket, 'data')}`, /^HTTP\/1.1 408/);
    assert.deepEqual(intake.proposals, []);
  });

  it('names a user that is missing or unknown', async () => {
    await assert.rejects(admit(undefined), /manifest.yaml: isolation.box.user is missing/);
    await assert.rejects(admit('no_such_user'), /"no_such_user", who is no user of this machine/);
  });
});
