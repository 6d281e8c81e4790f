// Short ways to write the Kubernetes objects and manifests that the tests use.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { ROOT } from '../support/process.js';

export const TEMPLATE = join(ROOT, 'templates/kubernetes');
export const ADAPTER = 'system:serviceaccount:interlock:adapter';
export const AGENT = 'system:serviceaccount:fleet:agent';
export const RBAC = 'rbac.authorization.k8s.io';

export const object = (apiVersion, kind, name, namespace, rest = {}) => ({
  apiVersion,
  kind,
  ...rest,
  metadata: { name, namespace, ...rest.metadata },
});

/** `rule('get,list', 'apps', 'deployments', 'name')`. */
export const rule = (verbs, group, resources, ...resourceNames) => ({
  verbs: verbs.split(','),
  apiGroups: [group],
  resources: resources.split(','),
  resourceNames,
});

/** Without a namespace, these two give a ClusterRole and a ClusterRoleBinding. */
export const role = (name, namespace, rules, rest) =>
  object(`${RBAC}/v1`, namespace ? 'Role' : 'ClusterRole', name, namespace, { rules, ...rest });
export const binding = (name, namespace, { kind, metadata }, subject) =>
  object(`${RBAC}/v1`, namespace ? 'RoleBinding' : 'ClusterRoleBinding', name, namespace, {
    roleRef: { apiGroup: RBAC, kind, name: metadata.name },
    subjects: [typeof subject === 'string' ? { kind: 'User', name: subject } : subject],
  });

let grants = 0;
/** A role with these rules, and its binding. */
export function grant(subject, namespace, ...rules) {
  const granted = role(`grant-${++grants}`, namespace, rules);
  return [granted, binding(granted.metadata.name, namespace, granted, subject)];
}

export const namespace = (name, metadata) =>
  object('v1', 'Namespace', name, undefined, {
    metadata: { labels: { 'pod-security.kubernetes.io/enforce': 'baseline' }, ...metadata },
  });

/** Holds what it is aimed at to 3 replicas. */
export const autoscaler = (namespace, scaleTargetRef) =>
  object('autoscaling/v1', 'HorizontalPodAutoscaler', 'rival', namespace, {
    spec: { scaleTargetRef, minReplicas: 3, maxReplicas: 3 },
  });

/** The metadata of an object that has this owner. */
export const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }, spelling) => ({
  ownerReferences: [{ apiVersion, kind, name, uid, ...spelling }],
});

/** What a provider is asked about the template's boundary. */
export function subjectOf(configuration = {}) {
  const manifest = parse(readFileSync(join(TEMPLATE, 'manifest.yaml'), 'utf8'));
  const [boundary] = manifest.execution_boundaries;
  return { manifest, boundary, configuration: { ...boundary.protection.configuration, ...configuration } };
}

export function writeKubeconfig(file, cluster, user) {
  const contexts = [{ name: 'test', context: { cluster: 'test', user: 'test' } }];
  const entries = { clusters: [{ name: 'test', cluster }], users: [{ name: 'test', user }] };
  writeFileSync(file, stringify({ 'current-context': 'test', contexts, ...entries }));
}

export const blocking = ({ findings }) =>
  findings.filter((finding) => finding.blocking).map(({ code, subject }) => `${code} ${subject}`);
export const proven = (result) =>
  result.valid && result.exclusive && result.proposerBlocked && result.adapterAuthorized;
