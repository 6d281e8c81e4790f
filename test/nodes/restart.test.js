import assert from 'node:assert/strict';
import { setImmediate as settle } from 'node:timers/promises';
import { restartOnRequest } from '../../dist/nodes/adapter.js';
import { watchLink } from '../../dist/nodes/adapter-session.js';

describe('joining DDS anew, in a program that no supervisor can restart', () => {
  const real = { setInterval, clearInterval };
  const timers = new Set();
  let sessions;
  let closes;
  let node;

  async function startSession(restarted) {
    const session = { restarted, wantsRestart: false };
    const link = watchLink(() => session.askForRestart());
    session.stopped = new Promise((resolve, reject) => {
      session.fail = reject;
      session.close = async () => resolve();
    }).finally(link.close);
    session.heard = link.heard;
    session.askForRestart = () => {
      session.wantsRestart = true;
      session.close();
    };
    sessions.push(session);
    return session;
  }

  async function pass(seconds) {
    for (let step = 0; step < 4 * seconds; step++) {
      for (const { work, everyMs } of [...timers]) {
        assert.equal(everyMs, 250);
        work();
      }
      await settle();
    }
  }

  beforeEach(async () => {
    globalThis.setInterval = (work, everyMs) => {
      const timer = { work, everyMs, refresh() {} };
      timers.add(timer);
      return timer;
    };
    globalThis.clearInterval = (timer) => timers.delete(timer);
    sessions = [];
    closes = 0;
    node = await restartOnRequest({ close: () => closes++ }, startSession);
  });
  afterEach(async () => {
    await node.close().catch(() => {});
    Object.assign(globalThis, real);
  });

  it('happens every 20 s while the runtime has never been heard', async () => {
    await pass(19);
    assert.equal(sessions.length, 1);
    await pass(21);
    assert.deepEqual(
      sessions.map(({ restarted }) => restarted),
      [false, true, true],
    );
  });

  it('happens once when a session asks for it', async () => {
    sessions[0].askForRestart();
    sessions[0].askForRestart();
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

  it("calls the user's close once, after the last session", async () => {
    await pass(20);
    assert.equal(closes, 0);
    sessions[1].askForRestart();
    await node.close();
    await pass(40);
    assert.deepEqual([closes, timers.size], [1, 0]);
  });

  it('does not happen after a failure, which is passed on', async () => {
    sessions[0].fail(new Error('the disk is full'));
    await assert.rejects(node.stopped, /the disk is full/);
    assert.deepEqual([sessions.length, closes], [1, 1]);
  });
});
