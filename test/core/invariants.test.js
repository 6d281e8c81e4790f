import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ROOT } from '../support/process.js';

const BOUNDARY_INVARIANTS = [
  'One boundary',
  'Only the adapter',
  'No direct path',
  'Neutral core',
  'Proof, not silence',
  'Fresh attestation',
  'Matching receipt',
  'Right enforcer',
  'Full record',
  'Boundary first',
  'Same validators',
  'Unknown means no',
];

describe('docs/invariants.md', () => {
  const page = readFileSync(join(ROOT, 'docs/invariants.md'), 'utf8').replace(/ +/g, ' ');

  it('names only tests that exist, and one for each invariant of a boundary', () => {
    for (const name of BOUNDARY_INVARIANTS)
      assert.match(page, new RegExp(`^\\*\\*${name}\\.\\*\\* .*\\n\\n- .*test.js`, 'm'));
    const named = [...page.matchAll(/^- \[.*?\]\(\.\.\/(test\/[^)]+)\): (.+)$/gm)];
    assert.equal(named.length, page.match(/\(\.\.\/test\//g).length);
    const mocha = ['node_modules/mocha/bin/mocha.js', '--no-config', '--dry-run', '--reporter', 'json'];
    const files = new Set(named.map(([, file]) => file));
    const { tests } = JSON.parse(execFileSync(process.execPath, [...mocha, ...files], { cwd: ROOT }));
    const missing = named.filter(
      ([, file, title]) => !tests.some((one) => one.file.endsWith(file) && one.title === title),
    );
    assert.deepEqual(
      missing.map(([row]) => row),
      [],
    );
  });

  it('keeps src/core from importing anything outside itself', () => {
    const core = join(ROOT, 'src/core');
    for (const file of readdirSync(core, { recursive: true }).filter((name) => name.endsWith('.ts'))) {
      for (const [, path] of readFileSync(join(core, file), 'utf8').matchAll(/(?:from |import\()'(\.[^']+)'/g)) {
        assert.ok(join(core, dirname(file), path).startsWith(`${core}/`), `${file} imports ${path}`);
      }
    }
  });
});
