import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { closeSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { checked, libc } from '../../../dist/os/libc.js';
import { childrenOf, ROOT, scratch, until } from '../../support/process.js';
import { deployments } from '../support.js';

const socket = libc.func('int socket(int, int, int)');
const bind = libc.func('int bind(int, const void *, uint32_t)');
const recv = libc.func('long recv(int, void *, size_t, int)');
const AF_UNIX = 1;
const NONBLOCKING_DATAGRAMS = 2 | 0o4000 | 0o2000000;

describe('the supervisor under systemd', () => {
  const create = deployments();
  let listener;
  afterEach(() => listener?.close());

  /** Stands in for systemd's socket. `lines` has every assignment that has arrived. */
  function listen(name) {
    const fd = checked(socket(AF_UNIX, NONBLOCKING_DATAGRAMS, 0), 'socket');
    const address = Buffer.concat([Buffer.from(Uint16Array.of(AF_UNIX).buffer), Buffer.from(name.replace('@', '\0'))]);
    checked(bind(fd, address, address.length), 'bind');
    const lines = [];
    const buffer = Buffer.alloc(4096);
    const timer = setInterval(() => {
      const length = recv(fd, buffer, buffer.length, 0);
      if (length > 0) lines.push(...buffer.toString('utf8', 0, length).split('\n'));
    }, 2);
    const close = () => {
      clearInterval(timer);
      closeSync(fd);
      listener = undefined;
    };
    listener = { close };
    return lines;
  }

  it('says that it is ready once every node is, feeds the watchdog while it runs, and says that it stops', async () => {
    const deployment = await create();
    const name = join(scratch(), 'notify');
    const lines = listen(name);
    const feeds = () => lines.filter((line) => line === 'WATCHDOG=1').length;
    Object.assign(deployment.env, { NOTIFY_SOCKET: name, WATCHDOG_USEC: '200000' });
    deployment.prefix = ['sh', '-c', 'WATCHDOG_PID=$$ exec "$@"', 'sh'];
    const supervisor = deployment.spawn('up', '--http-port', '0');
    await until(() => lines.includes('READY=1'), 'READY=1');
    assert.match(lines.slice(0, lines.indexOf('READY=1')).join('\n'), /STATUS=waiting for (runtime|base_adapter)$/m);
    assert.ok(lines.includes('STATUS=running runtime, base_adapter'));
    assert.equal((await deployment.status()).boundaries.length, 1);
    const nodes = childrenOf(supervisor);
    assert.equal(nodes.length, 2);
    for (const pid of nodes)
      assert.doesNotMatch(readFileSync(`/proc/${pid}/environ`, 'utf8'), /NOTIFY_SOCKET|WATCHDOG_/);

    supervisor.kill('SIGSTOP');
    await sleep(200);
    const fed = feeds();
    await sleep(400);
    assert.equal(feeds(), fed);
    supervisor.kill('SIGCONT');
    await until(() => feeds() > fed + 2, 'the watchdog to be fed');

    assert.ok(!lines.includes('STOPPING=1'));
    assert.equal(await supervisor.stop(), 0);
    await until(() => lines.includes('STOPPING=1'), 'STOPPING=1');
  });

  it("reaches an abstract socket, and does not feed another process's watchdog", async () => {
    const deployment = await create();
    const name = `@interlock-test-${process.pid}`;
    const lines = listen(name);
    Object.assign(deployment.env, { NOTIFY_SOCKET: name, WATCHDOG_USEC: '20000', WATCHDOG_PID: `${process.pid}` });
    await deployment.startAdapter();
    await until(() => lines.includes('READY=1'), 'READY=1');
    assert.ok(!lines.includes('WATCHDOG=1'));
  });

  it('ships a unit that systemd accepts', function () {
    const unit = join(ROOT, 'config/interlock@.service');
    const { error, status, stderr } = spawnSync('systemd-analyze', ['verify', unit], { encoding: 'utf8' });
    if (error?.code === 'ENOENT') this.skip();
    assert.equal(status, 0, stderr);
    assert.doesNotMatch(stderr, /interlock@/);
  });
});
