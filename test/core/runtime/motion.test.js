// One property, through random histories: the target moves only under a command that the rules would allow on fresh
// state, from the proposer who should be in control. The model below shares no code with the runtime.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import { signedBundle, struct, World } from '../../support/core.js';

const TICK = 25;
const AFTER_MS = 600;
const HOLD_MS = 800;
const MAX_AGE = 200;
const SKEW = 250;
const CRAWL = 0.1;
const PRIORITY = { planner: 0, pilot: 10, chief: 20 };
const PUBLISHERS = { front: 'estop', rear: 'estop', camera: 'person' };

function editFor(limit) {
  return (manifest) => {
    const actions = ['base.move', 'base.nudge'];
    const clamp = (id, max, when) => ({ id, when, verdict: 'replace', transform: 'test.clamp', inputs: { max } });
    const rules = [
      { id: 'estop', when: 'state.estop.on', verdict: 'deny' },
      clamp('limit', limit),
      clamp('crawl', CRAWL, 'state.person.distance < 1.0'),
    ];
    const safe_action = { after_ms: AFTER_MS, value: { speed: 0 } };
    const action = { schema: 'test/Move', ttl_ms: 200, hold_ms: HOLD_MS, durability: 'batched', safe_action, rules };
    manifest.actions = Object.fromEntries(actions.map((kind) => [kind, structuredClone(action)]));
    manifest.isolation.chief = { ...manifest.isolation.pilot, credentials: '/chief' };
    const proposer = ([id, priority]) => [id, { isolation: id, actions, priority, max_rate_hz: 20 }];
    manifest.proposers = Object.fromEntries(Object.entries(PRIORITY).map(proposer));
    manifest.proposers.chief.takeover = 'until_resumed';
    manifest.state.estop.publishers = 2;
    manifest.state.person = { topic: 'person', schema: 'test/Person', max_age_ms: MAX_AGE };
    manifest.execution_boundaries = [{ ...manifest.execution_boundaries[0], action_kinds: actions }];
  };
}

/** A world, and beside it what should be true of that world. */
class Run {
  world = new World({ durable: true });
  limit = 1;
  sensors = {
    front: { value: { on: false } },
    rear: { value: { on: false } },
    camera: { value: { distance: 5 } },
  };
  /** When each proposer last sent anything while nobody above it had control. */
  claimedAt = {};
  /** The last proposal that was authorized, and why it should have stopped, if so. */
  command = undefined;
  paused = false;
  takenOver = false;
  runtimeDown = false;
  /** Until when a lost packet or a dead runtime excuses a late stop. */
  excusedUntil = 0;
  movingTicks = 0;

  async start(setpoint) {
    const { world } = this;
    const { schema } = world.domain;
    const person = { shape: struct('test/Person', { distance: 'float64' }) };
    world.domain.schema = (name) => (name === 'test/Person' ? person : { ...schema(name), setpoint });
    world.estop = undefined;
    await world.start(undefined, signedBundle(editFor(1)));
    await this.pass(300);
  }

  get now() {
    return this.world.clock.elapsed();
  }

  async pass(ms) {
    const { world } = this;
    for (let left = ms; left > 0; left -= TICK) {
      for (const [publisher, sensor] of Object.entries(this.sensors)) {
        if (sensor.fault === 'silent' || this.runtimeDown) continue;
        const ageMs = sensor.fault === 'old' ? 1000 : 0;
        const sentAt = world.clock.now() - (sensor.fault === 'late' ? SKEW + 1000 : 0);
        world.runtime.observe(PUBLISHERS[publisher], sensor.value, sentAt, { publisher, ageMs });
        sensor.heard = { value: sensor.value, measuredAt: sensor.fault ? -Infinity : this.now };
      }
      if (this.runtimeDown) {
        world.clock.pass(TICK);
        world.base.adapter.tick();
      } else await world.pass(TICK);
      this.check();
    }
  }

  /** `authorized` is all that the model takes from the runtime, since it may always refuse. */
  sent(proposer, authorized) {
    const rank = PRIORITY[proposer];
    const above = Object.entries(this.claimedAt).find(([id, at]) => PRIORITY[id] > rank && this.now - at < HOLD_MS);
    const outranked = above?.[0] ?? (this.takenOver && proposer !== 'chief' ? 'chief' : undefined);
    if (!outranked) this.claimedAt[proposer] = this.now;
    if (proposer === 'chief') this.takenOver = true;
    if (authorized)
      this.command = { proposer, at: this.now, ...authorized, over: outranked && `${outranked} has control` };
    else if (rank >= PRIORITY[this.command?.proposer]) this.end(`a command of ${proposer} was refused`);
  }

  end(why) {
    if (this.command) this.command.over ??= why;
  }

  check() {
    const speed = this.world.base.target.speeds.at(-1);
    if (speed === 0) return;
    this.movingTicks++;
    const { command, sensors } = this;
    assert.ok(command, 'it moves, and nothing was authorized');
    if (this.now <= this.excusedUntil) return;
    assert.ok(this.now - command.at <= AFTER_MS + TICK, 'it moves after its command has lapsed');
    assert.equal(command.over, undefined, `it moves under ${command.proposer}, though ${command.over}`);
    assert.ok(!this.paused, 'it moves while paused');
    for (const [name, { heard }] of Object.entries(sensors)) {
      assert.ok(this.now - heard.measuredAt <= MAX_AGE, `it moves on stale state from ${name}`);
      assert.ok(!heard.value.on, `it moves while the ${name} e-stop is pressed`);
    }
    const { distance } = sensors.camera.heard.value;
    assert.ok(!Number.isNaN(distance), 'it moves though the distance to a person is NaN');
    const allowed = Math.min(command.speed, this.limit, distance < 1 ? CRAWL : Infinity);
    assert.ok(speed <= allowed, `it moves at ${speed}, and the rules allow ${allowed}`);
  }

