import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import fc from 'fast-check';
import { digest } from '../../../dist/core/protocol/canonical.js';
import { Keyring } from '../../../dist/core/protocol/keyring.js';
import { ChainVerifier, checkpointLine } from '../../../dist/core/store/chain.js';
import { Log } from '../../../dist/core/store/log.js';
import { EPOCH, KEYS, key, trusted } from '../../support/core.js';
import { scratch } from '../../support/process.js';

function filled(spans, each, maxBytes = Infinity, log = new Log(':memory:')) {
  for (let span = 0; span < spans; span++) {
    for (let index = 0; index < each; index++)
      log.append({ type: 'event', at: EPOCH, detail: `größe ${span} ${'x'.repeat(index)}` });
    log.checkpoint(key('runtime'), EPOCH, maxBytes, () => {});
  }
  return log;
}

function sealed(lines, signer = 'runtime') {
  const [{ seq, prev }, last] = [JSON.parse(lines[0]), lines.at(-1)];
  const head = { seq: JSON.parse(last).seq + 1, prev: digest(last) };
  return [...lines, checkpointLine({ type: 'seal', first: { seq, prev }, head, iat: EPOCH }, key(signer))];
}
const linesOf = (log) => [...log.lines(log.range().first, log.range().last)];

function problemIn(lines, revoked) {
  const verifier = new ChainVerifier(new Keyring(KEYS));
  return lines.map((line) => verifier.add(line)).find(Boolean) ?? verifier.end(revoked);
}

describe('the log', () => {
  const whole = sealed(linesOf(filled(4, 5)));
  const index = fc.nat(whole.length - 1);
  const refuses = (arbitrary, tamper) =>
    fc.assert(
      fc.property(arbitrary, (choice) => assert.ok(problemIn(tamper(choice)))),
      { seed: 4, numRuns: 2000 },
    );

  it('verifies as it was exported', () => assert.equal(problemIn(whole), undefined));

  it('refuses any edited character', () =>
    refuses(fc.tuple(index, fc.nat(), fc.constantFrom(...'0a"Z ')), ([line, place, character]) => {
      const at = place % whole[line].length;
      fc.pre(whole[line][at] !== character);
      return whole.with(line, whole[line].slice(0, at) + character + whole[line].slice(at + 1));
    }));

  it('refuses any removal, at either end too', () =>
    refuses(fc.tuple(index, index), ([from, count]) => whole.toSpliced(from, count + 1)));

  it('refuses any reordering or repetition', () =>
    refuses(fc.tuple(index, index, fc.boolean()), ([a, b, swap]) => {
      fc.pre(a !== b);
      return swap ? whole.with(a, whole[b]).with(b, whole[a]) : whole.toSpliced(a, 0, whole[b]);
    }));

  it('refuses a seal by another role or by a revoked key, and one over a log that lost its start', () => {
    assert.match(problemIn(sealed(whole.slice(0, -1), 'base_adapter')), /UNKNOWN_KEY/);
    assert.match(problemIn(whole, new Set([key('runtime').kid])), /revoked/);
    assert.match(problemIn(sealed(whole.slice(6, -1))), /cut at the start/);
  });

  it("lets the seal vouch for checkpoints outside their key's window, but is never sealed outside it", () => {
    const keyring = new Keyring([{ ...KEYS[0], not_after: EPOCH - 1 }, trusted('runtime', 'runtime', 'runtime2')]);
    const verifier = new ChainVerifier(keyring);
    for (const line of sealed(whole.slice(0, -1), 'runtime2')) assert.equal(verifier.add(line), undefined);
    assert.deepEqual([verifier.end(), verifier.checkpoints, verifier.outsideWindow], [undefined, 0, 4]);
    const strict = new ChainVerifier(keyring);
    assert.match(whole.map((line) => strict.add(line)).at(-1), /seal is dated outside its key's window/);
  });

  it('keeps within its size, and what it keeps verifies', () => {
    const log = filled(60, 100, 200_000);
    assert.ok(log.range().first > 1 && log.database.bytes() < 250_000);
    assert.equal(problemIn(sealed(linesOf(log))), undefined);
  });

  it('goes on with the same chain after a restart', () => {
    const path = join(scratch(), 'log.db');
    filled(1, 3, Infinity, new Log(path)).database.close();
    const lines = linesOf(filled(1, 3, Infinity, new Log(path)));
    assert.deepEqual([lines.length, problemIn(sealed(lines))], [8, undefined]);
  });

  it('refuses a second writer, and a newer format', () => {
    const path = join(scratch(), 'log.db');
    const log = new Log(path);
    assert.throws(() => new Log(path), /already running/);
    log.database.close();
    new Sqlite(path).exec('PRAGMA user_version = 2').close();
    assert.throws(() => new Log(path), /use a newer Interlock/);
  });

  it('folds its WAL into the main file while commits go on', async () => {
    const path = join(scratch(), 'log.db');
    const log = new Log(path);
    while (statSync(path).size < 50_000) {
      log.append({ type: 'event', at: EPOCH, detail: 'x'.repeat(500) });
      log.commit();
      await sleep(5);
    }
    // Far below the size at which SQLite would have done it by itself.
    assert.ok(statSync(`${path}-wal`).size < 1 << 25);
    assert.equal(problemIn(sealed(linesOf(log))), undefined);
    log.database.close();
  });
});
