import assert from 'node:assert/strict';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import fc from 'fast-check';
import { kubernetesDomain } from '../../dist/kubernetes/index.js';
import { scratch } from '../support/process.js';
import {
  ADAPTER,
  AGENT,
  autoscaler,
  blocking,
  grant,
  namespace,
  object,
  ownedBy,
  proven,
  RBAC,
  rule,
  subjectOf,
  writeKubeconfig,
} from './objects.js';
import { serve } from './serve.js';

const TARGET = '/apis/apps/v1/namespaces/fleet/deployments/route-planner';
const FLEET = '/api/v1/namespaces/fleet';
const RIVAL = 'autoscaler-present HorizontalPodAutoscaler fleet/rival';

const resource = (name, kind, namespaced) => ({ name, kind, namespaced, verbs: ['get', 'patch', 'update'] });
const DISCOVERY = {
  '/api/v1': [resource('configmaps', 'ConfigMap', true), resource('namespaces', 'Namespace', false)],
  '/apis/apiextensions.k8s.io/v1': [resource('customresourcedefinitions', 'CustomResourceDefinition', false)],
  '/apis/example.com/v1': [
    resource('releases/status', 'Release', true),
    resource('releases', 'Release', true),
    resource('releases/scale', 'Scale', true),
    resource('tenants', 'Tenant', false),
  ],
};

