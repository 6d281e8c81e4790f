import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { kubernetesDomain } from '../../dist/kubernetes/index.js';
import { scratch, until } from '../support/process.js';
import { Cluster, pathOf } from './cluster.js';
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
  role,
  rule,
  subjectOf,
} from './objects.js';

const AUDITOR = 'system:serviceaccount:interlock:auditor';
const ABSENT_OWNER = ownedBy(
  object(`${RBAC}/v1`, 'ClusterRole', 'absent', undefined, { metadata: { uid: randomUUID() } }),
);
const POD = { containers: [{ name: 'main', image: 'busybox' }], terminationGracePeriodSeconds: 0 };
const TAINTED = { spec: { taints: [{ key: 'closed', effect: 'NoExecute' }] } };
// Of two pods, a ReplicaSet deletes the cheaper one.
const COSTLY = { 'controller.kubernetes.io/pod-deletion-cost': '1000' };
const RELEASES = object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'releases.example.com', undefined, {
  spec: {
    group: 'example.com',
    scope: 'Namespaced',
    names: { kind: 'Release', plural: 'releases' },
    versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }],
  },
});

describe("routes through Kubernetes' own controllers, on a real control plane", () => {
  let cluster;
  let provider;
  let grants = [];
  let count = 0;
  // Each test has a namespace of its own, with a target that has one ReplicaSet and one pod.
  let home;
  let target;
  let replicaSet;
  let pod;

  /** With `pods_confined`, a right to relabel a namespace is not already a route to the nodes. */
  function attest() {
    const subject = subjectOf({ pods_confined: true });
    subject.boundary.target.namespace = home.metadata.name;
    return provider.attest(subject);
  }

  async function create(wanted) {
    const { ok, body } = await cluster.post(cluster.tokens.admin, wanted);
    assert.ok(ok, body.message);
    return body;
  }

  const local = (apiVersion, kind, name, rest) => object(apiVersion, kind, name, home.metadata.name, rest);
  const node = (rest) => object('v1', 'Node', `node-${++count}`, undefined, rest);
  const placement = (on) => local('v1', 'Binding', pod.metadata.name, { target: { name: on.metadata.name } });
  const place = (on) => create(placement(on));

  async function change(changed, patch) {
    const { ok, body } = await cluster.call(cluster.tokens.admin, 'PATCH', pathOf(changed), patch);
    assert.ok(ok, body.message);
  }

  async function first(apiVersion, kind) {
    const item = await until(async () => (await cluster.get(pathOf(local(apiVersion, kind, '')))).items[0], kind);
    return { apiVersion, kind, ...item };
  }

  async function deploy() {
    home = await create(namespace(`fleet-${++count}`));
    const labels = { app: 'route-planner' };
    const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: POD } };
    await cluster.create([
      local('v1', 'ServiceAccount', 'default'),
      ...grant(ADAPTER, home.metadata.name, rule('patch', 'apps', 'deployments/scale')),
    ]);
    target = await create(local('apps/v1', 'Deployment', 'route-planner', { spec }));
    replicaSet = await first('apps/v1', 'ReplicaSet');
    pod = await first('v1', 'Pod');
    await passes();
  }

  const passes = () => until(async () => proven(await attest()), 'the audit to pass');

  /** Grants a rule in the namespace `scope`, or without one everywhere, until the test ends. */
  async function allow(subject, scope, granted) {
    const objects = grant(subject, scope?.metadata.name, granted);
    grants.push(...objects);
    await cluster.create(objects);
  }

  async function withdraw() {
    await cluster.remove(grants.reverse());
    grants = [];
  }

  /** Grants the proposer a rule, and expects the audit to fail on it. */
  async function opens(code, scope, granted) {
    await allow(AGENT, scope, granted);
    const result = await attest();
    assert.deepEqual(blocking(result), [`route-${code} ${AGENT}`]);
    assert.deepEqual([result.exclusive, result.proposerBlocked], [false, false]);
    assert.match(result.findings[0].fix, /^Remove (Cluster)?RoleBinding /);
    return result.findings[0];
  }

  /** The API server learns of a grant a moment after it is stored. */
  const agent = (method, path, body) =>
    until(async () => (await cluster.call(cluster.tokens.agent, method, path, body)).ok, `${method} ${path}`);
  const agentCreates = (wanted) => until(async () => (await cluster.post(cluster.tokens.agent, wanted)).ok);

  async function isDeleted(doomed) {
    const { code, metadata } = await cluster.get(pathOf(doomed));
    return code === 404 || Boolean(metadata.deletionTimestamp);
  }
  const deleted = (doomed, timeout) => until(() => isDeleted(doomed), `the deletion of ${pathOf(doomed)}`, timeout);
  const pods = async () => (await cluster.get(pathOf(local('v1', 'Pod', '')))).items;
  const anotherPod = () => until(async () => (await pods()).length > 1, 'another pod');

  // Kubernetes waits over a minute before it deletes the pod of a deleted node, so that test begins here.
  let stranded;
  before(async () => {
    cluster = await Cluster.start({ definitions: [RELEASES] });
    [provider] = kubernetesDomain(cluster.equip(scratch())).providers;
    await deploy();
    const host = await create(node());
    await place(host);
    await allow(AGENT, undefined, rule('delete', '', 'nodes'));
    stranded = { pod, audit: await attest() };
    await agent('DELETE', pathOf(host));
    await withdraw();
  });
  beforeEach(deploy);
  afterEach(withdraw);
  after(() => cluster?.stop());

  describe('an autoscaler', () => {
    const rival = () => `autoscaler-present HorizontalPodAutoscaler ${home.metadata.name}/rival`;

    for (const [apiVersion, kind] of [
      ['apps/v1', 'deployment'],
      ['apps/v1beta1', 'Deployment'],
      ['apps/v9', 'deployment'],
    ]) {
      it(`scales the target as ${apiVersion} ${kind}`, async () => {
        await create(autoscaler(home.metadata.name, { apiVersion, kind, name: 'route-planner' }));
        assert.deepEqual(blocking(await attest()), [rival()]);
        await until(async () => (await cluster.get(pathOf(target))).spec.replicas === 3);
      });
    }

    for (const [apiVersion, kind] of [
      ['apps/v1', 'deployments'],
      ['apps/v1', 'DEPLOYMENT'],
      ['extensions/v1beta1', 'Deployment'],
    ]) {
      it(`is reported as ${apiVersion} ${kind}, though this release cannot resolve that`, async () => {
        const made = await create(autoscaler(home.metadata.name, { apiVersion, kind, name: 'route-planner' }));
        assert.deepEqual(blocking(await attest()), [rival()]);
        await until(async () => JSON.stringify(await cluster.get(pathOf(made))).includes('FailedGetScale'));
      });
    }

    it("scales the target's ReplicaSet", async () => {
      const reference = { apiVersion: 'apps/v1', kind: 'replicaset', name: replicaSet.metadata.name };
      await create(autoscaler(home.metadata.name, reference));
      assert.deepEqual(blocking(await attest()), [rival()]);
      // The Deployment scales it back at once, so the evidence is the autoscaler's own.
      await until(async () => (await cluster.get(pathOf(autoscaler(home.metadata.name)))).status.lastScaleTime);
    });
  });

  describe('an absent owner', () => {
    it('deletes the target, set by deployments/status', async () => {
      await opens('parent', home, rule('patch', 'apps', 'deployments/status', 'route-planner'));
      await agent('PATCH', `${pathOf(target)}/status`, { metadata: ABSENT_OWNER });
      await deleted(target);
    });

    for (const subresource of ['', '/status', '/finalize']) {
      it(`deletes its namespace, set by namespaces${subresource}`, async () => {
        await opens('parent', home, rule('update', '', `namespaces${subresource}`, home.metadata.name));
        await agent('PUT', pathOf(home) + subresource, { ...home, metadata: { ...home.metadata, ...ABSENT_OWNER } });
        await deleted(home);
      });
    }

    it('deletes its ReplicaSet, set by replicasets/status', async () => {
      await opens('dependent', home, rule('patch', 'apps', 'replicasets/status'));
      // With labels that still matched, the Deployment would adopt the ReplicaSet again.
      await agent('PATCH', `${pathOf(replicaSet)}/status`, { metadata: { ...ABSENT_OWNER, labels: { app: 'none' } } });
      await deleted(pod);
    });

    it('deletes a node, set by nodes/status', async () => {
      const host = await create(node());
      await opens('eviction', undefined, rule('patch', '', 'nodes/status'));
      await agent('PATCH', `${pathOf(host)}/status`, { metadata: ABSENT_OWNER });
      await deleted(host);
    });

    it('is not stored by the other subresources', async () => {
      await allow(AGENT, home, rule('patch', '', 'pods/resize'));
      assert.deepEqual(blocking(await attest()), []);
      for (const [owned, subresource] of [
        [pod, 'resize'],
        [pod, 'ephemeralcontainers'],
        [pod, 'status'],
        [target, 'scale'],
      ]) {
        const path = `${pathOf(owned)}/${subresource}`;
        assert.ok((await cluster.call(cluster.tokens.admin, 'PATCH', path, { metadata: ABSENT_OWNER })).ok, path);
        assert.deepEqual((await cluster.get(pathOf(owned))).metadata.ownerReferences, owned.metadata.ownerReferences);
      }
    });
  });

  describe('an owner', () => {
    const configMap = (name, metadata) => create(local('v1', 'ConfigMap', name, { metadata }));

    /** Makes `owner` own an object, and lets the auditor read all owners. */
    async function own(owned, owner, spelling) {
      await allow(AUDITOR, undefined, rule('get', '', 'configmaps,services'));
      await allow(AUDITOR, undefined, rule('get', RBAC, 'clusterroles'));
      await allow(AUDITOR, undefined, rule('get', 'example.com', 'releases'));
      await change(owned, { metadata: ownedBy(owner, spelling) });
      await passes();
    }

    for (const spelling of [{ kind: 'ConfigMap' }, { kind: 'configmap' }, { apiVersion: '/v1' }]) {
      it(`takes the target with it, named with ${Object.values(spelling)}`, async () => {
        const owner = await configMap('release');
        await own(target, owner, spelling);
        const { message } = await opens('owner', home, rule('delete', '', 'configmaps', 'release'));
        assert.match(message, /ConfigMap fleet-\d+\/release, which owns Deployment fleet-\d+\/route-planner/);
        await agent('DELETE', pathOf(owner));
        await deleted(target);
      });
    }

    it('is given an absent owner through its status', async () => {
      const owner = await create(local('v1', 'Service', 'front', { spec: { clusterIP: 'None' } }));
      await own(target, owner);
      await opens('owner', home, rule('patch', '', 'services/status'));
      await agent('PATCH', `${pathOf(owner)}/status`, { metadata: ABSENT_OWNER });
      await deleted(target);
    });

    it('has a cluster-scoped owner, which a RoleBinding does not reach', async () => {
      const top = await create(role('top', undefined, []));
      await own(target, await configMap('release', ownedBy(top)));
      await allow(AGENT, home, rule('patch', RBAC, 'clusterroles', 'top'));
      assert.deepEqual(blocking(await attest()), []);
      await opens('owner', undefined, rule('patch', RBAC, 'clusterroles', 'top'));
      await agent('PATCH', pathOf(top), { metadata: ABSENT_OWNER });
      await deleted(target);
    });

    it("is another namespace, which owns the target's", async () => {
      const parent = await create(namespace('parent'));
      await own(home, parent);
      await opens('owner', parent, rule('delete', '', 'namespaces'));
      await agent('DELETE', pathOf(parent));
      await deleted(target, 90_000);
    });

    it('is a custom resource, which goes with its definition', async () => {
      await own(target, await create(local('example.com/v1', 'Release', 'current')));
      await opens('owner', undefined, rule('delete', 'apiextensions.k8s.io', 'customresourcedefinitions'));
      await agent('DELETE', pathOf(RELEASES));
      await deleted(target, 90_000);
    });

    it('takes a node with it', async () => {
      const claim = await create(role('claim', undefined, []));
      const host = await create(node());
      await own(host, claim);
      await opens('owner', undefined, rule('delete', RBAC, 'clusterroles', 'claim'));
      await agent('DELETE', pathOf(claim));
      await deleted(host);
    });

    it('fails the audit while the auditor cannot read it, or its kind is unknown', async () => {
      const owner = await create(local('v1', 'Secret', 'release'));
      await change(target, { metadata: ownedBy(owner) });
      const result = await attest();
      assert.deepEqual(blocking(result), ['owner-unverified Secret release']);
      assert.match(result.findings[0].message, /cannot get resource "secrets"/);
      await change(target, { metadata: ownedBy(owner, { apiVersion: 'unknown.example.com/v1' }) });
      assert.deepEqual(blocking(await attest()), ['owner-unverified Secret release']);
    });

    it('is not reached from another namespace, by its name or by a reference to the target', async () => {
      await own(target, await configMap('release'));
      const other = await create(namespace('other'));
      await allow(AGENT, other, rule('*', '', 'configmaps'));
      assert.deepEqual(blocking(await attest()), []);
      const namesake = object('v1', 'ConfigMap', 'release', 'other', { metadata: ownedBy(target) });
      await agentCreates(namesake);
      await deleted(namesake);
      for (const kept of [target, replicaSet, pod]) assert.equal(await isDeleted(kept), false);
    });
  });

  describe("the target's ReplicaSet", () => {
    for (const subresource of ['', '/scale']) {
      it(`is scaled by replicasets${subresource}`, async () => {
        await opens('dependent', home, rule('patch', 'apps', `replicasets${subresource}`));
        // The Deployment scales it back, and may be quicker than the ReplicaSet's controller.
        await until(async () => {
          await agent('PATCH', pathOf(replicaSet) + subresource, { spec: { replicas: 0 } });
          return isDeleted(pod);
        });
      });
    }

    it('is deleted', async () => {
      await opens('dependent', home, rule('deletecollection', 'apps', 'replicasets'));
      await agent('DELETE', pathOf(local('apps/v1', 'ReplicaSet', '')));
      await deleted(pod);
    });

    it('is joined by one that the target adopts', async () => {
      await opens('dependent', home, rule('create', 'apps', 'replicasets'));
      const { selector, template } = target.spec;
      const twin = local('apps/v1', 'ReplicaSet', 'a-twin', {
        metadata: { labels: selector.matchLabels },
        spec: { replicas: 3, selector, template },
      });
      await agentCreates(twin);
      const owners = await until(async () => (await cluster.get(pathOf(twin))).metadata.ownerReferences);
      assert.equal(owners[0].uid, target.metadata.uid);
    });
  });

  describe("the target's pod", () => {
    it('is deleted', async () => {
      await opens('dependent', home, rule('delete', '', 'pods'));
      await agent('DELETE', pathOf(pod));
      await deleted(pod);
    });

    it('is evicted', async () => {
      await opens('dependent', home, rule('create', '', 'pods/eviction'));
      await agent('POST', `${pathOf(pod)}/eviction`, local('policy/v1', 'Eviction', pod.metadata.name));
      await deleted(pod);
    });

    it('is replaced, once pods/status takes its labels', async () => {
      await opens('dependent', home, rule('patch', '', 'pods/status'));
      await agent('PATCH', `${pathOf(pod)}/status`, { metadata: { labels: { app: 'none' } } });
      await anotherPod();
    });

    it('is displaced by a pod with its labels', async () => {
      await opens('pod', home, rule('create', '', 'pods'));
      const metadata = { labels: pod.metadata.labels, annotations: COSTLY };
      await agentCreates(local('v1', 'Pod', 'twin', { metadata, spec: POD }));
      await deleted(pod);
    });

    it('is displaced by a pod that another workload lets go', async () => {
      await opens('workload', home, rule('create,patch', '', 'replicationcontrollers'));
      const metadata = { labels: { ...pod.metadata.labels, round: 'first' }, annotations: COSTLY };
      const workload = local('v1', 'ReplicationController', 'twin', { spec: { template: { metadata, spec: POD } } });
      await agentCreates(workload);
      await anotherPod();
      const next = { round: 'second' };
      await agent('PATCH', pathOf(workload), { spec: { selector: next, template: { metadata: { labels: next } } } });
      await deleted(pod);
    });

    for (const resource of ['pods/binding', 'bindings']) {
      it(`is placed on a tainted node by ${resource}`, async () => {
        const host = await create(node(TAINTED));
        await opens('dependent', home, rule('create', '', resource));
        if (resource === 'bindings') await agentCreates(placement(host));
        else await agent('POST', `${pathOf(pod)}/binding`, placement(host));
        await deleted(pod);
      });
    }

    it('is evicted from a node that is given a taint', async () => {
      const host = await create(node());
      await place(host);
      await opens('eviction', undefined, rule('patch', '', 'nodes'));
      await agent('PATCH', pathOf(host), TAINTED);
      await deleted(pod);
    });

    it('is evicted from a node that is created with a taint', async () => {
      const host = node(TAINTED);
      await place(host);
      await opens('eviction', undefined, rule('create', '', 'nodes'));
      await agentCreates(host);
      await deleted(pod);
    });

    it('is deleted after its node', async () => {
      assert.deepEqual(blocking(stranded.audit), [`route-eviction ${AGENT}`]);
      await deleted(stranded.pod, 110_000);
    });
  });
});
