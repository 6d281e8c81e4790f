import assert from 'node:assert/strict';
import fc from 'fast-check';
import { kubernetesDomain } from '../../dist/kubernetes/index.js';
import { granted } from '../../dist/kubernetes/rules.js';
import { scratch, until } from '../support/process.js';
import { Cluster, DEPLOYMENT } from './cluster.js';
import {
  ADAPTER,
  AGENT,
  autoscaler,
  binding,
  blocking,
  grant,
  namespace,
  object,
  proven,
  RBAC,
  role,
  rule,
  subjectOf,
} from './objects.js';

const SCALE = rule('patch', 'apps', 'deployments/scale');
const POD = { serviceAccountName: 'adapter', containers: [{ name: 'main', image: 'busybox' }] };
const AUTOSCALER = autoscaler('fleet', { apiVersion: 'apps/v1', kind: 'Deployment', name: 'route-planner' });

describe('routes to the target on a real API server', () => {
  let cluster;
  let provider;
  let agent;
  let made = [];
  const attest = (configuration) => provider.attest(subjectOf(configuration));
  async function create(objects) {
    made.push(...objects);
    await cluster.create(objects);
  }

  before(async () => {
    cluster = await Cluster.start();
    [provider] = kubernetesDomain(cluster.equip(scratch())).providers;
    agent = cluster.tokens.agent;
  });
  after(() => cluster?.stop());
  afterEach(async () => {
    await cluster.remove(made.reverse());
    made = [];
    await until(async () => proven(await attest()));
    await cluster.scale(cluster.tokens.admin, 1);
  });

  /** Creates the objects, and expects the proposer to be reported with that route. */
  async function found(code, objects) {
    await create(objects);
    const result = await attest();
    assert.ok(blocking(result).includes(`route-${code} ${AGENT}`), blocking(result).join('\n'));
    assert.deepEqual([result.exclusive, result.proposerBlocked], [false, false]);
    assert.ok(result.writers.includes(AGENT));
    const finding = result.findings.find(({ subject }) => subject === AGENT);
    assert.match(finding.fix, /^Remove (Cluster)?RoleBinding /);
    return finding;
  }

  // The API server learns of new grants through a watch, a moment after they are stored.
  const succeeds = (call) => until(async () => (await call()).ok, call);
  async function scales(token, headers) {
    await succeeds(() => cluster.scale(token, 7, headers));
    assert.equal(await cluster.replicas(), 7);
  }
  async function agentCreates(object) {
    made.push(object);
    await succeeds(() => cluster.post(agent, object));
  }

  it('proves the template, names its administrators, and the proposer gets 403', async () => {
    const result = await provider.preflight(subjectOf());
    assert.deepEqual(blocking(result), []);
    assert.ok(proven(result));
    const { users, groups } = subjectOf().configuration.administrators;
    const declared = [...users, ...groups.map((name) => `group ${name}`)];
    assert.deepEqual(result.findings.map(({ subject }) => subject).sort(), declared.sort());
    for (const writer of [ADAPTER, 'system:serviceaccount:kube-system:horizontal-pod-autoscaler']) {
      assert.ok(result.writers.includes(writer), writer);
    }
    assert.equal((await cluster.scale(agent, 7)).status, 403);
  });

  it('needs each administrator that the template declares', async () => {
    const { users, groups } = subjectOf().configuration.administrators;
    for (const name of [...users, ...groups]) {
      const without = (names) => names.filter((each) => each !== name);
      const result = await attest({ administrators: { users: without(users), groups: without(groups) } });
      assert.deepEqual([result.exclusive, result.proposerBlocked], [false, true], name);
    }
  });

  it('finds a direct grant', async () => {
    const { message, fix } = await found('direct', grant(AGENT, 'fleet', SCALE));
    assert.match(
      message,
      /by RoleBinding fleet\/grant-\d+ holds Role fleet\/grant-\d+ .* can patch deployments\/scale/,
    );
    assert.match(fix, /^Remove RoleBinding fleet\/grant-\d+/);
    await scales(agent);
  });

  for (const wildcard of [
    rule('*', 'apps', 'deployments/scale'),
    rule('patch', '*', '*'),
    rule('patch', 'apps', '*/scale'),
  ]) {
    it(`finds the wildcard in ${wildcard.verbs} ${wildcard.apiGroups} ${wildcard.resources}`, async () => {
      await found('direct', grant(AGENT, undefined, wildcard));
      await scales(agent);
    });
  }

  for (const name of ['system:serviceaccounts:fleet', 'system:authenticated']) {
    it(`finds a grant to ${name}`, async () => {
      await found('direct', grant({ kind: 'Group', name }, 'fleet', SCALE));
      await scales(agent);
    });
  }

  it('finds a group that holds no proposer, and accepts it once it is declared', async () => {
    await create(grant({ kind: 'Group', name: 'staff' }, 'fleet', SCALE));
    const result = await attest();
    assert.deepEqual(blocking(result), ['route-direct group staff']);
    assert.deepEqual([result.exclusive, result.proposerBlocked], [false, true]);
    await scales(cluster.tokens.colleague);
    const { users, groups } = subjectOf().configuration.administrators;
    assert.ok(proven(await attest({ administrators: { users, groups: [...groups, 'staff'] } })));
  });

  it('finds an aggregated role', async () => {
    const aggregationRule = { clusterRoleSelectors: [{ matchLabels: { part: 'of' } }] };
    const whole = role('whole', undefined, [], { aggregationRule });
    const part = role('part', undefined, [SCALE], { metadata: { labels: { part: 'of' } } });
    await found('direct', [whole, binding('whole', 'fleet', whole, AGENT), part]);
    await scales(agent);
  });

  it('finds a patch of the parent', async () => {
    await found('parent', grant(AGENT, 'fleet', rule('patch', 'apps', 'deployments', 'route-planner')));
    await succeeds(() => cluster.call(agent, 'PATCH', DEPLOYMENT, { spec: { replicas: 7 } }));
    assert.equal(await cluster.replicas(), 7);
  });

  it('finds impersonation of the adapter', async () => {
    await found('impersonate', grant(AGENT, 'interlock', rule('impersonate', '', 'serviceaccounts', 'adapter')));
    await scales(agent, { 'impersonate-user': ADAPTER });
  });

  it('finds impersonation of an administrator group', async () => {
    await found('impersonate', grant(AGENT, undefined, rule('impersonate', '', 'users,groups', 'x', 'system:masters')));
    await scales(agent, { 'impersonate-user': 'x', 'impersonate-group': 'system:masters' });
  });

  it('finds bind', async () => {
    const rules = [rule('bind', RBAC, 'roles', 'interlock-adapter'), rule('create', RBAC, 'rolebindings')];
    await found('bind', grant(AGENT, 'fleet', ...rules));
    await agentCreates(binding('taken', 'fleet', role('interlock-adapter', 'fleet'), AGENT));
    await scales(agent);
  });

  it('finds escalate', async () => {
    const [own, bound] = grant(AGENT, 'fleet', rule('escalate,patch', RBAC, 'roles'));
    await found('escalate', [own, bound]);
    const path = `/apis/${RBAC}/v1/namespaces/fleet/roles/${own.metadata.name}`;
    await succeeds(() => cluster.call(agent, 'PATCH', path, { rules: [SCALE] }));
    await scales(agent);
  });

  it("finds minting of the adapter's token", async () => {
    await found('token', grant(AGENT, 'interlock', rule('create', '', 'serviceaccounts/token', 'adapter')));
    await scales(await until(() => cluster.mint(agent, 'interlock', 'adapter')));
  });

  it("finds reading of the adapter's secret", async () => {
    const secret = object('v1', 'Secret', 'login', 'interlock', {
      type: 'kubernetes.io/service-account-token',
      metadata: { annotations: { 'kubernetes.io/service-account.name': 'adapter' } },
    });
    await found('secret', [secret, ...grant(AGENT, 'interlock', rule('get', '', 'secrets', 'login'))]);
    const read = () => cluster.call(agent, 'GET', '/api/v1/namespaces/interlock/secrets/login');
    await scales(atob(await until(async () => (await read()).body.data?.token)));
  });

  it('finds creation of a pod that runs as the adapter', async () => {
    await found('pod', grant(AGENT, 'interlock', rule('create', '', 'pods')));
    await agentCreates(object('v1', 'Pod', 'twin', 'interlock', { spec: POD }));
    const { spec } = await cluster.get('/api/v1/namespaces/interlock/pods/twin');
    assert.ok(spec.volumes[0].projected.sources.some((source) => source.serviceAccountToken));
  });

  it('finds a workload whose controller creates that pod', async () => {
    await found('workload', grant(AGENT, 'interlock', rule('create', 'apps', 'deployments')));
    const labels = { app: 'twin' };
    const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: POD } };
    await agentCreates(object('apps/v1', 'Deployment', 'twin', 'interlock', { spec }));
    const pods = '/api/v1/namespaces/interlock/pods?labelSelector=app%3Dtwin';
    const pod = await until(async () => (await cluster.get(pods)).items[0]);
    assert.equal(pod.spec.serviceAccountName, 'adapter');
  });

  it('finds pods that can mount a node, unless Pod Security refuses them', async () => {
    const spec = { ...POD, serviceAccountName: 'agent', volumes: [{ name: 'node', hostPath: { path: '/data' } }] };
    await create([namespace('quiet'), object('v1', 'ServiceAccount', 'agent', 'quiet')]);
    await create(grant(AGENT, 'quiet', rule('create', '', 'pods')));
    assert.ok(proven(await attest()));
    const refusal = async () =>
      (await cluster.post(agent, object('v1', 'Pod', 'mount', 'quiet', { spec }))).body.message;
    await until(async () => /violates PodSecurity/.test(await refusal()));

    const account = object('v1', 'ServiceAccount', 'agent', 'default');
    const { message } = await found('pod', [account, ...grant(AGENT, 'default', rule('create', '', 'pods'))]);
    assert.match(message, /not held by Pod Security/);
    await agentCreates(object('v1', 'Pod', 'mount', 'default', { spec }));
  });

  it('finds the right to create an autoscaler, and then the autoscaler', async () => {
    await found('autoscaler', grant(AGENT, 'fleet', rule('create', 'autoscaling', 'horizontalpodautoscalers')));
    await agentCreates(AUTOSCALER);
    await until(async () => (await cluster.replicas()) === 3);
    assert.ok(blocking(await attest()).includes('autoscaler-present HorizontalPodAutoscaler fleet/rival'));
  });

  it('finds a chain through two other identities', async () => {
    const { message } = await found('token', [
      object('v1', 'ServiceAccount', 'builder', 'default'),
      ...grant(AGENT, 'default', rule('create', '', 'serviceaccounts/token', 'builder')),
      ...grant(
        { kind: 'ServiceAccount', namespace: 'default', name: 'builder' },
        undefined,
        rule('impersonate', '', 'users', 'ops'),
      ),
      ...grant('ops', 'fleet', SCALE),
    ]);
    assert.match(message, /default:builder, .* impersonate users, and so reach ops, .* the target\.$/);
    await scales(await until(() => cluster.mint(agent, 'default', 'builder')), { 'impersonate-user': 'ops' });
  });

  // These need a node, a signer or a webhook server to be followed, so they are only found.
  for (const [code, scope, opening] of [
    ['exec', 'interlock', rule('create', '', 'pods/exec')],
    ['exec', 'interlock', rule('get', '', 'pods/attach')],
    ['exec', 'interlock', rule('patch', '', 'pods/ephemeralcontainers')],
    ['workload', 'kube-system', rule('create', 'batch', 'cronjobs')],
    ['node', undefined, rule('get', '', 'nodes/proxy')],
    ['certificate', undefined, rule('approve', 'certificates.k8s.io', 'signers', 'kubernetes.io/*')],
    ['intercept', undefined, rule('create', 'admissionregistration.k8s.io', 'mutatingwebhookconfigurations')],
  ]) {
    it(`finds ${opening.verbs} ${opening.resources}`, () => found(code, grant(AGENT, scope, opening)));
  }

  it('accepts near misses, which the API server refuses too', async () => {
    await create([
      ...grant(AGENT, 'default', SCALE),
      ...grant(
        AGENT,
        'fleet',
        rule('patch', 'apps', 'deployments/scale', 'route-*'),
        rule('patch', 'apps', 'deployments/*'),
      ),
      ...grant(AGENT, 'fleet', rule('impersonate', '', 'users,groups'), rule('bind', RBAC, 'clusterroles', 'view')),
      binding('view', undefined, role('view'), AGENT),
    ]);
    await succeeds(() => cluster.call(agent, 'GET', DEPLOYMENT));
    assert.deepEqual(blocking(await attest()), []);
    assert.equal((await cluster.scale(agent, 7)).status, 403);
    assert.equal((await cluster.scale(agent, 7, { 'impersonate-user': ADAPTER })).status, 403);
  });

  it('finds a binding on a later page', async () => {
    await create(Array.from({ length: 300 }, (_, i) => binding(`a-${i}`, 'fleet', role('view'), `reader-${i}`)));
    await create([binding('z-last', 'fleet', role('interlock-adapter', 'fleet'), 'colleague')]);
    const firstPage = await cluster.get(`/apis/${RBAC}/v1/rolebindings?limit=250`);
    assert.ok(!firstPage.items.some(({ metadata }) => metadata.name === 'z-last'));
    assert.deepEqual(blocking(await attest()), ['route-direct colleague']);
  });

  it('accepts a binding whose role does not exist', async () => {
    await create([binding('dangling', 'fleet', role('missing', 'fleet'), AGENT)]);
    assert.deepEqual(blocking(await attest()), []);
  });

  it('matches generated rules as the API server does', async () => {
    const some = (...words) => fc.uniqueArray(fc.constantFrom(...words), { minLength: 1, maxLength: 2 });
    const rules = fc.record({
      verbs: some('patch', '*', 'get', 'PATCH'),
      apiGroups: some('apps', '*', '', 'app*'),
      resources: some('deployments/scale', '*', '*/scale', 'deployments/*', '*/*', 'deployments', 'scale'),
    });
    const cases = fc.sample(rules, { seed: 6, numRuns: 100 });
    await create([...cases, SCALE].flatMap((each, i) => grant(`user-${i}`, 'fleet', each)));
    const resourceAttributes = {
      namespace: 'fleet',
      verb: 'patch',
      group: 'apps',
      resource: 'deployments',
      subresource: 'scale',
    };
    async function allowed(i) {
      const spec = { user: `user-${i}`, resourceAttributes };
      const review = object('authorization.k8s.io/v1', 'SubjectAccessReview', undefined, undefined, { spec });
      return (await cluster.post(cluster.tokens.admin, review)).body.status.allowed;
    }
    await until(() => allowed(cases.length));
    const {
      apiGroups: [group],
      resources,
      verbs,
    } = SCALE;
    for (const [i, each] of cases.entries()) {
      assert.equal(Boolean(granted(each, { group, resources, verbs })), await allowed(i), JSON.stringify(each));
    }
  });
});
