import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { initDeployment } from '../../dist/nodes/deployment.js';
import { CLI, interlock, ROOT, scratch, start } from '../support/process.js';

/** Leaves V8's compiler thread with work for which it needs memory, and too much in use to get any without a collection. */
function busyCompiler() {
  const joins = Array.from({ length: 2000 }, (_, n) => `list[${n}] = text + 'number ${n}';`).join('');
  for (let n = 0; n < 8; n++) {
    const hot = new Function('list', `const text = 'a constant text ${n}'; ${joins}`);
    const list = [];
    for (let call = 0; call < 1000; call++) hot(list);
  }
  globalThis.held = Buffer.allocUnsafeSlow(60 << 20);
}

describe('how a command ends', () => {
  let dir;
  before(async () => {
    dir = scratch();
    await initDeployment(dir, { singleUser: true });
  });

  function saved(text) {
    const file = join(scratch(), 'script.mjs');
    writeFileSync(file, text);
    return file;
  }

  /** Runs Node with a compiler thread that is slow to start, as on a busy machine, and that collects only on demand. */
  async function exitCodeOf(...args) {
    const flags = ['--concurrent-recompilation-delay=300', '--no-incremental-marking'];
    return start(process.execPath, [...flags, ...args], { timeout: 45_000 }).exited;
  }

  it("ends while V8's compiler thread waits for a garbage collection", async () => {
    const atTheEnd = saved(`${busyCompiler}
      const write = process.stdout.write.bind(process.stdout);
      process.stdout.write = (text) => { busyCompiler(); write(text); };`);
    assert.equal(await exitCodeOf('--import', atTheEnd, CLI, 'key', 'list', '--dir', dir), 0);
  });

  it('ends after closing a worker thread in that state too', async () => {
    const thread = saved(`import { answerRequests } from '${ROOT}/dist/core/thread.js';
      answerRequests(${busyCompiler});`);
    const script = saved(`import { endProcess } from '${ROOT}/dist/cli/exit.js';
      import { RequestThread } from '${ROOT}/dist/core/thread.js';
      const thread = new RequestThread(new URL('file://${thread}'));
      await thread.request();
      await thread.close();
      await endProcess();`);
    assert.equal(await exitCodeOf(script), 0);
  });

  it('ends with its own code though a handle is left open, after the exit listeners', () => {
    const leak = saved(`setInterval(() => {}, 1000); process.on('exit', () => console.error('listener ran'));`);
    const env = { ...process.env, NODE_OPTIONS: `--import ${leak}` };
    const { status, stderr } = interlock(['frobnicate'], { env, timeout: 45_000 });
    assert.deepEqual([status, stderr.endsWith('listener ran\n')], [2, true]);
  });

  const shell = (script, ...args) =>
    spawnSync('bash', ['-c', script, 'bash', process.execPath, CLI, ...args], { encoding: 'utf8', cwd: dir });

  it('says so, and exits 2, when its output cannot be written', () => {
    for (const args of [['--help'], ['key', 'list'], ['bundle', 'inspect', '--json']]) {
      const { status, stderr } = shell('"$@" > /dev/full', ...args);
      assert.deepEqual([status, /the output could not be written: ENOSPC/.test(stderr)], [2, true], args.join(' '));
    }
  });

  it('notices a file that takes only a part of its last write', () => {
    const { status, stderr } = shell('ulimit -f 1; "$@" > cut.json', 'bundle', 'inspect', '--json');
    assert.deepEqual([status, /the output could not be written: EFBIG/.test(stderr)], [2, true]);
  });

  it('writes all of a long output to a slow reader, and is quiet about one that leaves', () => {
    const long = saved(`const write = process.stdout.write.bind(process.stdout);
      process.stdout.write = (text, done) => write(text && 'x'.repeat(1 << 22) + '\\n', done);`);
    const list = `export NODE_OPTIONS='--import ${long}'; set -o pipefail; "$@"`;
    assert.equal(shell(`${list} | (sleep 2; wc -c)`, 'key', 'list').stdout.trim(), `${(1 << 22) + 1}`);
    const { status, stderr } = shell(`${list} | head -c 1`, 'key', 'list');
    assert.deepEqual([status, stderr], [0, '']);
  });

  it('is killed by the tests if it hangs, however they started it', () => {
    const test = saved(`import { execFileSync } from 'node:child_process';
      import { start } from '${ROOT}/test/support/process.js';
      it('waits', () => execFileSync('sleep', ['600']));
      it('starts', () => start('sleep', ['600']).exited);`);
    const mocha = [join(ROOT, 'node_modules/mocha/bin/mocha.js'), '--no-config', '--timeout', '100', test];
    const { status, stdout } = spawnSync(process.execPath, mocha, { encoding: 'utf8', timeout: 45_000 });
    assert.deepEqual([status, /sleep ETIMEDOUT/.test(stdout)], [2, true]);
  });
});
