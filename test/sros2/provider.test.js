import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { ManifestSchema } from '../../dist/core/manifest/schema.js';
import { problemsIn } from '../../dist/core/validator.js';
import { shareWith } from '../../dist/os/acl.js';
import { isProven } from '../../dist/sros2/audit/findings.js';
import { hasChanged, takeSnapshot } from '../../dist/sros2/audit/snapshot.js';
import { requiredGrants, unite } from '../../dist/sros2/grants.js';
import { createAuthority, createCrl, issueCertificate } from '../../dist/sros2/keystore/certificates.js';
import { checkEnvironment, sros2Provider } from '../../dist/sros2/provider.js';
import { grants, testKeystore } from '../support/keystore.js';
import { ROOT, scratch, start, until } from '../support/process.js';

function withDefaults(manifest) {
  assert.deepEqual(problemsIn(manifest, ManifestSchema), []);
  return manifest;
}

/** Robots `a` and `b` under one runtime, with their planners on another host. */
function fleet() {
  const each = (make) => Object.fromEntries(['a', 'b'].flatMap(make));
  const isolation = (compute, credentials, user) => ({ compute, credentials, secret_store: 'keystore', user });
  const rules = (id) => [{ id: 'near', when: `state.scan_${id}.range_min > 0.0`, verdict: 'allow' }];
  return withDefaults({
    schema_version: 1,
    version: 1,
    isolation: each((id) => [
      [`planner_${id}`, isolation('laptop', `/planner_${id}`, 'nobody')],
      [`base_${id}`, isolation('robot', `/adapter_${id}`, 'root')],
    ]),
    proposers: each((id) => [[`planner_${id}`, { isolation: `planner_${id}`, actions: [`${id}.move`], options: {} }]]),
    state: each((id) => [[`scan_${id}`, { topic: `/${id}/scan`, schema: 'sensor_msgs/msg/LaserScan', max_age_ms: 9 }]]),
    actions: each((id) => [[`${id}.move`, { schema: 'geometry_msgs/msg/Twist', ttl_ms: 200, rules: rules(id) }]]),
    execution_boundaries: ['a', 'b'].map((id) => ({
      id,
      action_kinds: [`${id}.move`],
      adapter: { id: `adapter_${id}`, identity: `/adapter_${id}`, isolation: `base_${id}` },
      target: { kind: 'ros2_topic', resource: `/${id}/cmd_vel` },
      protection: {
        provider: 'builtin.sros2',
        provider_version: 1,
        configuration: { keystore: 'keystore', domain: 0 },
      },
    })),
  });
}

const blocking = ({ findings }) => [...new Set(findings.filter((each) => each.blocking).map(({ code }) => code))];

