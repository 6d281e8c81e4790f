import assert from 'node:assert/strict';
import fc from 'fast-check';
import { judge } from '../../dist/kubernetes/judge.js';
import { group, user } from '../../dist/kubernetes/names.js';
import { ROUTES } from '../../dist/kubernetes/routes.js';
import { selects } from '../../dist/kubernetes/rules.js';
import { readConfiguration } from '../../dist/kubernetes/settings.js';
import { ADAPTER, AGENT, blocking, proven, RBAC, rule, subjectOf } from './objects.js';

const SCALE = rule('patch', 'apps', 'deployments/scale');
const impersonate = (name) => rule('impersonate', '', 'users', name);

/** Judges a cluster made of `[subject, namespace, rule]` grants. */
function verdict(grants, { roles = [], adapter = ADAPTER, proposers = [AGENT], others = [], ...settings } = {}) {
  const cluster = {
    roles: [...roles, ...grants.map(([, , rule], i) => ({ id: `ClusterRole r${i}`, rules: [rule] }))],
    bindings: grants.map(([subject, namespace], i) => ({
      id: `RoleBinding b${i}`,
      namespace,
      role: `ClusterRole r${i}`,
      subjects: [typeof subject === 'string' ? user(subject) : subject],
    })),
    confined: new Set(['fleet', 'interlock', 'quiet']),
    autoscalers: [],
  };
  const { configuration } = readConfiguration(subjectOf(settings).configuration);
  const target = { namespace: 'fleet', name: 'route-planner' };
  return judge(
    cluster,
    { owners: [], unverified: [], replicaSets: [] },
    { adapter: { user: adapter, allowed: true }, others },
    { target, adapter, proposers, configuration },
  );
}
const faults = async (...args) => blocking(await verdict(...args));

