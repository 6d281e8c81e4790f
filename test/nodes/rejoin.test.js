import assert from 'node:assert/strict';
import { setImmediate as settle } from 'node:timers/promises';
import { withRejoins } from '../../dist/nodes/rejoin.js';

describe('joining DDS anew', () => {
  let sessions;
  let node;

  async function startSession(rejoin) {
    let close;
    const stopped = new Promise((resolve) => {
      close = async () => resolve();
    });
    sessions.push(rejoin);
    return { stopped, close };
  }

  async function pass(seconds) {
    for (let second = 0; second < seconds; second++) {
      sessions.at(-1).eachSecond();
      await settle();
    }
  }

  beforeEach(async () => {
    sessions = [];
    node = await withRejoins(() => {}, startSession);
  });
  afterEach(() => node.close());

  it('happens every 20 s while the runtime has never been heard', async () => {
    await pass(19);
    assert.equal(sessions.length, 1);
    await pass(21);
    assert.deepEqual(
      sessions.map(({ again }) => again),
      [false, true, true],
    );
  });

  it('happens once when a session asks for it', async () => {
    sessions[0].now('a target is missing');
    sessions[0].now('a target is missing');
    await settle();
    assert.equal(sessions.length, 2);
  });

  it('happens 12 s after the runtime was last heard', async () => {
    for (let round = 0; round < 3; round++) {
      sessions[0].heard();
      await pass(11);
    }
    assert.equal(sessions.length, 1);
    await pass(1);
    assert.equal(sessions.length, 2);
  });
});
