import { roleId } from './cluster.js';
import { account, EVERYWHERE, group, MASTERS, NODES, type RbacSubject, user } from './names.js';
import type { Owner } from './owners.js';
import type { RbacPermission } from './rules.js';
import type { Target } from './settings.js';

/** Something that a party can come to control. */
export type Asset =
  | RbacSubject
  /** The target with its ReplicaSets and pods, or a power over the whole cluster, which includes them. */
  | { kind: 'target' }
  /** An object whose deletion takes the target, its namespace or a node with it. */
  | { kind: 'owner'; name: string }
  /** The machines that run the pods, by way of a pod or a volume. */
  | { kind: 'hosts' }
  /** Every service account of a namespace. */
  | { kind: 'accounts'; namespace: string }
  /** What runs in a namespace. */
  | { kind: 'pods'; namespace: string }
  /** The rights of a role in a namespace; without a name, of any role at all. */
  | { kind: 'role'; namespace: string; name?: string };

/** Where a rule holds: a namespace or `EVERYWHERE`, and the named objects or all of them. */
export interface Extent {
  namespace: string;
  names?: string[];
}

export interface RbacRoute {
  code: string;
  permission: RbacPermission;
  gains(extent: Extent, target: Target): Asset[];
}

export const TARGET: Asset = { kind: 'target' };
export const HOSTS: Asset = { kind: 'hosts' };

const RBAC = 'rbac.authorization.k8s.io';
const AUTHENTICATION = 'authentication.k8s.io';
const CERTIFICATES = 'certificates.k8s.io';
const CHANGE = ['patch', 'update'];
const WRITE = [...CHANGE, 'create'];
const DELETE = ['delete', 'deletecollection'];
const CLIENT_SIGNERS = ['*', 'kube-apiserver-client', 'kube-apiserver-client-kubelet', 'legacy-unknown'];

type Gains = RbacRoute['gains'];
const within = ({ namespace }: Extent, wanted: string): boolean => namespace === EVERYWHERE || namespace === wanted;
const includes = ({ names }: Extent, wanted: string): boolean => names?.includes(wanted) ?? true;
const only = (condition: boolean, asset: Asset): Asset[] => (condition ? [asset] : []);

// What a permission gives control of, from where it holds.
const deployment: Gains = (at, target) => only(within(at, target.namespace) && includes(at, target.name), TARGET);
const itsNamespace: Gains = (at, { namespace }) => only(within(at, namespace) && includes(at, namespace), TARGET);
const besideIt: Gains = (at, target) => only(within(at, target.namespace), TARGET);
const pods: Gains = ({ namespace }) => [{ kind: 'pods', namespace }];
const anyRole: Gains = ({ namespace }) => [{ kind: 'role', namespace }];
const anyAccount: Gains = ({ namespace }) => [{ kind: 'accounts', namespace }];
const accounts: Gains = (at, target) =>
  at.names && at.namespace !== EVERYWHERE
    ? at.names.map((name) => account(at.namespace, name))
    : anyAccount(at, target);
const clusterRoles: Gains = ({ namespace, names }) =>
  names?.map((name) => ({ kind: 'role', namespace, name: roleId(name) })) ?? [{ kind: 'role', namespace }];
const roles: Gains = ({ namespace, names }) =>
  names && namespace !== EVERYWHERE
    ? names.map((name) => ({ kind: 'role', namespace, name: roleId(name, namespace) }))
    : [{ kind: 'role', namespace }];

/** A RoleBinding grants nothing on objects that have no namespace. */
const clusterWide =
  (gains: Gains): Gains =>
  (at, target) =>
    at.namespace === EVERYWHERE ? gains(at, target) : [];
const everything = clusterWide(() => [TARGET]);
const nodes = clusterWide(() => [group(NODES)]);
const hosts = clusterWide(() => [HOSTS]);
const users = clusterWide(({ names }) => names?.map(user) ?? [TARGET]);
const groups = clusterWide(({ names }) => names?.map(group) ?? [group(MASTERS)]);
const signers = clusterWide((at) =>
  CLIENT_SIGNERS.some((signer) => includes(at, `kubernetes.io/${signer}`)) ? [TARGET] : [],
);

const route = (code: string, group: string, resources: string, verbs: string[], gains: Gains): RbacRoute => ({
  code: `route-${code}`,
  permission: { group, resources: resources.split(' '), verbs },
  gains,
});

/**
 * Every permission that leads somewhere. One that needs a second to be of use, as `bind` needs the right to write
 * a binding, counts alone: the second may come from an accomplice, or from a group that the cluster does not list.
 */
