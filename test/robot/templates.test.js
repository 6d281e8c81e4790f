import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { interlock, ROOT, scratch } from '../support/process.js';

function succeeds(...args) {
  const run = interlock(args);
  assert.equal(run.status, 0, run.stdout + run.stderr);
}

function deployment(template, ...more) {
  const dir = join(scratch(), 'robot');
  succeeds('init', dir, '--template', template, '--single-user', ...more);
  return dir;
}

describe('templates', () => {
  for (const template of ['mobile-base', 'arm']) {
    it(`${template} passes its policy tests and is proven, under a namespace`, () => {
      const dir = deployment(template, '--namespace', '/robot1');
      succeeds('policy', 'test', '--dir', dir);
      succeeds('audit', '--dir', dir);
    });
  }

  it('mobile-base takes its commented geofence, and the rules that the manual shows', () => {
    const dir = deployment('mobile-base');
    const [manifestFile, testFile] = [join(dir, 'manifest.yaml'), join(dir, 'policy.test.yaml')];
    const manifest = parse(readFileSync(manifestFile, 'utf8').replace(/^( +)# (odom:|- id:| {2}\w+:)/gm, '$1$2'));
    const [, shown] = readFileSync(join(ROOT, 'docs/robot-policies.md'), 'utf8').match(/```yaml\n([^`]+)/);
    manifest.actions['base.velocity'].rules.push(...parse(shown));
    writeFileSync(manifestFile, stringify(manifest));

    const at = (x, y) => ({
      odom: { header: { frame_id: 'odom' }, pose: { pose: { position: { x, y }, orientation: { w: 1 } } } },
    });
    const forward = { linear: { x: 0.25 } };
    const cases = [
      { name: 'free', state: at(-1, 1), value: forward, expect: { verdict: 'allow' } },
      { name: 'fence', state: at(4.6, 1), value: forward, expect: { verdict: 'deny', reason: 'policy: at_fence' } },
      {
        name: 'kitchen',
        state: at(1, 1),
        value: forward,
        expect: { verdict: 'replace', value: { linear: { x: 0.2 } } },
      },
      {
        name: 'spin',
        state: { ...at(-1, 1), scan: { ranges: [5, 0.4, 5, 5] } },
        before: [{ value: { angular: { z: 0.5 } }, ago_ms: 100 }],
        value: { angular: { z: 1 } },
        expect: { verdict: 'deny', reason: 'policy: denied', rule: 'no-spinning-near-things' },
      },
    ];
    writeFileSync(testFile, stringify({ ...parse(readFileSync(testFile, 'utf8')), cases }));
    succeeds('policy', 'test', '--dir', dir);
  });
});
