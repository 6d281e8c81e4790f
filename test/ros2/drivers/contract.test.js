import assert from 'node:assert/strict';
import { until } from '../../support/process.js';
import { EXAMPLES } from './support/examples.js';
import {
  collect,
  echoed,
  GRIPPER,
  needsDrivers,
  PAIRS,
  RELIABLE,
  SET_BOOL,
  STRING,
  securedNetwork,
} from './support/network.js';

const patient = () => AbortSignal.timeout(30_000);
const goal = (position, max_effort = 5) => ({ command: { position, max_effort } });

for (const [name, peerName] of PAIRS) {
  describe(`driver contract: ${name}, with a peer on ${peerName}`, () => {
    let network;
    let peer;
    let driver;
    let opened = [];
    const keep = (endpoint) => opened[opened.push(endpoint) - 1];

    before(async function () {
      needsDrivers(this, name, peerName);
      network = await securedNetwork();
      const parameters = { 'trust.bundle': 'a/b.json', strict: true };
      [peer, driver] = await Promise.all([
        network.peer(peerName, Object.keys(EXAMPLES), { namespace: '/robot1', parameters }),
        network.open(name, 'local'),
      ]);
    });
    afterEach(async () => {
      for (const endpoint of opened.reverse()) await endpoint.close();
      opened = [];
    });
    after(() => Promise.all([driver?.close(), peer?.stop('SIGKILL')]));

    describe('topics', () => {
      for (const [type, message] of Object.entries(EXAMPLES)) {
        it(`carries ${type} exactly`, async () => {
          const echo = keep(await echoed(driver, type));
          const before = Date.now();
          echo.publish(message);
          await until(() => echo.messages.length);
          assert.deepEqual(echo.messages, [message]);
          assert.ok(echo.samples[0].sentAt >= before - 1 && echo.samples[0].sentAt <= Date.now() + 1);
        });
      }

      it('delivers to a late subscriber what a latched topic kept', async () => {
        const seen = keep(collect(driver, '/latched', STRING, { latched: true }));
        await until(() => seen.messages.length);
        assert.deepEqual(seen.messages, [{ data: 'kept' }]);
      });

      /** A publisher and a subscription of this node, matched. */
      async function loop(topic, type, options) {
        const seen = keep(collect(driver, topic, type, options));
        const publisher = keep(driver.publisher(topic, type, RELIABLE));
        await until(() => publisher.subscriptionCount() === 1);
        return Object.assign(seen, { publish: (message) => publisher.publish(message) });
      }

      it('accepts decimal strings and plain arrays', async () => {
        const type = 'rcl_interfaces/msg/ParameterValue';
        const seen = await loop('/plain', type);
        const { integer_value, byte_array_value, integer_array_value, double_array_value } = EXAMPLES[type];
        seen.publish({
          ...EXAMPLES[type],
          integer_value: String(integer_value),
          byte_array_value: [...byte_array_value],
          integer_array_value: [...integer_array_value].map(String),
          double_array_value: [...double_array_value],
        });
        await until(() => seen.messages.length);
        assert.deepEqual(seen.messages, [EXAMPLES[type]]);
      });

      it('keeps order, and never reuses a delivered list', async () => {
        const type = 'std_msgs/msg/Float32MultiArray';
        const seen = await loop('/order', type);
        const layout = { dim: [], data_offset: 0 };
        const sent = Array.from({ length: 200 }, (_, index) => ({ layout, data: new Float32Array(50).fill(index) }));
        for (const message of sent) seen.publish(message);
        await until(() => seen.messages.length === sent.length);
        assert.deepEqual(seen.messages, sent);
      });

      it('drops and counts what is oversized or not admitted', async () => {
        let asked = 0;
        const seen = await loop('/drops', STRING, { maxBytes: 1000, admit: () => ++asked > 2 });
        for (const data of ['a', 'b', 'é'.repeat(600), 'x'.repeat(300_000), 'y'.repeat(900)]) seen.publish({ data });
        await until(() => seen.messages.length && seen.dropped.oversized === 2);
        assert.deepEqual(seen.messages, [{ data: 'y'.repeat(900) }]);
        assert.deepEqual(seen.dropped, { not_admitted: 2, oversized: 2 });
      });

      it('serves timers and other topics while one topic never runs dry', async () => {
        const quiet = await loop('/quiet', STRING);
        const flood = keep(driver.publisher('/flood', STRING, RELIABLE));
        let flooded = 0;
        keep(
          driver.subscribe('/flood', STRING, RELIABLE, (samples) => {
            flooded += samples.length;
            for (let count = 0; count < 300; count++) flood.publish({ data: 'more' });
          }),
        );
        await until(() => flood.subscriptionCount());
        flood.publish({ data: 'first' });
        await until(() => flooded > 2000);
        quiet.publish({ data: 'heard' });
        await until(() => quiet.messages.length);
        assert.deepEqual(quiet.messages, [{ data: 'heard' }]);
      });

      it('delivers nothing after a subscription is closed', async () => {
        const closed = await loop('/closing', STRING);
        const open = keep(collect(driver, '/closing', STRING));
        closed.publish({ data: 'late' });
        closed.close();
        await until(() => open.messages.length);
        assert.deepEqual(closed.messages, []);
      });
    });

    describe('services', () => {
      it('gives each call its own response', async () => {
        const clients = [keep(driver.client('/switch', SET_BOOL)), keep(driver.client('/switch', SET_BOOL))];
        await until(() => clients.every((client) => client.ready()));
        const calls = [clients[0], clients[1], clients[1], clients[0]];
        const replies = await Promise.all(calls.map((client, at) => client.call({ data: at % 2 === 0 }, patient())));
        const [on, off] = [
          { success: true, message: 'on ✓' },
          { success: false, message: 'off' },
        ];
        assert.deepEqual(replies, [on, off, on, off]);
      });

      it("rejects with the signal's reason when no answer comes", async () => {
        const [absent, broken] = ['/absent', '/broken'].map((service) => keep(driver.client(service, SET_BOOL)));
        await until(() => broken.ready());
        assert.equal(absent.ready(), false);
        for (const client of [absent, broken]) {
          await assert.rejects(client.call({ data: true }, AbortSignal.timeout(100)), { name: 'TimeoutError' });
        }
      });

      it('shows parameters, and refuses to set them', async () => {
        async function call(service, type, request) {
          const client = keep(driver.client(`/robot1/peer/${service}`, `rcl_interfaces/srv/${type}`));
          await until(() => client.ready());
          return client.call(request, patient());
        }
        const { result } = await call('list_parameters', 'ListParameters', { prefixes: [], depth: 0n });
        assert.ok(result.names.includes('trust.bundle') && result.names.includes('strict'));
        const { values } = await call('get_parameters', 'GetParameters', { names: ['trust.bundle', 'strict'] });
        assert.deepEqual([values[0].string_value, values[1].bool_value], ['a/b.json', true]);
        const parameters = [{ name: 'strict', value: { ...values[1], bool_value: false } }];
        const { results } = await call('set_parameters', 'SetParameters', { parameters });
        assert.equal(results[0].successful, false);
      });
    });

    describe('actions', () => {
      let client;
      before(async () => {
        client = driver.actionClient('/grip', GRIPPER);
        await until(() => client.ready());
      });
      after(() => client?.close());

      it('reports success, abortion and rejection', async () => {
        const outcomes = await Promise.all([0.5, 1, -1].map((position) => client.send(goal(position), patient())));
        assert.deepEqual(outcomes, [
          { status: 'succeeded', result: { position: 0.5, effort: 5, stalled: false, reached_goal: true } },
          { status: 'aborted', result: { position: 0, effort: 0, stalled: false, reached_goal: false } },
          { status: 'rejected' },
        ]);
      });

      it('cancels one goal in progress and leaves the other', async () => {
        const controls = [new AbortController(), new AbortController()];
        const ended = [];
        for (const [at, { signal }] of controls.entries())
          client.send(goal(2, at), signal).then((it) => ended.push(it));
        await until(() => peer.output.includes('goal 2 0') && peer.output.includes('goal 2 1'));
        controls[1].abort();
        await until(() => ended.length);
        await client.send(goal(0.5), patient());
        assert.deepEqual(ended, [
          { status: 'cancelled', result: { position: 2, effort: 1, stalled: false, reached_goal: false } },
        ]);
        controls[0].abort();
        await until(() => ended.length === 2);
      });

      it('cancels a goal that is not yet accepted', async () => {
        const control = new AbortController();
        const outcome = client.send(goal(2), control.signal);
        control.abort();
        assert.equal((await outcome).status, 'cancelled');
      });
    });

    describe('graph', () => {
      it("lists other nodes' endpoints with their type and QoS, and not its own", async () => {
        keep(driver.publisher('/latched', STRING, RELIABLE));
        keep(collect(driver, `/to/${STRING}`, STRING));
        await until(() => ['/latched', '/sensor'].every((topic) => driver.writers(topic).length));
        await until(() => driver.readers(`/to/${STRING}`).length);
        assert.deepEqual(driver.writers('/latched'), [
          { type: STRING, reliable: true, latched: true, leaseMs: Infinity },
        ]);
        assert.deepEqual(driver.writers('/sensor'), [
          { type: STRING, reliable: false, latched: false, leaseMs: Infinity },
        ]);
        assert.deepEqual(driver.readers(`/to/${STRING}`), [
          { type: STRING, reliable: true, latched: false, leaseMs: Infinity },
        ]);
        assert.deepEqual(driver.writers('/nothing'), []);
      });
    });

    describe('security', () => {
      it('throws for what the permissions do not grant, and works with what they do', async () => {
        await driver.close();
        driver = await network.open(name, 'limited');
        assert.throws(() => driver.publisher('/cmd_vel', STRING, RELIABLE));
        assert.throws(() => driver.publisher(`/from/${STRING}`, STRING, RELIABLE));
        assert.throws(() => collect(driver, `/to/${STRING}`, STRING), { code: 'refused' });
        assert.throws(() => driver.client('/switch', SET_BOOL));
        assert.throws(() => driver.serveAction('/grip', GRIPPER, () => undefined));
        const echo = await echoed(driver, STRING);
        echo.publish({ data: 'granted' });
        await until(() => echo.messages.length);
        const client = driver.actionClient('/grip', GRIPPER);
        await until(() => client.ready());
        assert.equal((await client.send(goal(0.5), patient())).status, 'succeeded');
      });

      it('does not open without the keys of its enclave', async () => {
        await assert.rejects(network.open(name, 'unknown'), /unknown/);
      });
    });

    describe('closing', () => {
      it('leaves the graph, and lets the process end by itself', async () => {
        await until(() => driver.writers(`/from/${STRING}`).length === 1);
        assert.equal(await peer.stop(), 0);
        await until(() => driver.writers(`/from/${STRING}`).length === 0);
      });
    });
  });
}