describe('judging a cluster', () => {
  it('requires the two groups that need no binding to be declared', async () => {
    assert.deepEqual(await faults([]), []);
    assert.deepEqual(await faults([], { administrators: {} }), [
      'administrator-undeclared group system:masters',
      'administrator-undeclared group system:nodes',
    ]);
  });

  it('never lets a declaration cover a proposer', async () => {
    for (const options of [
      { proposers: ['system:kube-scheduler'] },
      { proposers: ['system:serviceaccount:kube-system:agent'] },
      { proposers: [ADAPTER] },
      { proposers: ['bot'], memberships: { bot: ['system:masters'] } },
    ]) {
      const result = await verdict([], options);
      assert.deepEqual(blocking(result), [`proposer-privileged ${options.proposers}`]);
      assert.equal(result.proposerBlocked, false);
    }
  });

  it('does not take a user for a group of the same name', async () => {
    assert.deepEqual(await faults([['system:masters', '*', SCALE]]), ['route-direct system:masters']);
    assert.equal((await verdict([['group system:masters', '*', SCALE]])).exclusive, false);
    assert.equal((await verdict([[group(ADAPTER), '*', SCALE]])).exclusive, false);
  });

  it('counts what anonymous callers can do against each proposer', async () => {
    assert.equal((await verdict([[group('system:unauthenticated'), 'fleet', SCALE]])).proposerBlocked, false);
  });

  it('follows a namespace to the groups of its service accounts', async () => {
    const pods = [AGENT, 'quiet', rule('create', '', 'pods')];
    assert.deepEqual(await faults([pods]), []);
    assert.ok(
      (await faults([pods, [group('system:serviceaccounts:quiet'), '*', SCALE]])).includes(`route-pod ${AGENT}`),
    );
  });

  it('guards the namespace of an adapter that is not a service account', async () => {
    const grants = [[AGENT, 'quiet', rule('get', '', 'secrets')]];
    const outside = await verdict(grants, { adapter: 'scaler' });
    assert.ok(proven(outside));
    assert.match(outside.assumptions.join(), /outside the cluster/);
    assert.deepEqual(await faults(grants, { adapter: 'scaler', adapter_namespace: 'quiet' }), [
      `route-secret ${AGENT}`,
    ]);
  });

  it('leaves the nodes to other admission control only when told to', async () => {
    for (const grant of [
      [AGENT, 'open', rule('create', '', 'pods')],
      [AGENT, 'quiet', rule('patch', '', 'namespaces')],
      [AGENT, '*', rule('create', '', 'persistentvolumes')],
    ]) {
      assert.equal((await verdict([grant])).proposerBlocked, false);
      assert.deepEqual(await faults([grant], { pods_confined: true }), []);
    }
  });

  it('follows aggregation that the controller has not yet applied, through a cycle', async () => {
    const aggregated = (id, has, wants, rules = []) => ({
      id: `ClusterRole ${id}`,
      rules,
      labels: new Map([['is', has]]),
      selectors: [{ matchLabels: { is: wants } }],
    });
    const grants = [[AGENT, 'fleet', rule('bind', RBAC, 'clusterroles', 'a')]];
    const roles = (rules) => [aggregated('a', 'a', 'b'), aggregated('b', 'b', 'c'), aggregated('c', 'c', 'a', rules)];
    assert.deepEqual(await faults(grants, { roles: roles([]) }), []);
    assert.deepEqual(await faults(grants, { roles: roles([SCALE]) }), [`route-bind ${AGENT}`]);
  });

  it('evaluates label selectors', () => {
    const labels = new Map([['tier', 'edge']]);
    const holds = (key, operator, values) => selects({ matchExpressions: [{ key, operator, values }] }, labels);
    assert.ok(
      holds('tier', 'In', ['edge']) && holds('zone', 'NotIn', ['a']) && holds('tier', 'Exists') && selects({}, labels),
    );
    assert.ok(!holds('tier', 'NotIn', ['edge']) && !holds('constructor', 'Exists') && !holds('tier', 'DoesNotExist'));
  });

  it('proves nothing after an inconclusive review, or when a stranger is allowed', async () => {
    const doubt = await verdict([], { others: [{ user: AGENT, allowed: false, error: 'webhook down' }] });
    assert.deepEqual([doubt.valid, doubt.exclusive, doubt.proposerBlocked], [false, false, false]);
    const open = await verdict([], { others: [{ user: 'interlock:stranger', code: 'route-direct', allowed: true }] });
    assert.deepEqual([open.exclusive, open.proposerBlocked], [false, false]);
  });

  it('follows a chain of 20,000 users, and gives the thread back meanwhile', async () => {
    const chain = Array.from({ length: 20_000 }, (_, i) => [i ? `u${i}` : AGENT, '*', impersonate(`u${i + 1}`)]);
    let turned = false;
    setImmediate(() => (turned = true));
    const result = await verdict([...chain, ['u20000', 'fleet', SCALE]]);
    assert.ok(turned);
    assert.equal(result.proposerBlocked, false);
    assert.match(result.findings[0].message, /and so on\.$/);
  });

  it('loses no writer when a grant is added', () => {
    const names = [AGENT, 'ops', 'system:serviceaccount:quiet:a'];
    const rules = fc
      .tuple(fc.constantFrom(...ROUTES), fc.subarray(['ops', 'staff', 'a', 'r0', 'r1'], { maxLength: 2 }))
      .map(([{ permission: it }, resourceNames]) => ({ ...it, apiGroups: [it.group], resourceNames }));
    const grant = fc.tuple(fc.constantFrom(...names, group('staff')), fc.constantFrom('*', 'fleet', 'quiet'), rules);
    const property = fc.asyncProperty(fc.array(grant, { maxLength: 5 }), grant, async (grants, more) => {
      const before = await verdict(grants);
      const after = await verdict([...grants, more]);
      for (const writer of before.writers) assert.ok(after.writers.includes(writer), writer);
      assert.ok(before.exclusive || !after.exclusive);
      assert.equal(after.proposerBlocked, !after.writers.includes(AGENT));
    });
    return fc.assert(property, { seed: 6, numRuns: 300 });
  });
});
