import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { checkSuccession } from '../../dist/core/manifest/bundle.js';
import { readBundle } from '../../dist/deployment/bundles/read.js';
import { readTrust } from '../../dist/deployment/keys/trust.js';
import { activateBundle, buildBundle, initDeployment, provision } from '../../dist/nodes/deployment.js';
import { shiftedClock, YEAR_MS } from '../support/clock-shift.js';
import { CLI, interlock, ROOT, scratch, start, until } from '../support/process.js';

describe("the operator's folder", () => {
  let original;
  let dir;
  before(async () => {
    original = scratch();
    await initDeployment(original, { singleUser: true });
  });
  beforeEach(() => {
    dir = scratch();
    cpSync(original, dir, { recursive: true, verbatimSymlinks: true });
  });

  const path = (name) => join(dir, name);
  const read = (name) => readFileSync(path(name), 'utf8');
  const edit = (name, from, to) => writeFileSync(path(name), read(name).replace(from, to));
  const cli = (line, env) => interlock([...line.split(' '), '--dir', dir, '--json'], { env });
  const succeeds = (line, env) => {
    const run = cli(line, env);
    assert.equal(run.status, 0, run.stderr);
    return run.json;
  };
  const signedFiles = () =>
    Object.fromEntries(readdirSync(path('bundles')).map((name) => [name, read(`bundles/${name}`)]));
  const setVersion = (version) => edit('manifest.yaml', /^version: \d+/m, `version: ${version}`);
  const build = async (version) => {
    setVersion(version);
    return (await buildBundle(dir)).file;
  };
  const release = async (version) => activateBundle(dir, await build(version));
  const rollBack = (version) => activateBundle(dir, path(`bundles/${version}.json`), { rollback: true });
  const newestKey = ({ keys }) => keys.findLast(({ role }) => role === 'runtime').public_key;

  describe('bundles', () => {
    it('changes nothing when nothing has changed', () => {
      const before = signedFiles();
      assert.equal(succeeds('bundle build').file, path('bundles/1.json'));
      assert.deepEqual(signedFiles(), before);
    });

    it('refuses another manifest under a signed version, and names the next free one', async () => {
      await build(2);
      const before = signedFiles();
      setVersion(1);
      edit('manifest.yaml', 'linear: 0.5', 'linear: 5.0');
      const { status, stderr } = cli('bundle build');
      assert.match(stderr, /version 1 is already signed.*Raise `version` to 3/);
      assert.deepEqual([status, signedFiles()], [1, before]);
      rmSync(path('bundles/1.json'));
      await assert.rejects(buildBundle(dir), /active\.json has another manifest/);
      writeFileSync(path('bundles/1.json'), 'half a file');
      await assert.rejects(buildBundle(dir), /1\.json cannot be read/);
    });

    it('takes a rotated key up without an edit, and keeps the first signature', () => {
      const first = read('bundles/1.json');
      for (const line of ['key rotate runtime', 'bundle build', 'bundle activate']) succeeds(line);
      assert.equal(newestKey(readBundle(dir)), newestKey({ keys: readTrust(dir) }));
      assert.equal(read('bundles/1.json'), first);
    });

    it('rolls back to an old manifest, but not to its retired keys', async () => {
      succeeds('key rotate runtime --overlap-minutes 0');
      await assert.rejects(activateBundle(dir, path('bundles/1.json')), /no key for runtime "runtime" that is valid/);
      const second = await release(2);
      const back = await rollBack(1);
      assert.deepEqual([back.manifest.version, back.keys], [1, second.keys]);
    });

    it('keeps a withdrawn bundle out after a rollback and further bundles', async () => {
      const withdrawn = await release(5);
      await rollBack(1);
      succeeds('key rotate runtime');
      for (const version of [1, 2, 4, 6]) {
        const live = await release(version);
        assert.throws(() => checkSuccession(live, withdrawn), /signed before|older than/, `version ${version}`);
      }
      assert.equal(readBundle(dir).rollback_from, null);
    });

    it('warns that a build brings a withdrawn version back', async () => {
      await release(2);
      await rollBack(1);
      const { warnings, file } = await buildBundle(dir);
      assert.match(warnings.at(-1), /a rollback withdrew version 2/);
      assert.equal((await activateBundle(dir, file)).manifest.version, 2);
    });

    it('goes on after a bundle from a clock that is a year ahead', async () => {
      setVersion(2);
      succeeds('bundle build', shiftedClock(YEAR_MS));
      const ahead = await activateBundle(dir, path('bundles/2.json'));
      assert.match(cli('doctor --wait 0').stdout, /dated-ahead.*active\.json is dated/s);
      succeeds('key rotate operator');
      await release(2);
      const back = await rollBack(1);
      assert.throws(() => checkSuccession(back, ahead), /signed before/);
      await release(3);
      assert.ok((await release(4)).iat <= Date.now());
    });

    it('never signs with a revoked operator key', async () => {
      const elsewhere = scratch();
      const { kid } = succeeds('key add operator deputy');
      const file = `keys/deputy.${kid}.key`;
      cpSync(path(file), join(elsewhere, 'key'));
      rmSync(path(file));
      succeeds(`revoke --key ${kid}`);
      cpSync(join(elsewhere, 'key'), path(file));
      assert.notEqual((await release(2)).kid, kid);
    });
  });

  it('has doctor name a key that is about to end, has ended or is revoked, and a floor dated ahead', () => {
    const doctor = () => cli('doctor --wait 0').stdout;
    const { kid } = succeeds('key list').find(({ role }) => role === 'runtime');
    succeeds('key rotate base_adapter');
    succeeds('revoke --all', shiftedClock(YEAR_MS));
    succeeds(`revoke --key ${kid}`);
    const found = doctor();
    for (const finding of [
      /key of base_adapter ends at/,
      /key of runtime is revoked/,
      /revocation\.\w+\.json is dated/,
    ])
      assert.match(found, finding);
    succeeds('key rotate base_adapter --overlap-minutes 0');
    assert.match(doctor(), /Nothing may move, because the key of adapter base_adapter is valid until/);
  });

  describe('commands at once', () => {
    it('takes every one of 16 rotations', async function () {
      this.timeout(180_000);
      const rotate = () => start(process.execPath, [CLI, 'key', 'rotate', 'runtime', '--dir', dir]);
      const runs = Array.from({ length: 16 }, rotate);
      assert.deepEqual(await Promise.all(runs.map(({ exited }) => exited)), new Array(16).fill(0));
      const keys = readTrust(dir).filter(({ role }) => role === 'runtime');
      assert.deepEqual([keys.length, keys.filter(({ not_after }) => !not_after).length], [17, 1]);
    });

    it('leaves the higher of two bundles active, however long the proof of the lower takes', async () => {
      const lower = await build(2);
      const higher = await build(3);
      const { sros2Provider } = await import('../../dist/sros2/provider.js');
      const provider = sros2Provider(dir);
      const preflight = async (subject) => {
        await new Promise((resolve) => setTimeout(resolve, 3000));
        return provider.preflight(subject);
      };
      const extensions = [{ providers: [{ ...provider, preflight }] }];
      await Promise.all([activateBundle(dir, lower, { extensions }), activateBundle(dir, higher)]);
      provider.close();
      assert.equal(readBundle(dir).manifest.version, 3);
    });

    it('waits for a command that is at work, and not for one that was killed', async () => {
      const hold = `const { changeFolder } = await import('${ROOT}/dist/deployment/folder-lock.js');
        await changeFolder('${dir}', () => new Promise(() => setInterval(console.log, 50, 'holding')));`;
      const holder = start(process.execPath, ['--input-type=module', '-e', hold]);
      await until(() => holder.output.includes('holding') || assert.equal(holder.exitCode, null, holder.output));
      let built = false;
      const building = build(2).then(() => (built = true));
      await until(() => holder.output.split('holding').length > 30);
      assert.equal(built, false);
      await holder.stop('SIGKILL');
      await building;
      assert.equal(statSync(path('.interlock.lock')).mode & 0o007, 0);
    });
  });

  describe('under git', () => {
    function committed() {
      const git = (...args) => execFileSync('git', args, { cwd: dir, encoding: 'utf8' });
      mkdirSync(path('state'), { recursive: true });
      for (const name of ['state/page.token', 'state/runtime.db', 'adapter.kubeconfig']) writeFileSync(path(name), '');
      git('init', '--quiet');
      git('add', '-A');
      const names = git('ls-files').trimEnd().split('\n');
      const secret = (name) => /^state|kubeconfig/.test(name) || read(name).includes('PRIVATE KEY');
      assert.deepEqual(names.filter(secret), []);
      return names;
    }

    for (const template of readdirSync(join(ROOT, 'templates'))) {
      it(`commits no secret of the ${template} template`, async () => {
        dir = scratch();
        await initDeployment(dir, { template });
        const names = committed();
        for (const name of ['manifest.yaml', 'trust.yaml', 'bundles/1.json']) assert.ok(names.includes(name), name);
      });
    }

    it('commits no secret of a provisioned folder, whatever its keystore is called', async () => {
      const manifest = read('manifest.yaml').replaceAll('keystore: keystore', 'keystore: security/store');
      dir = scratch();
      writeFileSync(path('manifest.yaml'), manifest);
      await provision(dir);
      assert.ok(committed().includes('security/store/public/identity_ca.cert.pem'));
    });

    for (const line of ['key rotate runtime', 'keystore create']) {
      it(`adds to an older folder's own .gitignore, once, at \`${line}\``, () => {
        writeFileSync(path('.gitignore'), '\uFEFF# mine\r\n*.bag');
        writeFileSync(path('run.bag'), '');
        succeeds(line);
        const once = read('.gitignore');
        succeeds(line);
        assert.equal(read('.gitignore'), once);
        assert.ok(!committed().includes('run.bag'));
      });
    }
  });
});
