// DIFFERENTIAL=COUNT[:FIRST_SEED] sets the trials of each pair; see docs/differential.md.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { governanceXml } from '../../dist/sros2/keystore/documents.js';
import { scratch } from '../support/process.js';
import { compare, figures } from './compare.js';
import { everything } from './deliver.js';
import { generate, TOPICS } from './generate.js';

const [, count, first = 0] = /^(\d+)(?::(\d+))?$/.exec(process.env.DIFFERENTIAL) ?? [];
assert.ok(count || !process.env.DIFFERENTIAL, 'DIFFERENTIAL must be COUNT or COUNT:FIRST_SEED, such as 2000:0');

/** Writer, reader, and the trials of a quick run. */
const PAIRS = [
  ['cyclonedds', 'cyclonedds', 100],
  ['cyclonedds', 'fastdds', 40],
  ['fastdds', 'fastdds', 20],
  ['fastdds', 'cyclonedds', 10],
];

for (const [writer, reader, quick] of PAIRS) {
  describe(`from ${writer} to ${reader}`, () => {
    const folder = join(scratch(), 'keystore');
    const run = (trial) => compare(folder, trial, [writer, reader]);

    it('delivers just what a plain grant allows', async () => {
      const trial = generate(0, Date.now());
      const { ending, topics, log } = await run({
        ...trial,
        writer: 'enclave',
        // With origin authentication, Fast DDS 2.9 loses a reader's second writer, and so the second sentinel.
        governance: governanceXml(trial.domain).replace('_WITH_ORIGIN_AUTHENTICATION', ''),
        permissions: everything(trial.subject).replace('<topic>*', '<topic>rt/cmd_*</topic><topic>sentinel'),
      });
      assert.equal(ending, 'connected', log);
      const delivered = topics.filter(({ delivered }) => delivered).map(({ topic }) => topic);
      assert.deepEqual(delivered, TOPICS.slice(0, 2));
    });

    it('delivers nothing that the auditor calls impossible', async function () {
      this.timeout(0);
      const results = [];
      for (let seed = Number(first); results.length < Number(count ?? quick); seed++) {
        const trial = generate(seed, Date.now());
        // With Fast DDS at either end, a participant without security gets no answer at all, which shows nothing.
        if (trial.writer === 'unauthenticated' && [writer, reader].includes('fastdds')) continue;
        const result = await run(trial);
        if (result.unsound.length > 0) console.log(trial, result.log);
        results.push(result);
      }
      const found = figures(results);
      console.log(`      ${JSON.stringify(found)}`);
      const unsound = results.flatMap(({ unsound }) => unsound);
      assert.deepEqual(unsound, []);
      if (results.length < 40) return;
      assert.ok(found.silent <= found.documents / 5, 'too many trials ended without an answer');
      assert.ok(Math.min(found.delivered, found.impossible) >= found.topics / 10, 'the trials are one-sided');
    });
  });
}
