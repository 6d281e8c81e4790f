import assert from 'node:assert/strict';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { htmlOf } from '../../dist/sros2/index.js';
import { governanceXml, permissionsXml } from '../../dist/sros2/keystore/documents.js';
import { writeKeystore } from '../../dist/sros2/keystore/write.js';
import { grants, ROBOT, testKeystore } from '../support/keystore.js';
import { interlock, scratch } from '../support/process.js';

const CLAIM = ['--topic', '/cmd_vel', '--adapter', '/adapter', '--proposer', '/planner'];
const run = (args, options) => interlock(args, { env: { ...process.env, ROS_DOMAIN_ID: '' }, ...options });

describe('interlock audit, who-can and can', () => {
  let good;
  let wide;
  before(async () => {
    good = await testKeystore();
    wide = await testKeystore({
      ...ROBOT,
      '/planner': grants(['rt/cmd_v[a-z]l', 'rq/gripRequest']),
      '/teleop': grants(['rt/cmd_vel']),
    });
  });

  it('proves a keystore, for the domain and the time that are given', () => {
    const { status, json } = run(['audit', good.path, ...CLAIM, '--json']);
    assert.deepEqual([status, json.proven, json.writers, json.findings], [0, true, ['/adapter'], []]);
    assert.match(json.assumptions.join(), /older, wider.*deployed ones.*Clocks/);
    assert.match(run(['audit', good.path, ...CLAIM, '--domain', '7']).stdout, /^NOT PROVEN.*domain 7/s);
    assert.match(run(['audit', good.path, ...CLAIM, '--at', '2200-01-01 12:00']).stdout, /expired-certificate/);
  });

  describe('in a domain that was not given', () => {
    const whoCan = (keystore, ...flags) => run(['who-can', 'publish', '/cmd_vel', '--keystore', keystore, ...flags]);
    const refused = ({ status, stderr }, message) => {
      assert.equal(status, 2);
      assert.match(stderr, message);
    };
    const governAll = (keys) =>
      keys.sign(
        'enclaves/governance',
        governanceXml(0).replace('<id>0</id>', '<id_range><min>0</min><max>99</max></id_range>'),
      );

    it("names the keystore's own domain, and gives no answer", async () => {
      const keystore = join(scratch(), 'keystore');
      await writeKeystore(keystore, ROBOT, { domain: 12 });
      const message = /is for domain 12, not domain 0\. Give the domain with --domain/;
      refused(whoCan(keystore), message);
      refused(whoCan(keystore, '--domain', '0'), message);
      refused(run(['audit', keystore, ...CLAIM]), message);
      assert.match(run(['audit', keystore, ...CLAIM, '--domain', '0']).stdout, /covers domain 0, only domain 12/);
      assert.equal(whoCan(keystore, '--domain', '12').status, 0);
      const permissions = join(keystore, 'enclaves/adapter/permissions.p7s');
      const question = ['--dds-topic', 'rt/cmd_vel', '--permissions', permissions, '--subject', 'CN=/adapter'];
      refused(run(['can', 'publish', ...question]), /--domain/);
      assert.match(
        run(['can', 'publish', ...question, '--domain', '0']).stdout,
        /grant is for domain 12, not domain 0/,
      );
    });

    it('does so too where only the grants name the domain', async () => {
      const keys = await testKeystore();
      governAll(keys);
      for (const [name, topics] of Object.entries(ROBOT))
        keys.sign(`enclaves${name}/permissions`, permissionsXml(`CN=${name}`, topics, 12));
      refused(whoCan(keys.path), /is for domain 12, not domain 0/);
    });

    it('answers for a keystore of several domains only if no other lets in more', async () => {
      const keys = await testKeystore();
      governAll(keys);
      const inFive = (topic) => (xml) =>
        xml.replace(
          '<default>',
          `<allow_rule><domains><id>5</id></domains><publish><topics><topic>${topic}</topic></topics></publish></allow_rule>$&`,
        );
      keys.grant('/planner', grants(), inFive('rt/plan'));
      assert.deepEqual([whoCan(keys.path).status, run(['audit', keys.path, ...CLAIM]).status], [0, 0]);
      keys.grant('/planner', grants(), inFive('rt/cmd_vel'));
      refused(whoCan(keys.path), /gives \/planner more in domain 5 than in 0/);
      refused(run(['audit', keys.path, ...CLAIM]), /gives \/planner more in domain 5 than in 0/);
      assert.equal(run(['audit', keys.path, ...CLAIM, '--domain', '0']).status, 0);
    });
  });

  it('shows findings and waivers as text, SARIF and HTML', () => {
    const cwd = dirname(wide.path);
    const more = [
      '--waive',
      'other-writer:/teleop:see <script>: \u001b[2J',
      '--sarif',
      'out.sarif',
      '--html',
      'out.html',
    ];
    const { status, stdout } = run(['audit', 'keystore', ...CLAIM, ...more], { cwd });
    assert.equal(status, 1);
    assert.match(
      stdout,
      /proposer-can-write\n {2}keystore\/enclaves\/planner\/permissions.p7s:\d+\n.*Fix: .*Waived: see <script>: \\u\{1b\}/s,
    );
    const [error, waived] = JSON.parse(readFileSync(join(cwd, 'out.sarif'))).runs[0].results;
    const { artifactLocation, region } = error.locations[0].physicalLocation;
    assert.deepEqual([error.ruleId, error.level, waived.suppressions.length], ['proposer-can-write', 'error', 1]);
    assert.match(readFileSync(join(cwd, artifactLocation.uri), 'utf8').split('\n')[region.startLine - 1], /cmd_v/);
    const page = readFileSync(join(cwd, 'out.html'), 'utf8');
    assert.match(page, /NOT PROVEN.*<svg.*\/teleop.*see &#60;script&#62;/s);
    assert.doesNotMatch(page, /<script|src=|href=|url\(/);
  });

  it("keeps the diagram small for a thousand writers, from any provider's answer", () => {
    const writers = Array.from({ length: 1000 }, (_, index) => `"><user${index}>`);
    const findings = writers.map((subject) => ({
      code: 'other-writer',
      blocking: true,
      file: null,
      line: null,
      message: subject,
      fix: '',
      subject,
    }));
    const page = htmlOf([
      {
        boundary: 'port',
        target: 'unix_path:/dev/x',
        proven: false,
        validation: { valid: true, writers, findings, assumptions: [] },
      },
    ]);
    assert.equal(page.match(/<rect/g).length, 8);
    assert.match(page, /995 more.*user999/s);
    assert.doesNotMatch(page, /<user/);
  });

  it('proves a deployment as its manifest says, and draws what is waived', () => {
    const dir = join(scratch(), 'robot');
    assert.equal(run(['init', dir, '--single-user']).status, 0);
    const { status, json } = run(['audit', '--dir', dir, '--json', '--html', `${dir}.html`]);
    assert.deepEqual([status, json.proven, json.writers], [0, true, ['/base_adapter']]);
    assert.match(readFileSync(`${dir}.html`, 'utf8'), /no grant, waived: shared-user/);
    assert.equal(run(['audit', '--dir', dir, '--at', '2200-01-01']).status, 1);
  });

  it('judges a policy file, and never calls it proven', () => {
    const file = join(scratch(), 'policy.xml');
    const enclave = (path, topic) =>
      `<enclave path="${path}"><profiles><profile ns="/" node="n"><topics publish="ALLOW"><topic>${topic}</topic></topics></profile></profiles></enclave>`;
    const write = (topic) =>
      writeFileSync(
        file,
        `<policy><enclaves>${enclave('/adapter', 'cmd_vel')}\n${enclave('/planner', topic)}</enclaves></policy>`,
      );
    write('proposal');
    const { status, json } = run(['audit', file, ...CLAIM, '--json']);
    assert.deepEqual([status, json.proven, json.policy_holds], [0, false, true]);
    assert.match(
      run(['who-can', 'publish', '/cmd_vel', '--keystore', file]).stdout,
      /\/adapter.*proves nothing about a deployment/s,
    );
    write('*');
    const failed = run(['audit', file, ...CLAIM, '--json']);
    assert.deepEqual([failed.status, failed.json.findings[0].file, failed.json.findings[0].line], [1, file, 2]);
  });

  it('exits 2 on bad usage, and names the fix', () => {
    for (const [args, message] of [
      [[join(good.path, 'nowhere'), ...CLAIM], /nowhere: it is missing/],
      [[good.file('public'), ...CLAIM], /the folder that holds enclaves/],
      [[good.path, ...CLAIM, '--topic', '/other'], /Give it once/],
      [[good.path, ...CLAIM.with(1, '/cmd*')], /no ROS 2 name/],
      [[good.path, ...CLAIM, '--at', '01/02/2030'], /write it as/i],
      [[good.path, ...CLAIM, '--waive', 'other-writer:/teleop:'], /needs a reason/],
    ]) {
      const { status, stderr } = run(['audit', ...args]);
      assert.equal(status, 2);
      assert.match(stderr, message);
    }
  });

  it('lists who can, with the deciding rule under each model', async () => {
    const ask = (keys, ...args) => run(['who-can', ...args, '--keystore', keys.path]);
    assert.deepEqual(ask(wide, 'publish', 'cmd_vel', '--json').json.enclaves, ['/adapter', '/planner', '/teleop']);
    assert.match(
      ask(wide, 'request', '/grip').stdout,
      /\/planner\n.*Specification +yes.*Cyclone DDS +yes.*Fast DDS +yes.*p7s:\d+/s,
    );
    assert.deepEqual([ask(wide, 'subscribe', '/cmd_vel').status, ask(wide, 'execute', '/grip').status], [0, 1]);
    const broken = await testKeystore();
    rmSync(broken.file('enclaves/base/permissions.p7s'));
    assert.equal(ask(broken, 'subscribe', '/cmd_vel').status, 2);
  });

  it('answers about one document, signed or as an editor saved it', () => {
    const saved = join(scratch(), 'saved.xml');
    writeFileSync(saved, `\ufeff${good.read('enclaves/adapter/permissions.xml').replaceAll('\n', '\r\n')}`);
    for (const file of [saved, good.file('enclaves/adapter/permissions.p7s')]) {
      const ask = (...more) =>
        run([
          'can',
          'publish',
          '--dds-topic',
          'rt/cmd_vel',
          '--permissions',
          file,
          '--subject',
          'CN=/adapter',
          '--domain',
          '0',
          '--json',
          ...more,
        ]);
      const { status, json } = ask('--governance', good.file('enclaves/governance.p7s'));
      assert.deepEqual([status, json.allowed, json.models], [0, true, { spec: true, cyclonedds: true, fastdds: true }]);
      assert.equal(ask('--partition', 'A').status, 1);
    }
  });
});
