import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { readBundle } from '../../../dist/deployment/bundles/read.js';
import { verifyExport } from '../../../dist/deployment/log-export.js';
import { approvalOf, contentOf, World } from '../../support/core.js';
import { scratch } from '../../support/process.js';

for (const name of readdirSync(import.meta.dirname).filter((name) => !name.endsWith('.js'))) {
  describe(`stored formats of release ${name}`, () => {
    const sample = join(import.meta.dirname, name);
    const read = (file) => readFileSync(join(sample, file), 'utf8');
    const lines = read('export.jsonl').trimEnd().split('\n').slice(0, -1);
    const bundle = () => readBundle(sample, join(sample, 'bundle.json'));

    function restored(more = '') {
      const dir = scratch();
      for (const store of ['runtime', 'crane_adapter'])
        new Sqlite(join(dir, `${store}.db`)).exec(read(`${store}.sql`) + more).close();
      return new World({ dir });
    }

    it('verifies the bundle and the export', () => {
      assert.deepEqual(Object.keys(bundle().manifest.actions), ['base.move', 'crane.lift']);
      const { verified, records, checkpoints } = verifyExport(join(sample, 'export.jsonl'), sample);
      assert.deepEqual([verified, records, checkpoints > 0], [true, lines.length, true]);
    });

    it('goes on from the log and the ledger, and forgets nothing in them', async () => {
      const world = restored();
      world.clock.wall += 5000;
      assert.deepEqual(world.runtime.lastGood(), bundle().signed);
      await world.start(undefined, bundle().signed);
      await world.pass(1000);
      assert.deepEqual([...world.log.lines(1, lines.length)], lines);

      const [, , , approved, pending, unanswered, unfinished] = world.records('decision');
      const statusOf = (decision) =>
        world.records('receipt').find((one) => one.decision_id === decision.decision_id).status;
      assert.deepEqual([unanswered, unfinished].map(statusOf), ['enacted', 'unknown']);
      world.runtime.approve(approvalOf(pending.approval_request));
      await world.pass(25);
      assert.deepEqual(world.crane.target.values, [{ load: 500, to: '/yard/a' }]);
      assert.deepEqual(world.records('deviation'), []);

      const offer = (fields) => world.crane.give(world.crane.authorization({}, fields));
      assert.deepEqual(offer({ decision_id: 'revoked-1' }), ['DECISION_REVOKED']);
      assert.deepEqual(offer({ nonce: contentOf(approved.envelope).nonce }), ['REPLAYED']);
    });

    it('refuses a database from a newer release', () => {
      assert.throws(() => restored('PRAGMA user_version = 1000'), /use a newer Interlock/);
    });
  });
}
