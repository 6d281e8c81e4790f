import assert from 'node:assert/strict';
import { copyFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch, start, until } from '../../../support/process.js';
import { collect, echoed, GRIPPER, RELIABLE, STRING, securedNetwork } from '../support/network.js';

const OPEN = new URL('../../../../dist/ros2/drivers/open.js', import.meta.url);

describe('cyclonedds under faults', () => {
  let network;
  let driver;
  let child;
  beforeEach(async () => {
    network = await securedNetwork();
    driver = await network.open('cyclonedds', 'local');
  });
  afterEach(() => Promise.all([driver.close(), child?.stop('SIGKILL')]));

  /** Runs a script in which `driver` is open. */
  function script(body, env) {
    const open = `const driver = await (await import('${OPEN}')).openDriver('cyclonedds', JSON.parse(process.argv[1]));`;
    const args = ['--input-type=module', '-e', open + body, JSON.stringify(network.options('peer'))];
    child = start(process.execPath, args, { env: { ...process.env, ...env } });
    return child;
  }

  /** Another process publishes these on /text, with its own idea of what a std_msgs/msg/String is. */
  function publishAs(definition, messages, env) {
    const folder = scratch();
    mkdirSync(join(folder, 'std_msgs/msg'), { recursive: true });
    writeFileSync(join(folder, 'std_msgs/msg/String.msg'), definition);
    const body = `const publisher = driver.publisher('/text', '${STRING}', ${JSON.stringify(RELIABLE)});
      while (!publisher.subscriptionCount()) await new Promise((resolve) => setTimeout(resolve, 5));
      for (const message of ${JSON.stringify(messages)}) publisher.publish(message);`;
    script(body, { AMENT_PREFIX_PATH: '', INTERLOCK_INTERFACE_PATH: folder, ...env });
  }

  it('counts malformed samples, and delivers the next good one', async () => {
    const seen = collect(driver, '/text', STRING);
    publishAs('uint32 length\nuint8[4] text', [
      { length: 0xffffffff, text: [65, 65, 65, 0] },
      { length: 4, text: [65, 65, 65, 65] },
      { length: 0, text: [0, 0, 0, 0] },
      { length: 4, text: [0xff, 0xfe, 65, 0] },
      { length: 3, text: [111, 107, 0, 0] },
    ]);
    await until(() => seen.messages.length && seen.dropped.malformed === 4);
    assert.deepEqual(seen.messages, [{ data: 'ok' }]);
  });

  it('closes while Cyclone is logging a flood of malformed samples', async () => {
    const seen = collect(driver, '/text', STRING);
    const folder = scratch();
    mkdirSync(join(folder, 'std_msgs/msg'), { recursive: true });
    writeFileSync(join(folder, 'std_msgs/msg/String.msg'), 'uint32 length');
    const flood = `const publisher = driver.publisher('/text', '${STRING}', ${JSON.stringify(RELIABLE)});
      setInterval(() => { for (let count = 0; count < 50; count++) publisher.publish({ length: 99 }); }, 1);`;
    script(flood, { AMENT_PREFIX_PATH: '', INTERLOCK_INTERFACE_PATH: folder });
    await until(() => seen.dropped.malformed > 1000);
    // The log's pipe fills while this thread sleeps, and Cyclone's threads must not wait for it to be read.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
    await driver.close();
    assert.deepEqual(seen.messages, []);
  });

  it("counts a sample over the domain's size limit, and delivers the next", async () => {
    const { CYCLONEDDS_URI } = process.env;
    await driver.close();
    process.env.CYCLONEDDS_URI += ',<Internal><MaxSampleSize>4kB</MaxSampleSize></Internal>';
    driver = await network.open('cyclonedds', 'local');
    const seen = collect(driver, '/text', STRING);
    publishAs('string data', [{ data: 'x'.repeat(50_000) }, { data: 'ok' }], { CYCLONEDDS_URI });
    await until(() => seen.messages.length && seen.dropped.oversized);
    assert.deepEqual([seen.messages, seen.dropped], [[{ data: 'ok' }], { oversized: 1 }]);
  });

  it('counts what a full history overwrote', async () => {
    const seen = collect(driver, '/burst', STRING, { depth: 10 });
    const publisher = driver.publisher('/burst', STRING, RELIABLE);
    for (let count = 0; count < 500; count++) publisher.publish({ data: `${count}` });
    await until(() => seen.messages.length);
    assert.deepEqual([seen.messages.length, seen.messages[9], seen.dropped], [10, { data: '499' }, { lost: 490 }]);
  });

  it('hears a quiet topic after a burst that overflowed the announcements', async () => {
    collect(driver, '/burst', STRING);
    const quiet = collect(driver, '/quiet', STRING);
    const publisher = driver.publisher('/burst', STRING, RELIABLE);
    for (let count = 0; count < 20_000; count++) publisher.publish({ data: '' });
    driver.publisher('/quiet', STRING, RELIABLE).publish({ data: 'heard' });
    await until(() => quiet.messages.length);
    assert.deepEqual(quiet.messages, [{ data: 'heard' }]);
  });

  it('publishes past a paused reader, which then carries on', async () => {
    child = await network.peer('cyclonedds');
    const echo = await echoed(driver, STRING);
    child.kill('SIGSTOP');
    for (let count = 0; count < 3000; count++) echo.publish({ data: 'x'.repeat(1000) });
    echo.publish({ data: 'last' });
    child.kill('SIGCONT');
    await until(() => echo.messages.at(-1)?.data === 'last');
  });

  it('gives up on a killed peer, and on its goal, when its lease ends', async () => {
    const CYCLONEDDS_URI = `${process.env.CYCLONEDDS_URI},<Discovery><LeaseDuration>3s</LeaseDuration></Discovery>`;
    child = await network.peer('cyclonedds', [], { env: { CYCLONEDDS_URI } });
    await until(() => driver.writers('/sensor').length === 1);
    const goal = { command: { position: 2, max_effort: 0 } };
    const outcome = driver.actionClient('/grip', GRIPPER).send(goal, AbortSignal.timeout(30_000));
    await until(() => child.output.includes('goal 2'));
    child.kill('SIGKILL');
    await assert.rejects(outcome, /left before the goal ended/);
    assert.deepEqual(driver.writers('/sensor'), []);
  });

  it('holds several nodes of one enclave, and refuses a second enclave', async () => {
    await assert.rejects(network.open('cyclonedds', 'limited'), /in a process of its own/);
    const first = driver;
    driver = await network.open('cyclonedds', 'local', { name: 'second' });
    first.publisher('/first', STRING, RELIABLE);
    assert.equal(driver.writers('/first').length, 1);
    await first.close();
    child = await network.peer('cyclonedds');
    const echo = await echoed(driver, STRING);
    echo.publish({ data: 'second' });
    await until(() => echo.messages.length);
  });

  it('says why it cannot join', async () => {
    await driver.close();
    await assert.rejects(network.open('cyclonedds', 'local', { domain: 62 }), /join domain 62 .*enclaves\/local: .+/);
    writeFileSync(join(network.keystore, 'enclaves/local/crl.pem'), 'not a list');
    await assert.rejects(network.open('cyclonedds', 'local'), /CRL/);
  });

  it('refuses a library of another version', async () => {
    const folder = scratch();
    const [installed] = /\/\S+libddsc\.so\S+/.exec(readFileSync('/proc/self/maps', 'utf8'));
    copyFileSync(installed, join(folder, 'libddsc.so.0.9.1'));
    for (const name of ['libddsc.so.0debian', 'libddsc.so.0']) symlinkSync('libddsc.so.0.9.1', join(folder, name));
    assert.equal(await script('', { LD_LIBRARY_PATH: folder }).exited, 1);
    assert.match(child.output, /0\.9\.1 is not Cyclone DDS 0\.10.*apt-get install libddsc0debian/);
  });

  it('ends cleanly when the process exits with the node open', async () => {
    const seen = collect(driver, '/text', STRING);
    script(`const publisher = driver.publisher('/text', '${STRING}', ${JSON.stringify(RELIABLE)});
      setInterval(() => publisher.publish({ data: 'on' }), 1);
      process.on('SIGTERM', () => process.exit(7));`);
    await until(() => seen.messages.length);
    assert.equal(await child.stop(), 7);
    assert.equal(child.output, '');
  });
});