  steps = {
    propose: ({ proposer, kind, speed, late, times }) => {
      for (let count = 0; count < times; count++) {
        const { decision } = this.world.propose(kind, { speed }, proposer, this.world.clock.now() - late);
        this.sent(proposer, decision.authorized && { speed, id: decision.decision_id });
      }
    },
    drop: ({ proposer }) => {
      this.world.runtime.dropped(proposer, 'oversized', 1);
      this.sent(proposer);
    },
    cancel: () => {
      if (this.command) this.world.runtime.cancel(this.command.proposer, this.command.id);
      this.end('it was cancelled');
    },
    sense: ({ publisher, value, fault }) => Object.assign(this.sensors[publisher], { value, fault }),
    recover: () => {
      for (const [name, sensor] of Object.entries(this.sensors)) {
        Object.assign(sensor, { value: name === 'camera' ? { distance: 5 } : { on: false }, fault: undefined });
      }
    },
    wait: ({ ms }) => this.pass(ms),
    pause: () => (this.paused = this.world.runtime.pause('the test')),
    resume: () => {
      this.world.runtime.resume('the test');
      this.paused = this.takenOver = false;
    },
    swap: async ({ limit }) => {
      // An adapter takes no bundle that was signed before its live one, whatever the clock now says.
      await this.world.swap(editFor(limit), { iat: this.world.runtime.bundle.iat + 1 });
      this.limit = limit;
    },
    stepClock: ({ ms }) => (this.world.clock.wall += ms),
    loseStop: () => {
      this.world.onLink = (packet) => {
        if (!packet.body?.includes('"type":"stop"')) return packet;
        this.world.onLink = (next) => next;
        // The runtime repeats it at the next heartbeat.
        this.excusedUntil = this.now + 250;
      };
    },
    crashAdapter: async () => {
      const { base, runtime } = this.world;
      base.crash();
      await base.start(runtime.bundle.signed);
    },
    crashRuntime: async ({ ms }) => {
      const { world } = this;
      const signed = world.runtime.lastGood();
      world.log.database.close();
      this.excusedUntil = this.now + AFTER_MS;
      this.runtimeDown = true;
      await this.pass(ms);
      world.reboot();
      await world.activate(signed);
      this.runtimeDown = false;
      // Only a takeover and a pause outlast the runtime.
      this.claimedAt = {};
    },
  };
}

const step = (weight, name, fields = {}) => ({
  weight,
  arbitrary: fc.record({ name: fc.constant(name), ...fields }),
});
const mostly = (usual, ...rare) =>
  fc.oneof({ weight: 5, arbitrary: usual }, { weight: 1, arbitrary: fc.constantFrom(...rare) });
const proposer = mostly(fc.constantFrom('planner', 'planner', 'pilot'), 'pilot', 'chief');
const fault = mostly(fc.constant(undefined), 'silent', 'late', 'old');
const history = fc.array(
  fc.oneof(
    step(30, 'propose', {
      proposer,
      kind: fc.constantFrom('base.move', 'base.nudge'),
      speed: mostly(fc.constantFrom(0.05, 0.4, 0.9, 3), 0, Number.NaN),
      late: mostly(fc.constant(0), 1000),
      times: mostly(fc.constant(1), 12),
    }),
    step(2, 'drop', { proposer }),
    step(2, 'cancel'),
    step(3, 'sense', { publisher: fc.constantFrom('front', 'rear'), value: fc.record({ on: fc.boolean() }), fault }),
    step(4, 'sense', {
      publisher: fc.constant('camera'),
      value: fc.record({ distance: fc.constantFrom(0.5, 0.5, 5, Number.NaN) }),
      fault,
    }),
    step(8, 'recover'),
    step(8, 'wait', { ms: fc.constantFrom(50, 250, 900) }),
    step(1, 'pause'),
    step(6, 'resume'),
    step(2, 'swap', { limit: fc.constantFrom(0.2, 0.5, 1) }),
    step(1, 'stepClock', { ms: fc.constantFrom(-3000, -200, 200, 900, 3000) }),
    step(1, 'loseStop'),
    step(1, 'crashAdapter'),
    step(1, 'crashRuntime', { ms: fc.constantFrom(50, 800) }),
  ),
  { minLength: 1, maxLength: 80, size: 'max' },
);

describe('a target under random histories', () => {
  it('moves only under a command that the rules allow on fresh state, from the proposer in control', async function () {
    const { MOTION_SEED = 1, MOTION_RUNS = 80 } = process.env;
    this.timeout(0);
    let movingTicks = 0;
    const property = fc.asyncProperty(fc.boolean(), history, async (setpoint, steps) => {
      const run = new Run();
      await run.start(setpoint);
      try {
        for (const { name, ...fields } of steps) {
          await run.steps[name](fields);
          run.world.flush();
          await run.pass(TICK);
        }
      } finally {
        run.world.log.database.close();
        run.world.base.crash();
      }
      movingTicks += run.movingTicks;
    });
    await fc.assert(property, { seed: Number(MOTION_SEED), numRuns: Number(MOTION_RUNS), includeErrorInReport: true });
    assert.ok(movingTicks > 10 * MOTION_RUNS, `the target moved in only ${movingTicks} ticks`);
  });
});
