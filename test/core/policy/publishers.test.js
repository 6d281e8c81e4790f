import assert from 'node:assert/strict';
import { Publishers } from '../../../dist/core/policy/publishers.js';

/** An e-stop's publishers, on a clock that `pass` moves. `says` gives all its values, or why it is not fresh. */
function estop(settings = {}) {
  const publishers = new Publishers({ max_age_ms: 500, ...settings });
  let now = 0;
  return {
    forget: () => publishers.forgetSilent(now),
    hear: (publisher, on, origin) => publishers.observe(on, ++now, { publisher, ...origin }),
    count: (alive) => publishers.count(alive, now),
    pass: (ms) => (now += ms),
    says() {
      const { observation, others = [], ageMs, problem } = publishers.read(now);
      const stale = ageMs > publishers.state.max_age_ms && 'old';
      return problem || stale || [observation, ...others].map(({ value }) => value).sort();
    },
  };
}

describe("a state's publishers", () => {
  it('are each fresh, or the state is not', () => {
    const { hear, pass, says } = estop();
    hear('a', true);
    hear('b', false);
    assert.deepEqual(says(), [false, true]);
    pass(600);
    hear('b', false);
    assert.equal(says(), 'old');
  });

  it('lose one that shuts down only if another says the same', () => {
    for (const [last, after] of [
      [false, [false]],
      [true, 'has lost a publisher'],
    ]) {
      const { hear, count, says, forget } = estop();
      hear('b', false);
      hear('a', last);
      count(1);
      hear('b', false);
      assert.deepEqual(says(), after);
      forget();
      assert.deepEqual(says(), [false]);
    }
  });

  it('wait for a successor to one that died', () => {
    const { hear, count, pass, says } = estop();
    hear('b', false);
    hear('a', false);
    pass(10_000);
    count(1);
    hear('b', false);
    assert.equal(says(), 'has lost a publisher');
    hear('c', false);
    assert.deepEqual(says(), [false]);
  });

  it('take a restarted sensor at once, but no newcomer in place of a silent one that disagrees', () => {
    const lidar = estop();
    lidar.hear('a', 1, { sensor: 'laser' });
    lidar.pass(600);
    lidar.hear('b', 2, { sensor: 'laser' });
    assert.deepEqual(lidar.says(), [2]);
    const { hear, count, pass, says } = estop();
    hear('a', true);
    pass(600);
    hear('b', false);
    count(2);
    assert.equal(says(), 'old');
  });

  it('let a restarted one stand in for itself, and not for another that was lost', () => {
    const { hear, count, says } = estop();
    hear('pressed', true);
    hear('released', false);
    count(0);
    hear('restarted', false);
    assert.equal(says(), 'has lost a publisher');
  });

  it('let no restart of another, and no passer-by, stand in for a pressed one that has gone', () => {
    const { hear, count, says } = estop();
    hear('base', false);
    hear('remote', true);
    count(1);
    hear('base', false);
    hear('new base', false);
    count(2);
    assert.equal(says(), 'has lost a publisher');
    count(1);
    hear('new base', false);
    assert.equal(says(), 'has lost a publisher');
    hear('new remote', true);
    assert.deepEqual(says(), [false, true]);
    hear('new remote', false);
    assert.deepEqual(says(), [false]);
  });

  it('take the next for the restart of one that was alone, whatever it says', () => {
    const { hear, count, says } = estop();
    hear('a', 24.1);
    count(0);
    hear('b', 23.9);
    assert.deepEqual(says(), [23.9]);
  });

  it('are told apart by value where their stamps name no frame', () => {
    const { hear, count, says } = estop();
    hear('a', 'released at 1', { sensor: '', content: false });
    hear('b', 'pressed at 2', { sensor: '', content: true });
    count(1);
    hear('a', 'released at 3', { sensor: '', content: false });
    assert.equal(says(), 'has lost a publisher');
  });

  it('are all given time to speak at a start', () => {
    const { hear, count, pass, says } = estop();
    count(2);
    hear('fast', false);
    assert.equal(says(), 'has been heard from 1 of its 2 publishers');
    pass(500);
    hear('fast', false);
    assert.deepEqual(says(), [false]);
  });

  it('can be forgotten as soon as they are silent, but not while they speak', () => {
    const { hear, pass, says, forget } = estop();
    hear('killed', false);
    hear('pressed', true);
    assert.equal(forget(), false);
    pass(600);
    hear('pressed', true);
    assert.equal(forget(), true);
    assert.deepEqual(says(), [true]);
  });

  it('are held to a stated number, and to a limit', () => {
    const { hear, says } = estop({ publishers: 2 });
    hear('a', false);
    assert.equal(says(), 'has been heard from 1 of its 2 publishers');
    for (let number = 0; number < 16; number++) hear(`${number}`, false);
    assert.equal(says(), 'has over 16 publishers');
  });

  it('do not let one that was there all along stand in for one that spoke before it, and died', () => {
    const { hear, count, pass, says } = estop({ on_change: true });
    hear('a', true);
    hear('b', false);
    pass(5000);
    count(2);
    count(1);
    hear('b', false);
    assert.equal(says(), 'has lost a publisher');
  });

  it('count while they live, if they publish only on a change', () => {
    const { hear, count, pass, says } = estop({ on_change: true });
    hear('a', false);
    pass(3_600_000);
    count(1);
    assert.deepEqual(says(), [false]);
    count(2);
    assert.equal(says(), 'has been heard from 1 of its 2 publishers');
    count(0);
    assert.equal(says(), 'has lost a publisher');
  });
});
