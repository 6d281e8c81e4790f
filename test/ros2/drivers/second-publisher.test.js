import assert from 'node:assert/strict';
import { until } from '../../support/process.js';
import { RELIABLE, STRING } from './support/network.js';
import { withDriver } from './support/suite.js';

function print(driver, topic) {
  driver.subscribe(topic, 'std_msgs/msg/String', { reliable: true, latched: false, depth: 10 }, (samples) => {
    for (const { message } of samples) if (message.data !== '-') console.log(`heard ${message.data}`);
  });
}

// An adapter has two while a new bundle changes its target's options.
for (const name of ['cyclonedds', 'rclnodejs']) {
  describe(`a node's second publisher on a topic, on ${name}`, () => {
    const suite = withDriver(name);

    for (const latched of [false, true]) {
      it(`is heard once, beside the first and after it, with ${latched ? 'other' : 'the same'} QoS`, async () => {
        const topic = `/twice_${latched}`;
        const peer = suite.run(print, topic);
        const heard = () => [...peer.output.matchAll(/heard (\w+)/g)].map(([, data]) => data);
        async function say(publisher, data) {
          await until(() => publisher.subscriptionCount() === 1, 'the peer to subscribe');
          publisher.publish({ data });
          await until(() => heard().includes(data), `"${data}" to be heard`);
        }
        const first = suite.keep(suite.driver.publisher(topic, STRING, RELIABLE));
        await say(first, 'first');
        const second = suite.keep(suite.driver.publisher(topic, STRING, { ...RELIABLE, latched }));
        // Some of these go out before the peer has the new keys, and a reliable reader waits for what it has missed.
        for (const end = performance.now() + 200; performance.now() < end; ) second.publish({ data: '-' });
        await say(second, 'beside');
        await say(first, 'still');
        first.close();
        await say(second, 'after');
        assert.deepEqual(heard(), ['first', 'beside', 'still', 'after']);
      });
    }
  });
}