describe("routes through Kubernetes' own controllers", () => {
  const dir = scratch();
  let server;
  /** What the server answers at each path: an object, or an HTTP status. */
  let objects;
  /** What it lists, by the last part of the path. */
  let lists;
  /** What an authorizer beside RBAC lets the proposer do, as "verb resource". */
  let alsoAllowed;

  async function answer(request) {
    const { pathname, searchParams } = new URL(request.url, 'https://localhost');
    if (request.method === 'POST') {
      const { user, resourceAttributes: asked } = (await json(request)).spec;
      const what = `${asked.verb} ${[asked.resource, asked.subresource].filter(Boolean).join('/')}`;
      return { status: { allowed: user === ADAPTER || (user === AGENT && what === alsoAllowed) } };
    }
    if (searchParams.has('limit')) return { items: lists[pathname.split('/').at(-1)] ?? [] };
    if (DISCOVERY[pathname]) return { resources: DISCOVERY[pathname] };
    return objects[pathname] ?? 404;
  }

  function reset() {
    const spec = { selector: { matchLabels: { app: 'route-planner' } } };
    objects = {
      [TARGET]: object('apps/v1', 'Deployment', 'route-planner', 'fleet', { spec, metadata: { uid: 'target' } }),
      [FLEET]: namespace('fleet', { uid: 'fleet' }),
    };
    lists = { namespaces: [namespace('fleet'), namespace('other')] };
    alsoAllowed = undefined;
  }

  before(async () => {
    const served = await serve(dir, async (request, response) => {
      const found = await answer(request);
      if (typeof found === 'number') response.writeHead(found).end();
      else response.end(JSON.stringify(found));
    });
    server = served.server;
    writeKubeconfig(join(dir, 'auditor.kubeconfig'), served.cluster, { token: 'auditor' });
  });
  beforeEach(reset);
  after(() => server.close().closeAllConnections());

  /** With `pods_confined`, a right to relabel a namespace is not already a route to the nodes. */
  const attest = () => kubernetesDomain(dir).providers[0].attest(subjectOf({ pods_confined: true }));
  const faults = async () => blocking(await attest());

  /** The faults when the proposer has one rule, in a namespace or without one everywhere. */
  function faultsWith(scope, granted) {
    const [role, binding] = grant(AGENT, scope, granted);
    lists.roles = [role];
    lists.rolebindings = [binding];
    return faults();
  }

  /** Stores an object, and makes it the owner of another. */
  function owner(owned, apiVersion, kind, name, scope) {
    const made = object(apiVersion, kind, name, scope, { metadata: { uid: `${kind} ${name}` } });
    const api = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;
    objects[`${api}${scope ? `/namespaces/${scope}` : ''}/${kind.toLowerCase()}s/${name}`] = made;
    if (owned) Object.assign(owned.metadata, ownedBy(made));
    return made;
  }

  it('proves a cluster that has none, also before the target exists', async () => {
    assert.ok(proven(await attest()));
    objects = {};
    assert.ok(proven(await attest()));
  });

  it('finds an autoscaler however it spells the target', () => {
    const kind = fc.mixedCase(fc.constantFrom('deployment', 'deployments'));
    const apiVersion = fc.constantFrom('apps/v1', 'apps/v1beta2', 'apps/', 'extensions/v1beta1', 'v1', undefined);
    const property = fc.asyncProperty(kind, apiVersion, async (kind, apiVersion) => {
      lists.horizontalpodautoscalers = [autoscaler('fleet', { apiVersion, kind, name: 'route-planner' })];
      assert.deepEqual(await faults(), [RIVAL]);
    });
    return fc.assert(property, { seed: 6, numRuns: 12 });
  });

  it("finds an autoscaler of the target's ReplicaSet or owner, and no other", async () => {
    const replicaSet = (name, app) => object('apps/v1', 'ReplicaSet', name, 'fleet', { metadata: { labels: { app } } });
    lists.replicasets = [replicaSet('ours', 'route-planner'), replicaSet('theirs', 'other')];
    owner(objects[TARGET], 'example.com/v1', 'Release', 'current', 'fleet');
    for (const [kind, name, expected] of [
      ['replicaset', 'ours', [RIVAL]],
      ['release', 'current', [RIVAL]],
      ['ReplicaSet', 'theirs', []],
      ['StatefulSet', 'route-planner', []],
      ['Deployment', 'other', []],
    ]) {
      lists.horizontalpodautoscalers = [autoscaler('fleet', { kind, name })];
      assert.deepEqual(await faults(), expected, `${kind} ${name}`);
    }
  });

  for (const [code, verb, group, resources] of [
    ['parent', 'patch', 'apps', 'deployments/status'],
    ['parent', 'update', '*', '*/status'],
    ['parent', 'patch', '', 'namespaces'],
    ['parent', 'patch', '', 'namespaces/status'],
    ['parent', 'update', '', 'namespaces/finalize'],
    ['dependent', 'create', 'apps', 'replicasets'],
    ['dependent', 'deletecollection', 'apps', 'replicasets'],
    ['dependent', 'patch', 'apps', 'replicasets/scale'],
    ['dependent', 'update', 'apps', 'replicasets/status'],
    ['dependent', 'delete', '', 'pods'],
    ['dependent', 'patch', '', 'pods/status'],
    ['dependent', 'create', '', 'pods/eviction'],
    ['dependent', 'create', '', 'pods/binding'],
    ['dependent', 'create', '', 'bindings'],
    ['pod', 'patch', '', 'pods'],
    ['exec', 'create', '', 'pods/exec'],
    ['workload', 'create', 'batch', 'jobs'],
  ]) {
    it(`finds ${verb} ${resources} in the target's namespace, and not in another`, async () => {
      assert.deepEqual(await faultsWith('fleet', rule(verb, group, resources)), [`route-${code} ${AGENT}`]);
      assert.deepEqual(await faultsWith('other', rule(verb, group, resources)), []);
    });
  }

  it('accepts the status of another Deployment or namespace', async () => {
    assert.deepEqual(await faultsWith(undefined, rule('patch', 'apps', 'deployments/status', 'other')), []);
    assert.deepEqual(await faultsWith(undefined, rule('patch', '', 'namespaces/status', 'other')), []);
  });

  it('finds a right to nodes, which a RoleBinding cannot give', async () => {
    for (const granted of [
      rule('patch', '', 'nodes'),
      rule('delete', '', 'nodes'),
      rule('patch', '', 'nodes/status'),
    ]) {
      assert.deepEqual(await faultsWith(undefined, granted), [`route-eviction ${AGENT}`]);
      assert.deepEqual(await faultsWith('fleet', granted), []);
    }
  });

  it('follows owners through a namespace, a cluster-scoped object, a definition and a cycle', async () => {
    const release = owner(objects[TARGET], 'example.com/v1', 'Release', 'current', 'fleet');
    const tenant = owner(release, 'example.com/v1', 'Tenant', 'acme');
    const parent = owner(tenant, 'v1', 'Namespace', 'parent');
    Object.assign(parent.metadata, ownedBy(tenant));
    owner(undefined, 'apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'releases.example.com');
    const definitions = (name) => rule('delete', 'apiextensions.k8s.io', 'customresourcedefinitions', name);

    for (const [scope, granted] of [
      ['fleet', rule('delete', 'example.com', 'releases', 'current')],
      ['fleet', rule('patch', 'example.com', 'releases/status')],
      ['fleet', rule('update', 'example.com', 'releases/scale')],
      [undefined, rule('deletecollection', 'example.com', 'tenants')],
      ['parent', rule('delete', '', 'namespaces')],
      [undefined, definitions('releases.example.com')],
    ]) {
      assert.deepEqual(await faultsWith(scope, granted), [`route-owner ${AGENT}`], JSON.stringify(granted));
    }
    for (const [scope, granted] of [
      ['fleet', rule('delete', 'example.com', 'releases', 'previous')],
      ['fleet', rule('get,create', 'example.com', 'releases')],
      ['fleet', rule('delete', RBAC, 'releases')],
      ['other', rule('delete', 'example.com', 'releases')],
      ['fleet', rule('delete', 'example.com', 'tenants')],
      [undefined, definitions('others.example.com')],
    ]) {
      assert.deepEqual(await faultsWith(scope, granted), [], JSON.stringify(granted));
    }
  });

  it("follows the owners of the target's namespace and of the nodes", async () => {
    lists.nodes = [object('v1', 'Node', 'worker')];
    owner(objects[FLEET], 'example.com/v1', 'Tenant', 'of-fleet');
    owner(lists.nodes[0], 'example.com/v1', 'Tenant', 'of-worker');
    for (const name of ['of-fleet', 'of-worker']) {
      assert.deepEqual(await faultsWith(undefined, rule('delete', 'example.com', 'tenants', name)), [
        `route-owner ${AGENT}`,
      ]);
    }
  });

  it('proves nothing while an owner cannot be followed', async () => {
    const path = `${FLEET}/configmaps/release`;
    for (const spoil of [
      () => delete objects[path],
      () => Object.assign(objects, { [path]: 403 }),
      () => Object.assign(objects[path].metadata, { uid: 'another' }),
      () => Object.assign(objects[TARGET].metadata.ownerReferences[0], { apiVersion: 'unknown.example.com/v1' }),
    ]) {
      owner(objects[TARGET], 'v1', 'ConfigMap', 'release', 'fleet');
      assert.ok(proven(await attest()));
      spoil();
      const result = await attest();
      assert.deepEqual(blocking(result), ['owner-unverified ConfigMap release'], `${spoil}`);
      assert.deepEqual([result.valid, result.exclusive, result.proposerBlocked], [false, false, false]);
    }
  });

  it('is unavailable when the target, its namespace or an owner is unreadable', async () => {
    for (const [path, found, message] of [
      [TARGET, 403, /route-planner: HTTP 403/],
      [TARGET, {}, /not a Deployment/],
      [FLEET, {}, /not an object/],
      [`${FLEET}/configmaps/release`, 500, /release: HTTP 500/],
    ]) {
      reset();
      owner(objects[TARGET], 'v1', 'ConfigMap', 'release', 'fleet');
      objects[path] = found;
      await assert.rejects(attest(), message);
    }
  });

  it('finds these routes in an authorizer beside RBAC', async () => {
    owner(objects[TARGET], 'v1', 'ConfigMap', 'release', 'fleet');
    for (const [code, what] of [
      ['parent', 'patch deployments/status'],
      ['parent', 'update namespaces/finalize'],
      ['dependent', 'delete pods'],
      ['eviction', 'patch nodes'],
      ['owner', 'delete configmaps'],
    ]) {
      alsoAllowed = what;
      assert.deepEqual(await faults(), [`route-${code} ${AGENT}`], what);
    }
  });
});
