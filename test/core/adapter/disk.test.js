import assert from 'node:assert/strict';
import { setImmediate as turn } from 'node:timers/promises';
import { Station } from '../../support/core.js';

const stopOf = (station, sequence) =>
  station.directive({ type: 'stop', sequence, action: 'base.move', decision_id: null, cause: 'DENIED' });

describe('an adapter and its disk', () => {
  it('stops the target before it writes anything', async () => {
    const station = await new Station('base_adapter').start();
    station.give(station.authorization({ speed: 1 }));
    const speedsAtWrites = [];
    for (const method of ['begin', 'complete', 'prune']) {
      const write = station.ledger[method].bind(station.ledger);
      station.ledger[method] = (...given) => speedsAtWrites.push(station.target.speeds.at(-1)) && write(...given);
    }
    assert.deepEqual(station.give(stopOf(station, 2)), ['STOP_DENIED']);
    assert.deepEqual(new Set(speedsAtWrites), new Set([0]));
  });

  it('stops while a command waits for a slow disk, and then drops that command', async () => {
    const station = await new Station('base_adapter', { syncInBackground: true }).start();
    const syncs = [];
    station.ledger.database.syncInBackground = () => new Promise((resolve) => syncs.push(resolve));
    const finishSync = () => turn(syncs.shift()());
    station.give(station.authorization({ speed: 1 }));
    assert.deepEqual(station.target.speeds, []);
    await finishSync();
    station.give(station.authorization({ speed: 0.9 }));
    station.give(stopOf(station, 3));
    assert.deepEqual(station.target.speeds, [1, 0]);
    station.give(station.authorization({ speed: 0.5 }, { sequence: 4 }));
    await finishSync();
    await finishSync();
    assert.deepEqual(station.target.speeds, [1, 0, 0.5]);
    assert.deepEqual(
      station.receipts.map(({ reason }) => reason),
      ['AUTHORIZED', 'STOP_DENIED', 'SUPERSEDED', 'AUTHORIZED'],
    );
  });

  it('enacts nothing, and fails, when the sync fails', async () => {
    const station = await new Station('base_adapter', { syncInBackground: true }).start();
    station.ledger.database.syncInBackground = () => Promise.reject(new Error('the disk is gone'));
    station.give(station.authorization({ speed: 1 }));
    await turn();
    assert.deepEqual([station.target.speeds, station.failures.length], [[], 1]);
  });
});
