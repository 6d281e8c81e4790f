import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { pathsOf } from '../../dist/deployment/files.js';
import { unixDomain } from '../../dist/unix/index.js';
import { start } from '../support/process.js';
import { accounts, needsRoot, openScratch, subjectFor } from './support.js';

describe('builtin.unix_permissions', () => {
  const made = accounts();
  let adapter, proposer, third, motors, dir, base, target, provider;
  const ask = (more) => subjectFor({ resource: target, adapter: adapter.name, proposer: proposer.name, ...more });
  const codes = async (subject = ask()) => (await provider.attest(subject)).findings.map(({ code }) => code);
  function put(path, { uid, gid }, mode, make = (file) => fs.writeFileSync(file, '')) {
    make(path);
    fs.chownSync(path, uid, gid);
    fs.chmodSync(path, mode);
    return path;
  }
  async function whileRunning(options, check) {
    const ids = ['--reuid', `${proposer.uid}`, '--regid', `${proposer.gid}`];
    const child = start('setpriv', [...ids, ...options, 'sh', '-c', 'echo up; exec cat']);
    await once(child.stdout, 'data');
    await check().finally(() => child.stop());
    assert.deepEqual(await codes(), []);
  }

  before(function () {
    needsRoot.call(this);
    motors = made.group('motors');
    [adapter, proposer, third] = [made.user('adapter', [motors]), made.user('proposer'), made.user('third')];
  });
  after(() => made.remove());
  beforeEach(() => {
    [dir, base] = [openScratch(), openScratch()];
    target = put(join(base, 'motor'), { uid: 0, gid: motors.gid }, 0o660);
    [provider] = unixDomain(pathsOf(dir)).providers;
  });
  afterEach(() => provider.close());

  it("proves a target that only the adapter's group can write", async () => {
    const { assumptions, ...answer } = await provider.preflight(ask());
    const flags = { valid: true, exclusive: true, proposerBlocked: true, adapterAuthorized: true };
    assert.deepEqual(answer, { ...flags, writers: [adapter.name, 'root'], findings: [] });
    assert.match(assumptions[0], /Root/);
  });

  it('names the file, the user and the cause', async () => {
    execFileSync('setfacl', ['-m', `u:${proposer.name}:w`, target]);
    const [finding] = (await provider.attest(ask())).findings;
    assert.deepEqual([finding.code, finding.file, finding.subject], ['proposer-can-write', target, proposer.name]);
    assert.equal(
      finding.message,
      `${proposer.name} can write ${target} (owner root, group ${motors.name}, mode 0660, with an ACL).`,
    );
  });

  it("accepts a socket's server only when it is declared, and a proposer not even then", async () => {
    const server = createServer().listen(join(base, 'sock')).unref();
    await once(server, 'listening');
    const resource = put(join(base, 'sock'), { uid: third.uid, gid: motors.gid }, 0o660, () => {});
    const configuration = { trusted: [third.name] };
    assert.deepEqual(await codes(ask({ resource })), ['other-writer']);
    assert.deepEqual(await codes(ask({ resource, configuration })), []);
    assert.deepEqual(await codes(ask({ resource, configuration, proposer: third.name })), ['proposer-can-write']);
    server.close();
  });

  it('never calls root, or a user shared with the adapter or the runtime, blocked', async () => {
    const shared = ask();
    shared.manifest.runtime.isolation = 'agent';
    for (const subject of [
      ask({ proposer: 'root' }),
      ask({ proposer: '0' }),
      ask({ proposer: adapter.name }),
      shared,
    ]) {
      const { proposerBlocked, findings } = await provider.attest(subject);
      assert.deepEqual([proposerBlocked, findings.at(-1).code], [false, 'proposer-privileged']);
    }
  });

  it('sees a group that only a running process holds', () =>
    whileRunning(['--groups', `${motors.gid}`], async () => assert.deepEqual(await codes(), ['proposer-can-write'])));

  it('sees a capability that a running process holds', () =>
    whileRunning(['--clear-groups', '--inh-caps', '+dac_override', '--ambient-caps', '+dac_override'], async () =>
      assert.deepEqual(await codes(), ['proposer-privileged']),
    ));

  it('proves nothing about a missing target, a symlink loop, the wrong kind or an unknown user', async () => {
    fs.symlinkSync('loop', join(base, 'loop'));
    for (const [more, code] of [
      [{ resource: join(base, 'absent') }, 'unreadable'],
      [{ resource: join(base, 'loop') }, 'unreadable'],
      [{ resource: base }, 'wrong-kind'],
      [{ proposer: 'no_such_user' }, 'unknown-user'],
      [{ proposer: undefined }, 'unknown-user'],
      [{ adapter: 'no_such_user' }, 'unknown-user'],
    ]) {
      const { valid, exclusive, proposerBlocked, adapterAuthorized, findings } = await provider.attest(ask(more));
      assert.deepEqual([valid || exclusive || proposerBlocked || adapterAuthorized, findings[0].code], [false, code]);
    }
  });

  it('states it as an assumption when a proposer runs on another machine', async () => {
    const subject = ask();
    subject.manifest.isolation.agent = { compute: 'cloud' };
    const { proposerBlocked, assumptions } = await provider.attest(subject);
    assert.deepEqual([proposerBlocked, /agent runs on cloud/.test(assumptions.at(-1))], [true, true]);
  });

  it('finds a signing key that the proposer can read, and trust that it can change', async () => {
    fs.mkdirSync(join(dir, 'keys'));
    const key = put(join(dir, 'keys/runtime.1.key'), third, 0o600);
    const trust = put(join(base, 'trust.yaml'), third, 0o644);
    fs.symlinkSync(trust, join(dir, 'trust.yaml'));
    for (const [path, mode, code] of [
      [key, 0o644, 'key-exposed'],
      [trust, 0o666, 'deployment-exposed'],
      [join(dir, 'keys'), 0o777, 'deployment-exposed'],
      [dir, 0o1777, 'deployment-exposed'],
    ]) {
      assert.deepEqual(await codes(), []);
      const before = fs.statSync(path).mode;
      fs.chmodSync(path, mode);
      assert.deepEqual(await codes(), [code]);
      fs.chmodSync(path, before);
    }
  });

  describe('for a folder in which programs run', () => {
    let work, subject;
    beforeEach(() => {
      work = put(join(base, 'work'), adapter, 0o755, fs.mkdirSync);
      subject = ask({ kind: 'unix_process', resource: work });
    });

    it('looks at all that it holds', async () => {
      put(join(work, 'deep'), adapter, 0o755, fs.mkdirSync);
      put(join(work, 'deep/file'), adapter, 0o666);
      assert.deepEqual(await codes(subject), ['proposer-can-write', 'other-writer']);
      fs.chmodSync(join(work, 'deep'), 0o700);
      assert.deepEqual(await codes(subject), []);
    });

    it('does not pass over a name that is not UTF-8', async () => {
      const name = Buffer.concat([Buffer.from(`${work}/`), Buffer.of(0xff)]);
      put(name, adapter, 0o666);
      assert.deepEqual(await codes(subject), ['unreadable']);
      fs.unlinkSync(name);
    });

    it('refuses one that holds the deployment or another target', async () => {
      const other = { id: 'other', target: { kind: 'unix_path', resource: join(work, 'port') } };
      subject.manifest.execution_boundaries.push(other);
      assert.deepEqual(await codes(subject), ['target-overlap']);
      assert.deepEqual(await codes(ask({ kind: 'unix_process', resource: dir })), ['target-overlap']);
    });
  });

  it('says what is wrong with a configuration', () => {
    assert.deepEqual(provider.validateConfiguration(ask()), []);
    const subject = ask({ configuration: { trusted: 'me', owner: 1 } });
    subject.manifest.actions.a = { schema: 'unix/Write', limits: { time: 1 } };
    assert.deepEqual(provider.validateConfiguration(subject), [
      'configuration.owner is unknown; the keys here are trusted',
      'configuration.trusted must be a list of users',
      'actions.a.limits.time is unknown; the keys here are time_ms',
    ]);
  });
});
