import assert from 'node:assert/strict';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { parse, stringify } from 'yaml';
import { loadPolicy } from '../../dist/index.js';
import { rosDomain } from '../../dist/ros2/index.js';
import { AgeEstimator, stampOf } from '../../dist/ros2/stamps.js';
import { draftManifest, EPOCH, World } from '../support/core.js';
import { ROOT, scratch } from '../support/process.js';

const templateOf = (name) => join(ROOT, 'templates', name, 'manifest.yaml');
const forward = (x) => ({ linear: { x } });
const scanOf = (ahead, more = {}) => ({
  angle_max: 1.5 * Math.PI,
  angle_increment: Math.PI / 2,
  range_min: 0.1,
  range_max: 10,
  ranges: [ahead, Infinity, Infinity, Infinity],
  ...more,
});
const stamped = (at) => ({ header: { stamp: stampOf(at) } });

function written(manifest) {
  const file = join(scratch(), 'manifest.yaml');
  writeFileSync(file, stringify(manifest));
  return file;
}

function edited(edit, template = 'mobile-base') {
  const manifest = parse(readFileSync(templateOf(template), 'utf8'));
  edit(manifest);
  return written(manifest);
}

function assertMisuse(work, message) {
  assert.throws(work, { name: 'InterlockError', code: 'usage', message });
}

