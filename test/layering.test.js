import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { copyFileSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { CLI, ROOT, scratch } from './support/process.js';

const LAYERS = [
  ['cli'],
  ['nodes'],
  ['http'],
  ['deployment'],
  ['ros2'],
  ['robot'],
  ['sros2'],
  ['kubernetes', 'unix'],
  ['os'],
  ['core'],
];

describe('layering', () => {
  /** Lints these files under the project's configuration. Each is given as what it imports. */
  function lint(files) {
    const folder = scratch();
    copyFileSync(join(ROOT, 'biome.json'), join(folder, 'biome.json'));
    for (const [file, specifiers] of Object.entries(files)) {
      const imports = specifiers.map((specifier, index) => `import type { X as X${index} } from '${specifier}';\n`);
      mkdirSync(dirname(join(folder, file)), { recursive: true });
      writeFileSync(
        join(folder, file),
        `${imports.join('')}\nexport type X = [${specifiers.map((_, i) => `X${i}`)}];\n`,
      );
    }
    const args = ['lint', '--vcs-enabled=false', '--max-diagnostics=none', '--reporter=github', 'src'];
    return spawnSync(join(ROOT, 'node_modules/.bin/biome'), args, { cwd: folder, encoding: 'utf8' });
  }

  it('refuses a domain import in src/core', () => {
    for (const specifier of [
      '../../ros2/names.js',
      '../../unix/index.js',
      '../../kubernetes/api.js',
      'rclnodejs',
      'koffi',
    ]) {
      const { stdout } = lint({ 'src/core/policy/x.ts': [specifier] });
      assert.match(stdout, /src\/core knows no ROS, Kubernetes or Unix/, specifier);
    }
    assert.equal(lint({ 'src/core/policy/x.ts': ['../protocol/canonical.js'] }).status, 0);
  });

  it('lets each folder import only those below it', () => {
    const folders = LAYERS.flat();
    const inSource = readdirSync(join(ROOT, 'src')).filter((name) => name !== 'index.ts');
    assert.deepEqual(inSource.sort(), folders.toSorted());
    const depth = (folder) => LAYERS.findIndex((layer) => layer.includes(folder));
    const pairs = folders.flatMap((from) => folders.filter((to) => to !== from).map((to) => ({ from, to })));
    const fileOf = ({ from, to }) => `src/${from}/to-${to}.ts`;
    const { stdout } = lint(Object.fromEntries(pairs.map((pair) => [fileOf(pair), [`../${pair.to}/x.js`]])));
    const refused = pairs.filter((pair) => stdout.includes(fileOf(pair)));
    assert.deepEqual(
      refused,
      pairs.filter(({ from, to }) => depth(to) <= depth(from)),
    );
  });

  it('refuses a cycle between files, even of types', () => {
    assert.match(lint({ 'src/os/a.ts': ['./b.js'], 'src/os/b.ts': ['./a.js'] }).stdout, /noImportCycles/);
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
