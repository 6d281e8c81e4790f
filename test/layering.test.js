import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CLI, ROOT, scratch } from './support/process.js';

describe('layering', () => {
  function lint(specifier) {
    const folder = scratch();
    mkdirSync(join(folder, 'src/core/policy'), { recursive: true });
    copyFileSync(join(ROOT, 'biome.json'), join(folder, 'biome.json'));
    writeFileSync(join(folder, 'src/core/policy/x.ts'), `import { x } from '${specifier}';\n\nexport const y = x;\n`);
    return spawnSync(join(ROOT, 'node_modules/.bin/biome'), ['lint', '--vcs-enabled=false', 'src'], {
      cwd: folder,
      encoding: 'utf8',
    });
  }

  it('refuses a domain import in src/core (INV-PEB-4)', () => {
    for (const specifier of [
      '../../ros2/names.js',
      '../../unix/index.js',
      '../../kubernetes/api.js',
      'rclnodejs',
      'koffi',
    ]) {
      assert.match(lint(specifier).stderr, /src\/core knows no ROS, Kubernetes or Unix/, specifier);
    }
    assert.equal(lint('../protocol/canonical.js').status, 0);
  });

  it('loads neither the Unix nor the Kubernetes boundary for a robot', () => {
    const folder = scratch();
    const [hooks, loaded] = [join(folder, 'hooks.mjs'), join(folder, 'loaded')];
    const note = `appendFileSync(${JSON.stringify(loaded)}, url + '\\n')`;
    writeFileSync(
      hooks,
      `import { appendFileSync } from 'node:fs'; export const load = (url, context, next) => (${note}, next(url));`,
    );
    const register = `data:text/javascript,import { register } from 'node:module'; register('file://${hooks}')`;
    assert.equal(spawnSync(process.execPath, ['--import', register, CLI, 'demo', '--json']).status, 0);
    const modules = readFileSync(loaded, 'utf8');
    assert.match(modules, /dist\/nodes\/runtime\.js/);
    // The SROS 2 proof shares the helpers that read users and file modes.
    assert.deepEqual(
      modules.match(/dist\/(kubernetes\/\w+|unix\/(index|provider|link)|os\/sandbox\/\w+|http\/proposals\/unix)\.js/g),
      null,
    );
  });
});