describe('loadPolicy', () => {
  let policy;
  let run;
  const see = (at, scan = scanOf(Infinity)) => {
    run.observe('estop', { data: false }, at);
    run.observe('scan', scan, at);
  };
  const drive = (x, at, proposer = 'planner') =>
    run.propose({ proposer, action: 'base.velocity', value: forward(x), at });

  before(async () => {
    policy = await loadPolicy(templateOf('mobile-base'));
  });
  beforeEach(() => {
    run = policy.start();
  });

  it('gives the verdict, the reason, the rule and the whole authorized value', () => {
    see(EPOCH, scanOf(1));
    assert.deepEqual(drive(2, EPOCH), {
      verdict: 'replace',
      reason: 'policy: replaced',
      rule: 'zones',
      detail: '',
      authorized: { linear: { x: 0.2, y: 0, z: 0 }, angular: { x: 0, y: 0, z: 0 } },
      pending: undefined,
    });
    run.observe('estop', { data: true }, EPOCH);
    const { verdict, rule, authorized } = drive(0.1, EPOCH);
    assert.deepEqual([verdict, rule, authorized], ['deny', 'estop', undefined]);
  });

  it('loads every template from a folder that holds nothing else, and writes nothing', async () => {
    for (const template of readdirSync(join(ROOT, 'templates'))) {
      const file = edited(() => {}, template);
      (await loadPolicy(file)).start();
      assert.deepEqual(readdirSync(dirname(file)), ['manifest.yaml']);
    }
  });

  it('starts each run with a fresh memory', () => {
    see(EPOCH);
    drive(0.1, EPOCH, 'teleop');
    run = policy.start();
    assert.equal(drive(0.1, EPOCH - 1000).reason, 'state: missing');
  });

  it('keeps a takeover until it is resumed', () => {
    drive(0, EPOCH, 'teleop');
    see(EPOCH + 60_000);
    assert.equal(drive(0.1, EPOCH + 60_000).reason, 'policy: outranked');
    run.resume();
    assert.equal(drive(0.1, EPOCH + 60_000).verdict, 'allow');
  });

  it('starts from rest after a stop that came and went between two proposals', () => {
    const speeds = [0, 100, 200].map((ms) => {
      if (ms === 200) run.observe('estop', { data: true }, EPOCH + 150);
      see(EPOCH + ms);
      return drive(0.5, EPOCH + ms).authorized.linear.x;
    });
    assert.deepEqual(speeds, [0.25, 0.5, 0.25]);
  });

  it('authorizes nothing that awaits approval', async () => {
    const ask = { id: 'ask', verdict: 'require_approval' };
    run = (await loadPolicy(edited(({ actions }) => actions['base.velocity'].rules.push(ask)))).start();
    see(EPOCH);
    const { verdict, authorized, pending } = drive(0.1, EPOCH);
    assert.deepEqual([verdict, authorized, pending.linear.x], ['require_approval', undefined, 0.1]);
  });

  it('takes extensions', async () => {
    const file = written(draftManifest());
    await assert.rejects(loadPolicy(file), { code: 'unreadable', message: /manifest\.yaml:\d+:\d+: .*unknown schema/ });
    run = (await loadPolicy(file, [new World().domain])).start();
    const { authorized } = run.propose({ proposer: 'planner', action: 'base.move', value: { speed: 3 }, at: EPOCH });
    assert.deepEqual(authorized, { speed: 1 });
  });

  describe('a message', () => {
    it('may hold any kind of list, with infinities and NaNs', () => {
      for (const List of [Array, Float32Array, Float64Array]) {
        run = policy.start();
        const reasons = [Infinity, -Infinity, Number.NaN, 0.5].map((ahead) => {
          see(EPOCH, scanOf(0, { ranges: List.of(ahead, Infinity, Infinity, Infinity) }));
          return drive(0.1, EPOCH).reason;
        });
        assert.deepEqual(reasons, [
          'policy: allowed',
          'policy: too_close',
          'policy: scan_unknown',
          'policy: too_close',
        ]);
      }
    });

    it('is rounded to its type, as on the wire', async () => {
      const rule = { id: 'exact', when: 'state.scan.ranges[0] == 0.7 && state.scan.range_min == 0.1', verdict: 'deny' };
      run = (await loadPolicy(edited(({ actions }) => actions['base.velocity'].rules.unshift(rule)))).start();
      see(EPOCH, scanOf(0.7 + 1e-12));
      assert.equal(drive(0.1, EPOCH).rule, 'exact');
    });

    it('is copied, so its object can be changed and sent again', () => {
      for (const ranges of [[5, 5, 5, 5], Float32Array.of(5, 5, 5, 5)]) {
        run = policy.start();
        const scan = scanOf(0, { ranges });
        see(EPOCH, scan);
        ranges[0] = 0.4;
        assert.equal(drive(0.1, EPOCH).verdict, 'allow');
        see(EPOCH, scan);
        assert.equal(drive(0.1, EPOCH).reason, 'policy: too_close');
      }
    });

    it('is copied if its bytes are a Buffer', async () => {
      const file = edited(({ state, actions }) => {
        state.cam = { topic: 'cam', schema: 'sensor_msgs/msg/Image', max_age_ms: 100 };
        actions['base.velocity'].rules = [{ id: 'lit', when: 'state.cam.data[0] == 7', verdict: 'allow' }];
      });
      run = (await loadPolicy(file)).start();
      const data = Buffer.of(7);
      run.observe('cam', { data }, EPOCH);
      data.fill(0);
      assert.equal(drive(0.1, EPOCH).verdict, 'allow');
    });

    it('is as old as its time or its stamp, whichever is earlier', () => {
      const reasonAfter = (ms, more, start = EPOCH) => {
        run = policy.start();
        run.observe('estop', {}, start);
        run.observe('scan', scanOf(5, more), start - ms);
        return drive(0.1, start).reason;
      };
      assert.equal(reasonAfter(250), 'policy: allowed');
      assert.equal(reasonAfter(251), 'state: stale');
      assert.equal(reasonAfter(0, { header: { frame_id: 'laser' } }), 'policy: allowed');
      assert.equal(reasonAfter(0, stamped(EPOCH - 250)), 'policy: allowed');
      assert.equal(reasonAfter(0, stamped(EPOCH - 251)), 'state: stale');
      assert.equal(reasonAfter(0, stamped(EPOCH + 5000)), 'state: stale');
      assert.equal(reasonAfter(0, stamped(4900), 5000), 'policy: allowed');
      assert.equal(reasonAfter(0, stamped(4000), 5000), 'state: stale');
    });

    it('is no new measurement if it repeats a stamp', () => {
      see(EPOCH, scanOf(5, stamped(7000)));
      see(EPOCH + 300, scanOf(5, stamped(7000)));
      assert.equal(drive(0.1, EPOCH + 300).reason, 'state: stale');
    });

    it('may name its publisher', async () => {
      run = (await loadPolicy(edited(({ state }) => (state.estop.publishers = 2)))).start();
      see(EPOCH);
      assert.match(drive(0.1, EPOCH).detail, /heard from 1 of its 2 publishers/);
      run.observe('estop', { data: true }, EPOCH, { publisher: 'remote' });
      see(EPOCH);
      assert.equal(drive(0.1, EPOCH).rule, 'estop');
    });
  });

  describe('a proposal', () => {
    it('is denied if it is malformed or not finite', () => {
      see(EPOCH);
      for (const value of [null, 'go', [], new Map(), { linear: { x: '1' } }, { lineal: {} }]) {
        const answer = run.propose({ proposer: 'planner', action: 'base.velocity', value, at: EPOCH });
        assert.equal(answer.reason, 'schema: malformed');
      }
      assert.equal(drive(Number.NaN, EPOCH).reason, 'schema: non_finite');
      assert.equal(drive(Infinity, EPOCH).reason, 'schema: non_finite');
    });

    it('is denied if it was stamped or sent too long ago', async () => {
      const file = edited(({ actions, execution_boundaries }) => {
        const schema = 'geometry_msgs/msg/PoseStamped';
        actions['base.velocity'] = { schema, ttl_ms: 200, rules: [{ id: 'all', verdict: 'allow' }] };
        execution_boundaries[0].target.schema = schema;
      });
      run = (await loadPolicy(file)).start();
      const reasonOf = (value, sentAt) =>
        run.propose({ proposer: 'planner', action: 'base.velocity', value, at: EPOCH, sentAt }).reason;
      assert.equal(reasonOf(stamped(EPOCH - 450)), 'policy: allowed');
      assert.equal(reasonOf(stamped(EPOCH - 451)), 'proposal: stale');
      assert.equal(reasonOf({ header: { stamp: { sec: EPOCH / 1000 } } }), 'policy: allowed');
      assert.equal(reasonOf({ header: { stamp: 'soon' } }), 'schema: malformed');
      assert.equal(reasonOf(null), 'schema: malformed');
      assert.equal(reasonOf({}, EPOCH - 451), 'proposal: stale');
    });

    it('shares no object with the run', () => {
      const value = Object.freeze({ linear: Object.freeze({ x: 0.5 }) });
      see(EPOCH);
      const { authorized } = run.propose(
        Object.freeze({ proposer: 'planner', action: 'base.velocity', value, at: EPOCH }),
      );
      authorized.linear.x = 0.5;
      assert.equal(drive(0.5, EPOCH + 20).authorized.linear.x, 0.3);
    });
  });

  describe('a mistake of the caller', () => {
    const propose = (fields) => () =>
      run.propose({ proposer: 'planner', action: 'base.velocity', value: {}, at: EPOCH, ...fields });

    it('is named if it is an unknown name', () => {
      assertMisuse(() => run.observe('/scan', {}, EPOCH), 'the manifest has no state "/scan"; it has scan, estop');
      assertMisuse(propose({ proposer: 'constructor' }), /no proposer "constructor"; it has planner, teleop/);
      assertMisuse(propose({ action: undefined }), /no action undefined; it has base\.velocity/);
    });

    it('is named if it is no time', () => {
      for (const at of [undefined, null, Number.NaN, Infinity, `${EPOCH}`, new Date(), BigInt(EPOCH), EPOCH * 1000]) {
        assertMisuse(() => run.observe('estop', {}, at), /^at must be a number of milliseconds since the epoch, not /);
        assertMisuse(propose({ at }), /^at must be a number of milliseconds/);
      }
      assertMisuse(propose({ sentAt: 'now' }), /^sentAt must be/);
    });

    it('is named if time goes back', () => {
      see(EPOCH);
      assertMisuse(propose({ at: EPOCH - 1 }), /^at is 1 ms before an earlier call/);
      assertMisuse(() => run.observe('estop', {}, EPOCH - 5), /^at is 5 ms before the last message of state\.estop/);
    });

    it('is named if it is of the wrong type, and releases no e-stop', async () => {
      see(EPOCH);
      run.observe('estop', { data: true }, EPOCH);
      const later = EPOCH + 100;
      assertMisuse(() => run.observe('estop', { data: 0 }, later), 'state.estop: data is not true or false');
      assertMisuse(() => run.observe('estop', { date: true }, later), /has no field "date"/);
      assertMisuse(() => run.observe('estop', undefined, later), /must be given a message/);
      for (const message of [null, false, [], Promise.resolve({})]) {
        assertMisuse(() => run.observe('estop', message, later), /is not an object/);
      }
      assertMisuse(() => run.observe('scan', { ranges: [1, null] }, later), /ranges\.1 is not a number/);
      assertMisuse(() => run.observe('estop', {}, later, 'remote'), /the source must be an object/);
      assertMisuse(() => run.propose(), /a proposal must be/);
      assertMisuse(propose({ value: undefined, at: later }), /must have a value/);
      assert.equal(drive(0.1, later).rule, 'estop');
      await assert.rejects(loadPolicy(), { code: 'usage' });
      await assert.rejects(loadPolicy(templateOf('arm'), { extensions: [] }), { code: 'usage' });
      await assert.rejects(loadPolicy(join(scratch(), 'none.yaml')), { code: 'unreadable', message: /no such file/ });
    });
  });

  it('lets nothing move on the last good message after a malformed one, or on a misspelt publisher', () => {
    see(EPOCH);
    assertMisuse(() => run.observe('estop', { data: true }, EPOCH, { name: 'remote' }), /only publisher and sentAt/);
    assert.equal(drive(0.1, EPOCH).verdict, 'allow');
    assertMisuse(() => run.observe('estop', { data: 1 }, EPOCH + 10), /state.estop/);
    assert.equal(drive(0.1, EPOCH + 10).reason, 'state: stale');
  });

  it('agrees with the runtime on any mix of messages, proposals, waits and resumes', async () => {
    const template = parse(readFileSync(templateOf('mobile-base'), 'utf8'));
    const edit = (manifest) => {
      manifest.state = template.state;
      manifest.actions['base.move'] = { ...template.actions['base.velocity'], hold_ms: 200 };
      manifest.isolation.warden = { ...manifest.isolation.pilot, credentials: '/warden' };
      manifest.proposers.warden = { isolation: 'warden', actions: ['base.move'], priority: 20 };
      manifest.proposers.warden.takeover = 'until_resumed';
    };
    const { schema, transforms } = rosDomain(scratch());
    const withRos = (domain) => ({ ...domain, schema: (name) => domain.schema(name) ?? schema(name), transforms });
    const loaded = await loadPolicy(written(withSros2(draftManifest(edit))), [withRos(new World().domain)]);

    const weighted = (...pairs) => fc.oneof(...pairs.map(([weight, arbitrary]) => ({ weight, arbitrary })));
    const mostly = (usual, ...rare) => weighted([3 * rare.length, usual], [rare.length, fc.constantFrom(...rare)]);
    const step = fc.record({
      waitMs: weighted([9, fc.integer({ min: 0, max: 80 })], [1, fc.integer({ min: 80, max: 400 })]),
      pressed: weighted([12, fc.constant(false)], [1, fc.constantFrom(true, undefined)]),
      ahead: mostly(fc.constantFrom(5, 1, Infinity), 0.5, Number.NaN, undefined, undefined),
      stampAgeMs: mostly(fc.integer({ min: 0, max: 100 }), undefined, 240, 400, -1000),
      proposer: weighted(
        [20, fc.constant('planner')],
        [10, fc.constant(undefined)],
        [1, fc.constantFrom('pilot', 'warden')],
      ),
      speed: weighted([12, fc.constantFrom(0.1, 0.5, 2)], [1, fc.constantFrom(-0.3, 0, Number.NaN, 'fast')]),
      sentAgoMs: weighted([20, fc.constant(0)], [1, fc.constantFrom(450, 451)]),
      resume: weighted([5, fc.constant(false)], [1, fc.constant(true)]),
    });

    const reasons = new Set();
    let revisions = 0;
    const property = fc.asyncProperty(fc.array(step, { minLength: 50, maxLength: 50 }), async (steps) => {
      const world = new World();
      world.domain = withRos(world.domain);
      world.estop = undefined;
      await world.start(edit);
      const { runtime, clock } = world;
      const { manifest } = runtime.bundle;
      const estimator = new AgeEstimator(manifest.state.scan, manifest.runtime.max_skew_ms, () => undefined);
      run = loaded.start();

      for (const { waitMs, pressed, ahead, stampAgeMs, proposer, speed, sentAgoMs, resume } of steps) {
        // A run judges what is in effect as soon as time moves on. The runtime waits for its next tick.
        if (waitMs > 0) runtime.tick();
        await world.pass(waitMs);
        const at = clock.now();
        if (pressed !== undefined) {
          runtime.observe('estop', { data: pressed }, at);
          run.observe('estop', { data: pressed }, at);
        }
        if (ahead !== undefined) {
          const scan = scanOf(ahead, stamped(stampAgeMs === undefined ? 0 : at - stampAgeMs));
          const decoded = asDecoded(scan);
          runtime.observe('scan', decoded, at, estimator.originOf(decoded, '', at, clock.elapsed()));
          run.observe('scan', scan, at);
        }
        if (resume) {
          runtime.resume('the test');
          run.resume();
        }
        if (proposer === undefined) continue;
        const value = forward(speed);
        const sentAt = at - sentAgoMs;
        const live = world.propose('base.move', value, proposer, sentAt).decision;
        const dry = run.propose({ proposer, action: 'base.move', value, at, sentAt });
        for (const key of ['verdict', 'reason', 'rule', 'authorized']) assert.deepEqual(dry[key], live[key]);
        reasons.add(live.reason);
      }
      revisions += world.records('decision').filter(({ revision }) => revision).length;
    });
    await fc.assert(property, { seed: 11, numRuns: 40 });

    assert.ok(revisions > 0);
    assert.deepEqual([...reasons].sort(), [
      'policy: allowed',
      'policy: denied',
      'policy: outranked',
      'policy: replaced',
      'policy: scan_unknown',
      'policy: too_close',
      'proposal: stale',
      'schema: malformed',
      'schema: non_finite',
      'state: missing',
      'state: stale',
    ]);
  });
});

/** A scan as a driver gives it. */
function asDecoded({ header, ranges, ...numbers }) {
  const floats = Object.entries({ angle_min: 0, ...numbers }).map(([name, value]) => [name, Math.fround(value)]);
  return { header: { ...header, frame_id: '' }, ...Object.fromEntries(floats), ranges: Float32Array.from(ranges) };
}

/** A manifest with ROS 2 state must say how its topics are protected. */
function withSros2(manifest) {
  const configuration = { keystore: 'keystore', domain: 0 };
  for (const boundary of manifest.execution_boundaries) {
    boundary.channel_protection = { provider: 'builtin.sros2', provider_version: 1, configuration };
  }
  return manifest;
}
