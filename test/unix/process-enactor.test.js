import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { digest } from '../../dist/core/protocol/canonical.js';
import { libc } from '../../dist/os/libc.js';
import { ROOT, scratch, until } from '../support/process.js';
import { enactorFor, HAS_SANDBOX, needsRoot } from './support.js';

const EMPTY = { mode: 'exec', argv: [], code: '', path: '', content: '', cwd: '', env: {} };

describe('the process enactor', () => {
  let top, cwd, dir, enactor;
  const open = (resource) => enactorFor(dir, { kind: 'unix_process', resource });
  const run = (request, { limits, ...more } = {}) =>
    enactor.enact(
      { ...EMPTY, ...request },
      {
        scope: [request.cwd ?? request.path],
        limits: { excerpt_bytes: 4096, ...limits },
        signal: new AbortController().signal,
        ...more,
      },
    );
  const shell = (code, more) => run({ mode: 'code', code, cwd }, more);

  before(function () {
    if (!HAS_SANDBOX) this.skip();
  });
  beforeEach(async () => {
    [top, dir] = [scratch(), scratch()];
    cwd = join(top, 'scope');
    fs.mkdirSync(cwd);
    fs.writeFileSync(join(top, 'sibling'), 'private');
    enactor = await open(top);
  });

  it('gives the exit status and digests of exactly what was printed', async () => {
    const argv = ['sh', '-c', 'cat; printf %s "$1$X"; printf no > /dev/stderr; exit 3', 'sh', '$(é) '];
    const result = await run({ argv, cwd, content: 'in ', env: { X: '--x\ny' } }, { limits: { excerpt_bytes: 0 } });
    const expected = {
      output_digest: digest('in $(é) --x\ny'),
      output_bytes: 14,
      error_digest: digest('no'),
      error_bytes: 2,
    };
    assert.deepEqual(result, { exit_status: 3, ...expected });
    assert.equal((await run({ argv: ['no-such-program'], cwd })).exit_status, 127);
  });

  it('runs code under a chosen interpreter, also code that is too long for a command line', async () => {
    const code = `#${'x'.repeat(500_000)}\necho "\${BASH_VERSION:+bash}"`;
    assert.equal((await run({ mode: 'code', argv: ['bash'], code, cwd })).output, 'bash\n');
  });

  it('creates, overwrites and reads a file', async () => {
    const path = join(cwd, '-a b.yaml');
    await run({ mode: 'write', path, content: 'a longer first text' });
    fs.chmodSync(path, 0o640);
    assert.equal((await run({ mode: 'write', path, content: 'é\r\n' })).exit_status, 0);
    assert.deepEqual([fs.readFileSync(path, 'utf8'), fs.statSync(path).mode & 0o777], ['é\r\n', 0o640]);
    assert.equal((await run({ mode: 'read', path })).output, 'é\r\n');
  });

  it('shows a program its scope and nothing else of the host', async () => {
    fs.symlinkSync('../sibling', join(cwd, 'link'));
    const probes = ['cat ../sibling', 'cat link', `ls ${dir}`, 'cat /etc/passwd', 'test -w /usr', 'test -w /'];
    const { output } = await shell(`${probes.map((probe) => `${probe} && echo '${probe}'`).join('\n')}\necho x > made`);
    assert.deepEqual([output, fs.readdirSync(cwd)], ['', ['link', 'made']]);
    const inheritable = libc.func('int dup(int)')(1);
    assert.equal((await run({ argv: ['ls', '/proc/self/fd'], cwd })).output, '0\n1\n2\n3\n');
    fs.closeSync(inheritable);
    const names = (await run({ argv: ['env'], cwd })).output.match(/^\w+/gm).sort();
    assert.deepEqual(names, ['HOME', 'LANG', 'PATH', 'PWD']);
  });

  it('has no network', async () => {
    const server = createServer().listen(0, '127.0.0.1').unref();
    await once(server, 'listening');
    const argv = ['bash', '-c', `: > /dev/tcp/127.0.0.1/${server.address().port}`];
    assert.equal(spawnSync(argv[0], argv.slice(1)).status, 0);
    assert.match((await run({ argv, cwd })).error, /Connection refused/);
    server.close();
  });

  it('lets a program leave no setuid file, and gain no capability', async () => {
    const { output } = await shell(
      'touch a; chmod 755 a; chmod u+s a; chmod g+s a; unshare -U true || grep CapEff /proc/self/status',
    );
    assert.deepEqual([output, fs.statSync(join(cwd, 'a')).mode & 0o7777], ['CapEff:\t0000000000000000\n', 0o755]);
  });

  it('refuses what a correct runtime would never have signed', async () => {
    const argv = ['touch', 'ran'];
    for (const name of [
      'LD_PRELOAD',
      'PYTHONSTARTUP',
      'PATH',
      'IFS',
      'BASH_ENV',
      'NODE_OPTIONS',
      'GCONV_PATH',
      'RES_OPTIONS',
    ]) {
      await assert.rejects(run({ argv, cwd, env: { [name]: 'x' } }), { reason: 'ENVIRONMENT_REFUSED' });
    }
    await assert.rejects(run({ argv, cwd, env: { A: 'x\0--share-net' } }), { reason: 'REQUEST_INVALID' });
    await assert.rejects(run({ argv, cwd: `${cwd}/..` }), { reason: 'REQUEST_INVALID' });
    for (const scope of [[], [`${cwd}/below`], [cwd.slice(0, -1)]]) {
      await assert.rejects(run({ argv, cwd }, { scope }), { reason: 'OUT_OF_SCOPE' });
    }
    await assert.rejects(run({ argv, cwd: scratch() }), { reason: 'OUT_OF_SCOPE' });
    enactor = await open(dir);
    await assert.rejects(run({ argv, cwd: dir }), { reason: 'OUT_OF_SCOPE' });
    assert.deepEqual([...fs.readdirSync(cwd), ...fs.readdirSync(dir)], []);
  });

  it('follows no symlink below the target, though the target may be one', async () => {
    fs.symlinkSync(top, join(cwd, 'up'));
    fs.symlinkSync('../sibling', join(cwd, 'link'));
    for (const request of [
      { argv: ['true'], cwd: join(cwd, 'up') },
      { mode: 'read', path: join(cwd, 'up/sibling') },
      { mode: 'write', path: join(cwd, 'link') },
      { mode: 'write', path: join(cwd, 'up/new') },
    ]) {
      await assert.rejects(run(request), { reason: 'SYMLINK_REFUSED' });
    }
    await assert.rejects(run({ mode: 'read', path: cwd }), { reason: 'WRONG_FILE_TYPE' });
    await assert.rejects(run({ mode: 'read', path: join(cwd, 'absent') }), { reason: 'PATH_UNAVAILABLE' });
    enactor = await open(join(cwd, 'up'));
    assert.equal((await run({ mode: 'read', path: join(cwd, 'up/sibling') })).output, 'private');
  });

  it('holds a program to its limits', async () => {
    await assert.rejects(shell('sleep 100', { limits: { time_ms: 50 } }), { reason: 'TIME_LIMIT' });
    await assert.rejects(shell('yes', { limits: { output_bytes: 4 } }), ({ reason, result }) => {
      assert.deepEqual([reason, result.output_digest], ['OUTPUT_LIMIT', digest('y\ny\n')]);
      return true;
    });
    await shell('head -c 9000 /dev/zero > big', { limits: { file_bytes: 1000 } });
    assert.equal(fs.statSync(join(cwd, 'big')).size, 1000);
    const greedy = await shell('dd if=/dev/zero of=/dev/null bs=64M count=1', { limits: { memory_bytes: 1 << 24 } });
    assert.match(greedy.error, /memory exhausted/);
  });

  it('leaves nothing running after it ends or is cancelled, however early', async () => {
    // The lock is free only when every process that inherited it has gone.
    const linger = 'exec 9> lock; flock 9; setsid sleep 100 > /dev/null 2>&1 & touch started';
    const gone = () => until(() => spawnSync('flock', ['-n', join(cwd, 'lock'), 'true']).status === 0);
    assert.equal((await shell(`${linger}; trap '' TERM; kill 0`)).exit_status, 0);
    await gone();
    for (const wait of [() => {}, () => until(() => fs.existsSync(join(cwd, 'started')))]) {
      fs.rmSync(join(cwd, 'started'), { force: true });
      const controller = new AbortController();
      const done = shell(`${linger}; sleep 100`, { signal: controller.signal, limits: { time_ms: 100_000 } });
      await wait();
      controller.abort();
      await assert.rejects(done, { reason: 'CANCELLED' });
      await gone();
    }
  });

  it('leaks no descriptors', async () => {
    const count = () => fs.readdirSync('/proc/self/fd').length;
    await shell('true');
    const before = count();
    await Promise.all(Array.from({ length: 8 }, () => shell('true')));
    await until(() => count() <= before);
  });

  it('runs nothing where the kernel gives no sandbox', function () {
    needsRoot.call(this);
    const script = `const { ProcessEnactor } = await import('${ROOT}/dist/unix/process-enactor.js');
      await new ProcessEnactor('${top}', '${dir}')
        .enact(${JSON.stringify({ ...EMPTY, argv: ['touch', 'ran'], cwd })}, { scope: ['${cwd}'], signal: new AbortController().signal })
        .catch(({ reason }) => console.log(reason));`;
    // The limit belongs to the test's own user namespace, and ends with it.
    const forbid = 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$0" --input-type=module -e "$1"';
    const { stdout } = spawnSync('unshare', ['-Ur', 'sh', '-c', forbid, process.execPath, script], {
      encoding: 'utf8',
    });
    assert.deepEqual([stdout, fs.readdirSync(cwd)], ['SANDBOX_UNAVAILABLE\n', []]);
  });
});