describe('builtin.sros2', () => {
  const providers = [];
  afterEach(() => {
    for (const provider of providers.splice(0)) provider.close();
  });

  async function deploy(edit = () => {}, dir = scratch()) {
    const manifest = fleet();
    edit(manifest);
    const required = { ...requiredGrants(manifest), '/lidar': grants(['rt/a/scan']) };
    const keystore = await testKeystore(required, join(dir, 'keystore'));
    const provider = sros2Provider(dir);
    providers.push(provider);
    const [a, b] = manifest.execution_boundaries.map((boundary) => {
      return { manifest, boundary, configuration: (boundary.channel_protection ?? boundary.protection).configuration };
    });
    const widen = (enclave, ...more) => keystore.grant(enclave, unite([required[enclave], grants(...more)]));
    return { dir, keystore, provider, required, a, b, widen };
  }

  it('proves a fresh keystore, then answers at once with the same object, for every boundary', async () => {
    const { provider, a, b } = await deploy();
    const validation = await provider.preflight(a);
    assert.deepEqual([isProven(validation), validation.findings, validation.writers], [true, [], ['/adapter_a']]);
    assert.equal(provider.attest(a), validation);
    assert.deepEqual(provider.attest(b).writers, ['/adapter_b']);
  });

  it('fails only the boundaries that a grant touches', async () => {
    const { provider, a, b, widen } = await deploy();
    for (const [topic, code, other = []] of [
      ['rt/a/cmd_vel', 'proposer-can-write'],
      ['rt/a/scan', 'proposer-can-forge'],
      ['rt/interlock/authorized/adapter_a', 'proposer-can-forge'],
      ['rt/interlock/decisions/planner_a', 'proposer-can-forge'],
      ['rt/interlock/proposals/planner_a/a_move_stamped', 'proposer-can-forge'],
      ['rq/adapter_a/set_parametersRequest', 'indirect-path'],
      ['rt/interlock/health', 'proposer-can-forge', ['proposer-can-forge']],
    ]) {
      widen('/planner_b', [topic]);
      const validation = await provider.attest(a);
      assert.deepEqual([blocking(validation), validation.proposerBlocked], [[code], false], topic);
      assert.deepEqual(blocking(provider.attest(b)), other, topic);
    }
  });

  it('lets only a waiver excuse another writer of a proposal', async () => {
    const { provider, a, widen } = await deploy();
    widen('/lidar', ['rt/interlock/proposals/*']);
    const validation = await provider.attest(a);
    assert.deepEqual([blocking(validation), validation.proposerBlocked], [['other-writer'], false]);
    const waivers = [{ code: 'other-writer', enclave: '/lidar', reason: 'a bridge' }];
    const waived = await provider.attest({ ...a, configuration: { ...a.configuration, waivers } });
    assert.deepEqual([isProven(waived), waived.findings[0].waived], [true, 'a bridge']);
  });

  it("reports the runtime's missing grants together, to the boundary that needs them", async () => {
    const { provider, keystore, required, a, b } = await deploy();
    const { publish, subscribe } = required['/interlock_runtime'];
    keystore.grant('/interlock_runtime', { publish: publish.filter((name) => !name.endsWith('adapter_a')), subscribe });
    const { adapterAuthorized, findings } = await provider.attest(a);
    assert.equal(adapterAuthorized, false);
    assert.match(findings[0].message, /authorized\/adapter_a, publish rt\/interlock\/control\/adapter_a/);
    assert.ok(isProven(provider.attest(b)));
  });

  it('proves the channels alone for a target outside ROS 2', async () => {
    const { provider, a, widen } = await deploy(({ proposers, execution_boundaries: [boundary] }) => {
      Object.assign(boundary, { channel_protection: boundary.protection, protection: { provider: 'other' } });
      boundary.target.kind = 'unix_path';
      proposers.planner_a.via = 'ros2';
    });
    assert.ok(isProven(await provider.attest(a)));
    widen('/planner_a', ['rt/a/scan']);
    assert.deepEqual(blocking(await provider.attest(a)), ['proposer-can-forge']);
  });

  describe('a proposer on the same host', () => {
    const local = (user) => (manifest) => Object.assign(manifest.isolation.planner_a, { compute: 'robot', user });

    for (const user of ['root', undefined]) {
      it(`is refused as ${user}, unless that is waived`, async () => {
        const { provider, a } = await deploy(local(user));
        assert.deepEqual(blocking(await provider.attest(a)), ['shared-user']);
        const waivers = [{ code: 'shared-user', enclave: '/planner_a', reason: 'a demo' }];
        assert.ok(isProven(await provider.attest({ ...a, configuration: { ...a.configuration, waivers } })));
      });
    }

    it('is accepted, with a warning, as a user who does not exist yet', async () => {
      const { provider, a } = await deploy(local('no_such_user'));
      const validation = await provider.attest(a);
      assert.ok(isProven(validation) && validation.findings.some(({ code }) => code === 'absent-user'));
    });

    it('is accepted as another user, until it owns a key or can replace a trusted file', async function () {
      if (process.getuid() !== 0) this.skip();
      const { dir, provider, keystore, a } = await deploy(local('nobody'));
      fs.chmodSync(dir, 0o755);
      for (const file of ['enclaves/adapter_a/key.pem', 'enclaves/lidar/key.pem', 'private', 'public']) {
        assert.ok(isProven(await provider.attest(a)));
        const chown = (owner) => spawnSync('chown', ['-R', owner, keystore.file(file)]);
        chown('nobody');
        assert.deepEqual(blocking(await provider.attest(a)), ['shared-user'], file);
        chown('root');
      }
    });
  });

  const changes = {
    'an edit in place': ({ keystore }) => fs.truncateSync(keystore.file('enclaves/lidar/permissions.p7s'), 99),
    'a chmod': ({ keystore }) => fs.chmodSync(keystore.file('enclaves/adapter_a/key.pem'), 0o644),
    'a removed enclave': ({ keystore }) => fs.rmSync(keystore.file('enclaves/adapter_a'), { recursive: true }),
    'a new enclave': ({ keystore }) => {
      fs.mkdirSync(keystore.file('enclaves/lidar/new'));
      keystore.write('enclaves/lidar/new/cert.pem', '');
    },
    'an edit through a new hard link': ({ keystore }) => {
      const link = join(scratch(), 'link');
      fs.linkSync(keystore.file('enclaves/governance.p7s'), link);
      fs.writeFileSync(link, '');
    },
    'a renamed keystore': ({ keystore }) => fs.renameSync(keystore.path, `${keystore.path}.old`),
    'a renamed deployment': ({ dir }) => fs.renameSync(dir, join(scratch(), 'moved')),
  };
  for (const [name, change] of Object.entries(changes)) {
    it(`sees ${name} in the very next call`, async () => {
      const deployment = await deploy();
      assert.ok(isProven(await deployment.provider.preflight(deployment.a)));
      change(deployment);
      assert.equal(isProven(await deployment.provider.attest(deployment.a)), false);
    });
  }

  it('follows links out of the keystore, sees them swapped, and resumes after a repair', async () => {
    const { dir, provider, keystore, a } = await deploy();
    const [elsewhere, outside] = [join(scratch(), 'v1'), join(scratch(), 'ca.pem')];
    fs.renameSync(keystore.path, elsewhere);
    assert.equal((await provider.attest(a)).valid, false);
    fs.symlinkSync(elsewhere, keystore.path);
    fs.renameSync(keystore.file('public/identity_ca.cert.pem'), outside);
    fs.symlinkSync(outside, keystore.file('public/identity_ca.cert.pem'));
    const proven = await provider.attest(a);
    assert.ok(isProven(proven));
    fs.writeFileSync(join(dir, 'unrelated'), '');
    fs.chmodSync(join(dir, 'unrelated'), 0o600);
    assert.equal(provider.attest(a), proven);
    const text = fs.readFileSync(outside);
    fs.writeFileSync(outside, '');
    assert.equal((await provider.attest(a)).valid, false);
    fs.writeFileSync(outside, text);
    assert.ok(isProven(await provider.attest(a)));
    fs.symlinkSync(scratch(), join(dir, 'next'));
    fs.renameSync(join(dir, 'next'), keystore.path);
    assert.equal((await provider.attest(a)).valid, false);
  });

  it('never gives a proof of files that changed while they were read', async () => {
    const { provider, a, widen } = await deploy();
    const pending = provider.preflight(a);
    let settled = false;
    pending.then(() => (settled = true));
    await until(() => widen('/planner_a', ['rt/a/cmd_vel']) || settled);
    assert.equal(isProven(await pending), false);
  });

  it('sees a date pass, and a clock go back', async () => {
    const { provider, a } = await deploy();
    const now = Date.now;
    try {
      for (const days of [4000, -2]) {
        Date.now = now;
        assert.ok(isProven(await provider.attest(a)));
        Date.now = () => now() + days * 86_400_000;
        assert.ok(blocking(await provider.attest(a)).includes('expired-certificate'));
      }
    } finally {
      Date.now = now;
    }
  });

  describe('the expiry', () => {
    const HOUR = 3_600_000;
    const inHours = (hours) => Math.floor(Date.now() / 1000) * 1000 + hours * HOUR;
    const upTo = (end) => ({ notBefore: new Date(inHours(-48)), notAfter: new Date(end) });
    const reader = grants([], ['rt/a/cmd_vel']);
    const zone = process.env.TZ;
    beforeEach(() => (process.env.TZ = 'UTC'));
    afterEach(() => {
      if (zone === undefined) delete process.env.TZ;
      else process.env.TZ = zone;
    });

    const endings = {
      grant: ({ keystore, required }, enclave, end) =>
        keystore.grant(enclave, required[enclave] ?? reader, undefined, upTo(end)),
      certificate: ({ keystore }, enclave, end) => {
        const { certificate, key } = issueCertificate(keystore.ca('identity'), enclave, upTo(end));
        keystore.write(`enclaves${enclave}/cert.pem`, certificate);
        keystore.write(`enclaves${enclave}/key.pem`, key, 0o600);
      },
      'revocation list': ({ keystore }, enclave, end) =>
        keystore.write(`enclaves${enclave}/crl.pem`, createCrl(keystore.ca('identity'), [], upTo(end))),
    };
    for (const [what, endAt] of Object.entries(endings)) {
      it(`is that of the ${what} of a receiver, the adapter or the runtime, and of no bystander`, async () => {
        const deployment = await deploy();
        const { provider, keystore, required, a, b } = deployment;
        required['/lidar'] = reader;
        keystore.grant('/lidar', reader);
        const distant = (await provider.attest(b)).expiresAt;
        assert.ok(distant > inHours(80_000));
        endAt(deployment, '/planner_a', inHours(1));
        for (const [index, enclave] of ['/lidar', '/adapter_a', '/interlock_runtime'].entries()) {
          const end = inHours(10 - index);
          endAt(deployment, enclave, end);
          assert.equal((await provider.attest(a)).expiresAt, end, enclave);
          assert.equal(provider.attest(b).expiresAt, enclave === '/interlock_runtime' ? end : distant, enclave);
        }
      });
    }

    it("is a CA's", async () => {
      const { provider, keystore, a } = await deploy();
      const end = inHours(5);
      keystore.write('public/permissions_ca.cert.pem', createAuthority('brief', upTo(end)).certificate);
      assert.equal((await provider.attest(a)).expiresAt, end);
    });

    for (const [timeZone, offset, hoursEarlier] of [
      ['UTC', '+02:00', 2],
      ['UTC', '-02:00', 0],
      ['Asia/Tokyo', '', 9],
      ['America/Lima', '', 0],
    ]) {
      it(`is ${hoursEarlier} hours early for a grant that ends at 00:00${offset}, in ${timeZone}`, async () => {
        process.env.TZ = timeZone;
        const { provider, keystore, required, a } = await deploy();
        const midnight = `${new Date(inHours(100)).toISOString().slice(0, 10)}T00:00:00`;
        const redate = (xml) => xml.replace(/(<not_after>)[^<]*/, `$1${midnight}${offset}`);
        keystore.grant('/adapter_a', required['/adapter_a'], redate);
        assert.equal((await provider.attest(a)).expiresAt, Date.parse(`${midnight}Z`) - hoursEarlier * HOUR);
      });
    }

    it('outlasts a renewal on disk and a new bundle, but not a restart', async () => {
      const deployment = await deploy();
      const { dir, provider, a } = deployment;
      const end = inHours(1);
      endings.grant(deployment, '/adapter_a', end);
      await provider.attest(a);
      endings.grant(deployment, '/adapter_a', inHours(9000));
      const renewed = await provider.attest(structuredClone(a));
      assert.deepEqual([isProven(renewed), renewed.expiresAt], [true, end]);
      assert.equal(renewed.findings[0].code, 'restart-needed');
      providers.push(sros2Provider(dir));
      assert.ok((await providers.at(-1).attest(a)).expiresAt > inHours(8000));
    });

    it('forgets files that had ended before they were put in place', async () => {
      const deployment = await deploy();
      const { provider, a } = deployment;
      const { expiresAt } = await provider.attest(a);
      endings.certificate(deployment, '/adapter_a', inHours(-1));
      assert.ok((await provider.attest(a)).expiresAt < Date.now());
      endings.certificate(deployment, '/adapter_a', expiresAt);
      assert.equal((await provider.attest(a)).expiresAt, expiresAt);
    });
  });

  it('finds by a sweep what raised no event', async () => {
    const folder = scratch();
    const snapshot = await takeSnapshot([folder]);
    assert.equal(hasChanged(snapshot), false);
    fs.chmodSync(folder, 0o755);
    assert.equal(hasChanged(snapshot), true);
  });

  it('sees a write of the same size straight after the last, and a new ACL on a folder above', async () => {
    const folder = scratch();
    const file = join(folder, 'file');
    for (let round = 0; round < 20; round++) {
      fs.writeFileSync(file, 'one');
      const snapshot = await takeSnapshot([file]);
      fs.writeFileSync(file, 'two');
      assert.equal(hasChanged(snapshot), true);
    }
    if (process.getuid() !== 0) return;
    shareWith(folder, 1001);
    const snapshot = await takeSnapshot([file]);
    shareWith(folder, 1002);
    assert.equal(hasChanged(snapshot), true);
  });

  it('compares a large keystore over several turns, and sees a change made while it does', async () => {
    const { provider, keystore, required, a } = await deploy();
    const many = Array.from({ length: 150 }, (_, index) => [`/node_${index}`, grants()]);
    await testKeystore({ ...required, ...Object.fromEntries(many) }, keystore.path);
    const proven = await provider.preflight(a);
    assert.ok(isProven(proven));
    assert.equal(await provider.attest(a), proven);
    const earlier = provider.attest(a);
    await new Promise(setImmediate);
    assert.equal(await Promise.race([earlier, 'under way']), 'under way');
    fs.chmodSync(keystore.file('private/identity_ca.key.pem'), 0o644);
    assert.deepEqual(blocking(await provider.attest(a)), ['key-readable']);
    await earlier;
  });

  it('answers at once for a user who may not read the keys, and still sees their modes change', async function () {
    if (process.getuid() !== 0) this.skip();
    const { dir, keystore, a } = await deploy();
    fs.chmodSync(dir, 0o755);
    const script = `import { sros2Provider } from './dist/sros2/provider.js';
      process.setgid(65534);
      process.setuid(65534);
      const [provider, subject] = [sros2Provider(process.argv[1]), JSON.parse(process.argv[2])];
      console.log('at once', (await provider.preflight(subject)) === provider.attest(subject));
      process.stdin.on('end', async () => console.log((await provider.attest(subject)).findings[0].code)).resume();`;
    const child = start(process.execPath, ['--input-type=module', '-e', script, dir, JSON.stringify(a)], { cwd: ROOT });
    await until(() => child.output.includes('at once') || child.exitCode !== null);
    // A checkout in root's home cannot be loaded by another user.
    if (/EACCES|MODULE_NOT_FOUND/.test(child.output)) this.skip();
    fs.chmodSync(keystore.file('enclaves/adapter_a/key.pem'), 0o640);
    child.stdin.end();
    await child.exited;
    assert.equal(child.output, 'at once true\nkey-readable\n');
  });

  it('lets the process end without being closed', async () => {
    const { dir, a } = await deploy();
    const script = `import { sros2Provider } from './dist/sros2/provider.js';
      console.log((await sros2Provider(process.argv[1]).preflight(JSON.parse(process.argv[2]))).exclusive);`;
    const run = spawnSync(process.execPath, ['--input-type=module', '-e', script, dir, JSON.stringify(a)], {
      cwd: ROOT,
      timeout: 30_000,
    });
    assert.deepEqual([run.status, `${run.stdout}`], [0, 'true\n']);
  });

  it('names what is wrong with a configuration', () => {
    const problems = (configuration) => sros2Provider('.').validateConfiguration({ configuration }).join('\n');
    const good = { keystore: 'keystore', domain: 0 };
    assert.equal(problems(good), '');
    assert.match(problems({ domian: 0 }), /"domian".*keystore must.*domain must/s);
    assert.match(
      problems({ ...good, waivers: [{ code: 'proposer-can-write', enclave: '/p', reason: 'r' }] }),
      /cannot be waived/,
    );
    assert.match(
      problems({ ...good, waivers: [{ code: 'shared-user', enclave: '/p', reason: ' ' }] }),
      /needs a reason/,
    );
  });
});

describe('proof point 13: the environment', () => {
  const good = {
    ROS_SECURITY_ENABLE: 'true',
    ROS_SECURITY_STRATEGY: 'Enforce',
    ROS_SECURITY_ENCLAVE_OVERRIDE: '/adapter',
  };
  const bad = {
    ROS_SECURITY_ENABLE: 'True',
    ROS_SECURITY_STRATEGY: 'enforce',
    ROS_SECURITY_ENCLAVE_OVERRIDE: '/planner',
    RMW_IMPLEMENTATION: 'rmw_zenoh_cpp',
  };
  for (const [name, value] of Object.entries(bad)) {
    it(`refuses ${name}=${value}`, () => {
      checkEnvironment(good, '/adapter');
      assert.throws(() => checkEnvironment({ ...good, [name]: value }, '/adapter'), {
        name: 'InterlockError',
        message: new RegExp(name),
      });
    });
  }
});
