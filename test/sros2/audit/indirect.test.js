import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readManifest } from '../../../dist/deployment/manifest/read.js';
import { auditDeployment } from '../../../dist/nodes/audit.js';
import { initDeployment } from '../../../dist/nodes/deployment.js';
import { PARAMETER_SERVICES, unite } from '../../../dist/sros2/grants.js';
import { audit, ddsTopics } from '../../../dist/sros2/index.js';
import { createFromDeployment } from '../../../dist/sros2/keystore/deployment.js';
import { grants, ROBOT, testKeystore } from '../../support/keystore.js';
import { scratch } from '../../support/process.js';
import { topics } from '../keystore/support.js';

const blocking = ({ findings }) =>
  [...new Set(findings.filter((each) => each.blocking).map(({ code, subject }) => `${code} ${subject}`))].join(', ');
const [request, reply] = ['request', 'reply'].map((operation) => (name) => ddsTopics(operation, name));
const services = (qualifiers, name) => `<services ${qualifiers}><service>${name}</service></services>`;

describe("a proposer's control over a receiver of the target", () => {
  /** Audits the small robot, with more grants for some enclaves. */
  async function auditWith(more, waivers) {
    const enclaves = { ...ROBOT };
    for (const [name, added] of Object.entries(more)) enclaves[name] = unite([ROBOT[name] ?? grants(), ...added]);
    const claim = { medium: 'topic', name: '/cmd_vel', adapter: '/adapter', proposers: ['/planner'], waivers };
    return blocking((await audit((await testKeystore(enclaves)).path, claim)).validation);
  }
  const odometry = grants(['rt/odom']);

  for (const service of [
    '/wheels/set_parameters',
    '/wheels/set_parameters_atomically',
    '/wheels/change_state',
    '/drivers/_container/load_node',
    '/drivers/_container/unload_node',
    '/controller_manager/switch_controller',
    '/controller_manager/load_controller',
    '/controller_manager/set_hardware_component_state',
    '/planner/wheels/set_parameters',
  ]) {
    it(`blocks the proof through ${service}`, async () => {
      assert.equal(
        await auditWith({ '/base': [reply(service)], '/planner': [request(service)] }),
        'indirect-path /base',
      );
      assert.equal(await auditWith({ '/base': [reply('/*')], '/planner': [request(service)] }), 'indirect-path /base');
      assert.equal(await auditWith({ '/camera': [reply(service)], '/planner': [request(service)] }), '');
    });
  }

  for (const topic of ['rt/clock', 'rt/robot_description', 'rt/r1/robot_description']) {
    it(`blocks the proof through ${topic}`, async () =>
      assert.equal(
        await auditWith({ '/base': [grants([], [topic])], '/planner': [grants([topic])] }),
        'indirect-path /base',
      ));
  }

  it("blocks it through the adapter's container too", async () => {
    const load = '/gates/_container/load_node';
    assert.equal(await auditWith({ '/adapter': [reply('/*')], '/planner': [request(load)] }), 'indirect-path /planner');
  });

  it('blocks it through wildcards on both sides, unless that is waived', async () => {
    const more = { '/base': [reply('/*/*_parameter*')], '/planner': [request('/*/set_*')] };
    assert.equal(await auditWith(more), 'indirect-path /base');
    assert.equal(await auditWith(more, [{ code: 'indirect-path', enclave: '/base', reason: 'read-only' }]), '');
  });

  it('blocks it through a lifecycle manager in another enclave', async () => {
    const [manage, change] = ['/manager/manage_nodes', '/wheels/change_state'];
    const robot = { '/base': [reply(change)], '/manager': [reply(manage), request(change)] };
    assert.equal(await auditWith(robot), '');
    assert.equal(await auditWith({ ...robot, '/planner': [request(manage)] }), 'indirect-path /base');
  });

  it('blocks it through any other service or action of a driver, but not through a query', async () => {
    const base = [odometry, reply('/*')];
    for (const call of [request('/motor_power'), ddsTopics('call', '/drive_distance'), request('/get_up/now')])
      assert.equal(await auditWith({ '/base': base, '/planner': [call] }), 'ungoverned-input /base');
    const queries = ['/*/get_parameters', '/*/list_parameters', '/wheels/get_state'].map(request);
    assert.equal(await auditWith({ '/base': base, '/planner': queries }), '');
  });

  it("does not count the proposer's own nodes, unless the receiver names them too", async () => {
    const own = PARAMETER_SERVICES.flatMap((name) => [request(`/vla/${name}`), reply(`/vla/${name}`)]);
    const wildcard = [odometry, reply('/*/*_parameter*')];
    assert.equal(await auditWith({ '/base': wildcard, '/planner': [...own, request('/planner/*')] }), '');
    assert.equal(await auditWith({ '/base': [reply('/vla/*')], '/planner': own }), 'indirect-path /base');
    const posing = [request('/wheels/set_parameters'), reply('/wheels/set_parameters')];
    assert.equal(await auditWith({ '/base': wildcard, '/planner': posing }), 'indirect-path /base');
  });

  it('does not count an enclave that only watches', async () => {
    const planner = [request('/camera/set_parameters'), request('/recorder/snapshot'), grants(['rt/plan/*'])];
    const recorder = [grants(['rt/rosout'], ['rt/*']), reply('/recorder/*')];
    assert.equal(await auditWith({ '/planner': planner, '/recorder': recorder, '/spy': [grants([], ['*'])] }), '');
  });
});

describe("a proposer's control over the mobile base's nodes", () => {
  /** Audits the template, with more in the planner's profile and a further enclave. */
  async function auditWith(planner, sensor = '') {
    const dir = join(scratch(), 'robot');
    await initDeployment(dir, { singleUser: true, domain: 0 });
    const enclave = `<enclave path="/filter"><profiles><profile ns="/" node="filter">${sensor}</profile></profiles></enclave>`;
    const policy = readFileSync(join(dir, 'policy.xml'), 'utf8');
    writeFileSync(
      join(dir, 'policy.xml'),
      policy.replace('node="planner">', `$&${planner}`).replace('</enclaves>', `${enclave}$&`),
    );
    await createFromDeployment(dir, readManifest(join(dir, 'manifest.yaml')).manifest);
    return blocking((await auditDeployment(dir))[0].validation);
  }
  const scans = topics('publish="ALLOW"', 'scan');

  it("is found in the controller's parameters", async () =>
    assert.equal(
      await auditWith(services('request="ALLOW"', 'diff_drive_controller/set_parameters')),
      'indirect-path /base',
    ));

  it('is found in the lifecycle of a publisher of state', async () => {
    const change = (qualifier) => services(qualifier, 'filter/change_state');
    assert.equal(await auditWith(change('request="ALLOW"'), scans + change('reply="ALLOW"')), 'indirect-path /filter');
  });

  it('is found in what a publisher of state reads', async () => {
    const raw = (qualifier) => topics(qualifier, 'scan_raw');
    assert.equal(await auditWith(raw('publish="ALLOW"'), scans + raw('subscribe="ALLOW"')), 'ungoverned-input /filter');
  });

  it('is found in the service that resumes the robot', async () =>
    assert.equal(await auditWith(services('request="ALLOW"', 'interlock/resume')), 'proposer-can-forge /planner'));

  it('is not found in its own services, in reading parameters, or in proposals that a sensor may read', async () => {
    const planner = services('request="ALLOW"', '~/*') + services('request="ALLOW"', '*/get_parameters');
    assert.equal(await auditWith(planner, scans + topics('subscribe="ALLOW"', '*')), '');
  });
});
