// A real control plane on loopback, with no kubelet: etcd, kube-apiserver and kube-controller-manager.
import assert from 'node:assert/strict';
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { parseAllDocuments } from 'yaml';
import { condaEnvironment } from '../../scripts/conda.js';
import { scratch, start, until } from '../support/process.js';
import { TEMPLATE, writeKubeconfig } from './objects.js';

export const DEPLOYMENT = '/apis/apps/v1/namespaces/fleet/deployments/route-planner';

const CONTROLLERS = [
  'clusterrole-aggregation',
  'serviceaccount-token',
  'deployment',
  'replicaset',
  'replicationcontroller',
  'horizontalpodautoscaling',
  'garbagecollector',
  'namespace',
  'podgc',
  'nodelifecycle',
  'taint-eviction-controller',
];

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

const collectionOf = ({ apiVersion, kind, metadata: { namespace } }) =>
  `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}${namespace ? `/namespaces/${namespace}` : ''}/${kind.toLowerCase()}s`;

export const pathOf = (object) => `${collectionOf(object)}/${object.metadata.name}`;

export class Cluster {
  #dir = scratch();
  #ca = join(this.#dir, 'apiserver.crt');
  #processes = [];
  tokens = { admin: randomUUID(), colleague: randomUUID() };

  /**
   * Starts a cluster and applies the template's rbac.yaml. `abac` is the policy of an authorizer beside RBAC.
   * `definitions` are created before the garbage collector starts, since it looks for new kinds only twice a minute.
   */
  static async start({ abac, definitions = [] } = {}) {
    const cluster = new Cluster();
    await cluster.#boot(abac, definitions);
    const documents = parseAllDocuments(readFileSync(join(TEMPLATE, 'rbac.yaml'), 'utf8'));
    await cluster.create(documents.map((document) => document.toJS()));
    for (const [name, namespace] of Object.entries({ agent: 'fleet', adapter: 'interlock', auditor: 'interlock' })) {
      cluster.tokens[name] = await cluster.mint(cluster.tokens.admin, namespace, name);
    }
    await until(async () => (await cluster.call(cluster.tokens.auditor, 'GET', '/api/v1/namespaces')).ok);
    return cluster;
  }

  async #boot(abac, definitions) {
    const bin = join(condaEnvironment('kubernetes', ['kubernetes-server=1.34', 'etcd']), 'bin');
    const run = (program, flags) => {
      const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
      // An empty environment: these programs would take settings, and another cluster, from it.
      this.#processes.push(start(join(bin, program), args, { cwd: this.#dir, env: {} }));
      return this.#processes.at(-1);
    };
    const write = (name, content) => writeFileSync(join(this.#dir, name), content);
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    write('accounts.key', privateKey.export({ type: 'sec1', format: 'pem' }));
    write('tokens.csv', `${this.tokens.admin},admin,1,system:masters\n${this.tokens.colleague},colleague,2,staff\n`);
    const policy = { apiVersion: 'abac.authorization.kubernetes.io/v1beta1', kind: 'Policy', spec: abac };
    write('abac.jsonl', JSON.stringify(policy));

    const [client, peer, secure] = (await freePorts(3)).map((port) => `127.0.0.1:${port}`);
    this.server = `https://${secure}`;
    run('etcd', {
      'listen-client-urls': `http://${client}`,
      'advertise-client-urls': `http://${client}`,
      'listen-peer-urls': `http://${peer}`,
      'initial-advertise-peer-urls': `http://${peer}`,
      'initial-cluster': `default=http://${peer}`,
    });
    this.apiserver = run('kube-apiserver', {
      'etcd-servers': `http://${client}`,
      'bind-address': '127.0.0.1',
      'advertise-address': '127.0.0.1',
      'endpoint-reconciler-type': 'none',
      'secure-port': new URL(this.server).port,
      'cert-dir': '.',
      'token-auth-file': 'tokens.csv',
      'authorization-mode': abac ? 'Node,RBAC,ABAC' : 'Node,RBAC',
      ...(abac && { 'authorization-policy-file': 'abac.jsonl' }),
      'allow-privileged': true,
      'service-account-issuer': this.server,
      'service-account-key-file': 'accounts.key',
      'service-account-signing-key-file': 'accounts.key',
      'service-cluster-ip-range': '10.0.0.0/24',
    });
    const ready = async () => {
      assert.equal(this.apiserver.exitCode, null, this.apiserver.output);
      return existsSync(this.#ca) && (await this.call(this.tokens.admin, 'GET', '/readyz').catch(() => ({}))).ok;
    };
    await until(ready, 'the API server', 100_000);
    await this.create(definitions);
    this.kubeconfig(join(this.#dir, 'admin.kubeconfig'), 'admin');
    run('kube-controller-manager', {
      kubeconfig: 'admin.kubeconfig',
      controllers: CONTROLLERS.join(),
      'kube-api-qps': 500,
      'service-account-private-key-file': 'accounts.key',
      'horizontal-pod-autoscaler-sync-period': '1s',
      'leader-elect': false,
      'secure-port': 0,
    });
  }

  stop() {
    return Promise.all(this.#processes.map((process) => process.stop('SIGKILL')));
  }

  kubeconfig(file, who) {
    writeKubeconfig(file, { server: this.server, 'certificate-authority': this.#ca }, { token: this.tokens[who] });
  }

  /** Writes the kubeconfigs that the template's manifest names. */
  equip(dir) {
    for (const who of ['adapter', 'auditor']) this.kubeconfig(join(dir, `${who}.kubeconfig`), who);
    return dir;
  }

  async call(token, method, path, body, more = {}) {
    const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
    const headers = { authorization: `Bearer ${token}`, 'content-type': type, ...more };
    const sent = request(this.server + path, { method, headers, ca: readFileSync(this.#ca) });
    const [response] = await once(sent.end(body && JSON.stringify(body)), 'response');
    const answer = await text(response);
    const status = response.statusCode;
    return { status, ok: status < 300, body: answer.startsWith('{') ? JSON.parse(answer) : answer };
  }

  get = async (path) => (await this.call(this.tokens.admin, 'GET', path)).body;
  post = (token, object) => this.call(token, 'POST', collectionOf(object), object);
  scale = (token, replicas, headers) =>
    this.call(token, 'PATCH', `${DEPLOYMENT}/scale`, { spec: { replicas } }, headers);
  replicas = async () => (await this.get(DEPLOYMENT)).spec.replicas;

  async mint(token, namespace, name) {
    const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
    return (await this.call(token, 'POST', path, { spec: {} })).body.status.token;
  }

  async create(objects) {
    for (const object of objects) {
      const { ok, body } = await this.post(this.tokens.admin, object);
      assert.ok(ok, body.message);
    }
  }

  async remove(objects) {
    for (const object of objects) {
      await this.call(this.tokens.admin, 'DELETE', pathOf(object));
    }
  }
}