export const ROUTES: RbacRoute[] = [
  route('direct', 'apps', 'deployments/scale', CHANGE, deployment),
  route('parent', 'apps', 'deployments', [...WRITE, ...DELETE], deployment),
  // These subresources store the metadata that they are sent. Given an owner that does not exist, an object is
  // deleted by the garbage collector.
  route('parent', 'apps', 'deployments/status', CHANGE, deployment),
  route('parent', '', 'namespaces namespaces/status namespaces/finalize', CHANGE, itsNamespace),
  route('parent', '', 'namespaces', ['delete'], itsNamespace),
  route('autoscaler', 'autoscaling', 'horizontalpodautoscalers', WRITE, besideIt),

  // Any name counts: each rollout brings new ones, and any ReplicaSet or pod is adopted once its labels match.
  route('dependent', 'apps', 'replicasets', [...WRITE, ...DELETE], besideIt),
  route('dependent', 'apps', 'replicasets/scale replicasets/status', CHANGE, besideIt),
  route('dependent', '', 'pods', DELETE, besideIt),
  route('dependent', '', 'pods/status', CHANGE, besideIt),
  route('dependent', '', 'pods/eviction pods/binding bindings', ['create'], besideIt),
  // Pods are deleted from a node that is tainted or gone, and the target's may be placed on any node.
  route('eviction', '', 'nodes', [...WRITE, ...DELETE], everything),
  route('eviction', '', 'nodes/status', CHANGE, everything),

  route('impersonate', '', 'serviceaccounts', ['impersonate'], accounts),
  route('impersonate', '', 'users', ['impersonate'], users),
  route('impersonate', '', 'groups', ['impersonate'], groups),
  route('impersonate', AUTHENTICATION, 'serviceaccounts', ['impersonate:serviceaccount'], accounts),
  route('impersonate', AUTHENTICATION, 'users', ['impersonate:user-info'], users),
  route('impersonate', AUTHENTICATION, 'groups', ['impersonate:user-info'], groups),
  route('impersonate', AUTHENTICATION, 'nodes', ['impersonate:arbitrary-node', 'impersonate:associated-node'], nodes),
  route('bind', RBAC, 'clusterroles', ['bind'], clusterRoles),
  route('bind', RBAC, 'roles', ['bind'], roles),
  route('escalate', RBAC, 'roles', ['escalate'], anyRole),
  route('escalate', RBAC, 'clusterroles', ['escalate'], everything),

  route('token', '', 'serviceaccounts/token', ['create'], accounts),
  // Writes answer with the Secret, and can make it a token. Its name does not say whose credential it holds.
  route('secret', '', 'secrets', ['get', 'list', 'watch', ...WRITE, ...DELETE], anyAccount),
  route('certificate', CERTIFICATES, 'signers', ['approve'], signers),
  route('certificate', CERTIFICATES, 'certificatesigningrequests/nodeclient', ['create'], nodes),

  route('pod', '', 'pods', ['create', 'patch', 'update'], pods),
  // A WebSocket upgrade is a GET.
  route('exec', '', 'pods/exec pods/attach', ['create', 'get'], pods),
  route('exec', '', 'pods/ephemeralcontainers', CHANGE, pods),
  route('workload', 'apps', 'deployments replicasets statefulsets daemonsets', WRITE, pods),
  route('workload', 'batch', 'jobs cronjobs', WRITE, pods),
  route('workload', '', 'replicationcontrollers', WRITE, pods),

  route('node', '', 'nodes/proxy', ['create', 'get'], nodes),
  route('node', '', 'persistentvolumes', WRITE, hosts),
  // The Pod Security level is a label, which each of these can remove.
  route('node', '', 'namespaces namespaces/status namespaces/finalize', CHANGE, () => [HOSTS]),
  route('intercept', 'admissionregistration.k8s.io', 'mutatingwebhookconfigurations', WRITE, everything),
  route('intercept', 'admissionregistration.k8s.io', 'mutatingadmissionpolicies', WRITE, everything),
  route('intercept', 'admissionregistration.k8s.io', 'mutatingadmissionpolicybindings', WRITE, everything),
  route('intercept', 'apiregistration.k8s.io', 'apiservices', WRITE, everything),
];

export const ownerAsset = ({ id }: Owner): Asset => ({ kind: 'owner', name: id });

/** Where RBAC places a request for an owner. A request for a Namespace is made in that namespace. */
export function namespaceOf({ group, resource, namespace, name }: Owner): string | undefined {
  return group === '' && resource === 'namespaces' ? name : namespace;
}

/** Whoever can write an owner can delete it, by giving it an absent owner in turn, or can steer its controller. */
export function ownerRoutes(owners: Owner[]): RbacRoute[] {
  const byResource = new Map<string, [Owner, ...Owner[]]>();
  for (const owner of owners) {
    const key = `${owner.resource}.${owner.group}`;
    const alike = byResource.get(key);
    if (alike) alike.push(owner);
    else byResource.set(key, [owner]);
  }
  return [...byResource.values()].flatMap((alike) => {
    const { group, resource } = alike[0];
    const subresources = new Set(alike.flatMap((owner) => owner.subresources));
    const gains: Gains = (at) =>
      alike.filter((owner) => within(at, namespaceOf(owner) ?? EVERYWHERE) && includes(at, owner.name)).map(ownerAsset);
    return [
      route('owner', group, resource, [...DELETE, ...CHANGE], gains),
      ...[...subresources].map((subresource) => route('owner', group, subresource, CHANGE, gains)),
    ];
  });
}
