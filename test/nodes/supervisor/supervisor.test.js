import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { HEAP_OPTIONS, restartDelayMs } from '../../../dist/nodes/supervisor/supervised-node.js';
import { says } from '../../faults/robot.js';
import { PROPOSALS, TWIST, twist } from '../../support/deployment.js';
import { ADAPTER_PROCESSES, childrenOf, isRunning, nodeProcessOf, ROOT, start, until } from '../../support/process.js';
import { deployments, logged } from '../support.js';

describe('the wait before a restart', () => {
  it('grows to 10 s while a node refuses to start, and is gone after a crash', () => {
    const delays = [0];
    while (delays.length < 7) delays.push(restartDelayMs({ failedToStart: true }, delays.at(-1)));
    assert.deepEqual(delays, [0, 100, 400, 1600, 6400, 10_000, 10_000]);
    assert.equal(restartDelayMs({ failedToStart: false }, 10_000), 0);
  });
});

describe('the heap options', () => {
  it('are the same in the supervisor and in each launcher of a lone runtime', () => {
    for (const file of ['ros_ws/src/interlock_bringup/interlock.sh.in', 'docker/compose.yaml']) {
      assert.ok(readFileSync(join(ROOT, file), 'utf8').includes(HEAP_OPTIONS.join(' ')), file);
    }
  });
});

describe('interlock adapter', () => {
  const create = deployments();

  it('comes up straight after either process of a moving one is killed, or killed while it starts', async () => {
    const deployment = await create();
    const robot = await deployment.startRobot();
    let { adapter } = robot;
    await robot.drive(0.25, 50);
    for (const processOf of Object.values(ADAPTER_PROCESSES)) {
      await robot.reaches(0.25);
      const old = adapter;
      processOf(old).kill('SIGKILL');
      adapter = await deployment.startAdapter();
      await old.exited;
    }
    await adapter.stop();
    const starting = deployment.spawn('adapter', 'base_adapter');
    await until(() => childrenOf(starting).length > 0, 'its child');
    starting.kill('SIGKILL');
    await deployment.startAdapter();
    await starting.exited;
    await robot.reaches(0.25);
  });

  it("ends with the adapter's own exit code and message if that refuses to start", async () => {
    const { status, json, stderr } = (await create()).cli('adapter', 'nobody', '--json');
    assert.deepEqual([status, json.error.code], [2, 'usage']);
    assert.equal(stderr, 'interlock: the active bundle has no adapter "nobody"; it has base_adapter\n');
  });

  it('joins DDS anew, in a new process, when it never hears its runtime', async () => {
    const adapter = await (await create()).startAdapter();
    const first = nodeProcessOf(adapter).pid;
    await says(adapter, /rejoining: the runtime has long been silent[\s\S]* ready: /);
    assert.ok(!isRunning(first));
    assert.equal(childrenOf(adapter).length, 1);
    assert.equal(await adapter.stop(), 0);
  });
});

describe('runAdapter', () => {
  const create = deployments();
  let deployment;
  let planner;
  let program;
  const file = (name) => join(deployment.dir, name);
  const target = () => readFileSync(file('target.txt'), 'utf8');

  before(async () => {
    deployment = await create();
    // A second listener on the same socket would fail, and the preload marks each process that runs the user's code.
    writeFileSync(
      file('own.mjs'),
      `import { appendFileSync } from 'node:fs';
      import { createServer } from 'node:net';
      import { runAdapter } from '${ROOT}/dist/index.js';
      await new Promise((resolve) => createServer().listen('\\0${deployment.dir}', resolve).unref());
      const enact = ({ linear }) => appendFileSync('${file('target.txt')}', linear.x + ' ');
      await runAdapter({ dir: '${deployment.dir}', id: 'base_adapter', driver: 'cyclonedds', enact });
      appendFileSync('${file('target.txt')}', 'went on');`,
    );
    writeFileSync(file('preload.cjs'), `if (require('node:worker_threads').isMainThread) console.log('preloaded');`);
    [planner] = await Promise.all([deployment.party('/planner'), deployment.startRuntime()]);
    await planner.stream(PROPOSALS, TWIST, twist(0.25), 50);
  });
  beforeEach(async () => {
    writeFileSync(file('target.txt'), '');
    const env = { ...deployment.env, NODE_OPTIONS: `--require ${file('preload.cjs')}` };
    program = start(process.execPath, [file('own.mjs')], { env, detached: true });
    deployment.processes.push(program);
    await until(() => target().includes('0.25') || program.exitCode !== null, 'the target to move');
    assert.equal(program.exitCode, null, program.output);
  });

  const FAULTS = [
    ['is killed', 'ADAPTER_DIED', 2, () => program.kill('SIGKILL')],
    ['is paused with its whole job', 'ADAPTER_FROZEN', 2, () => process.kill(-program.pid, 'SIGSTOP')],
    ['has its supervisor killed', 'ADAPTER_DIED', 1, (supervisor) => process.kill(supervisor, 'SIGKILL')],
    ['has its supervisor frozen', 'ADAPTER_FROZEN', 1, (supervisor) => process.kill(supervisor, 'SIGSTOP')],
  ];
  for (const [fault, cause, runs, inflict] of FAULTS) {
    it(`stops the target of a program that ${fault}, and leaves no process`, async () => {
      const [supervisor] = childrenOf(program);
      inflict(supervisor);
      assert.notEqual(await program.exited, 0);
      assert.match(target(), /0\.25 (0 )+$/);
      assert.match(program.output, new RegExp(`safe_action: base.velocity: ${cause}`));
      assert.equal(program.output.match(/preloaded/g).length, runs);
      await until(() => !isRunning(supervisor), 'the supervisor to leave');
    });
  }

  it('returns when every process is told to stop, and runs nothing again', async () => {
    const [supervisor] = childrenOf(program);
    process.kill(supervisor, 'SIGTERM');
    program.kill('SIGTERM');
    assert.deepEqual(await once(program, 'close'), [0, null]);
    assert.match(target(), /0\.25 (0 )+went on$/);
    assert.ok(!isRunning(supervisor));
    for (const cause of ['ADAPTER_DIED', 'ADAPTER_FROZEN', 'SHUTDOWN']) {
      await logged(deployment, 'receipt', ({ reason }) => reason === `STOP_${cause}`);
    }
  });
});
