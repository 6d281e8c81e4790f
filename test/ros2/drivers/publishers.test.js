import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../../support/process.js';
import { collect, RELIABLE, STRING } from './support/network.js';
import { withDriver } from './support/suite.js';

const LATCHED = { reliable: true, latched: true, depth: 1 };
const LEASED = { ...LATCHED, leaseMs: 1000 };

function publishOnce(driver, topic, qos, data) {
  driver.publisher(topic, 'std_msgs/msg/String', qos).publish({ data });
  process.once('SIGTERM', () => driver.close());
}

for (const name of ['cyclonedds', 'rclnodejs']) {
  describe(`a topic's publishers, on ${name}`, () => {
    const suite = withDriver(name);
    const { keep, run } = suite;

    it('are told apart, by names that outlast a subscription', async () => {
      run(publishOnce, '/two', LATCHED, 'pressed');
      run(publishOnce, '/two', LATCHED, 'released');
      async function writers() {
        const seen = collect(suite.driver, '/two', STRING, { latched: true });
        await until(() => seen.samples.length === 2).finally(seen.close);
        return Object.fromEntries(seen.samples.map(({ message, writer }) => [message.data, writer]));
      }
      const first = await writers();
      assert.notEqual(first.pressed, first.released);
      assert.deepEqual(await writers(), first);
    });

    it('send their latched message to a second subscription, and count for both', async () => {
      run(publishOnce, '/again', LEASED, 'kept');
      const first = keep(collect(suite.driver, '/again', STRING, LEASED));
      await until(() => first.messages.length);
      const second = keep(collect(suite.driver, '/again', STRING, { ...LEASED, fields: [] }));
      await until(() => second.messages.length && first.publishers() === 1 && second.publishers() === 1);
      assert.deepEqual(second.messages[0], {});
      assert.equal(second.samples[0].writer, first.samples[0].writer);
      first.close();
      assert.equal(first.publishers(), 0);
      await until(() => second.publishers() === 1);
    });

    it('are counted until they close', async () => {
      const seen = keep(collect(suite.driver, '/counted', STRING, LATCHED));
      assert.equal(seen.publishers(), 0);
      const leaving = run(publishOnce, '/counted', LATCHED, 'a');
      run(publishOnce, '/counted', LEASED, 'b');
      await until(() => seen.publishers() === 2);
      assert.equal(await leaving.stop(), 0);
      await until(() => seen.publishers() === 1);
      seen.close();
      assert.equal(seen.publishers(), 0);
    });

    it('stop counting when frozen or killed, while discovery still lists them', async () => {
      const seen = keep(collect(suite.driver, '/leased', STRING, LEASED));
      const child = run(publishOnce, '/leased', LEASED, 'released');
      await until(() => seen.publishers() === 1 && seen.messages.length);
      assert.deepEqual(seen.messages, [{ data: 'released' }]);
      child.kill('SIGSTOP');
      await until(() => seen.publishers() === 0);
      child.kill('SIGCONT');
      await until(() => seen.publishers() === 1);
      child.kill('SIGKILL');
      await until(() => seen.publishers() === 0);
      assert.equal(suite.driver.writers('/leased').length, 1);
    });

    it('stop counting beside a live one exactly where the driver says that leases work', async () => {
      const seen = keep(collect(suite.driver, '/beside', STRING, { ...LEASED, depth: 2 }));
      run(publishOnce, '/beside', LEASED, 'stays');
      const dying = run(publishOnce, '/beside', LEASED, 'dies');
      await until(() => seen.publishers() === 2 && seen.messages.length === 2);
      await dying.stop('SIGKILL');
      // Discovery removes a publisher from the count a moment before it does so from the graph.
      await until(() => seen.publishers() === 1);
      await sleep(300);
      assert.equal(suite.driver.writers('/beside').length, suite.driver.leases ? 2 : 1);
    });

    it('do not match with a longer lease or none, which the graph shows', async () => {
      const { driver } = suite;
      const strict = keep(collect(driver, '/slow', STRING, LEASED));
      const lax = keep(collect(driver, '/slow', STRING, { latched: true }));
      keep(driver.publisher('/slow', STRING, { ...RELIABLE, leaseMs: 2000 }));
      run(publishOnce, '/slow', { ...LATCHED, leaseMs: 5100 }, 'longer');
      run(publishOnce, '/slow', LATCHED, 'none');
      await until(() => lax.messages.length === 2 && driver.writers('/slow').length === 2);
      assert.deepEqual(new Set(driver.writers('/slow').map(({ leaseMs }) => leaseMs)), new Set([5100, Infinity]));
      assert.deepEqual(driver.readers('/slow'), []);
      assert.equal(strict.publishers(), 0);
      assert.deepEqual(strict.messages, []);
    });
  });
}
