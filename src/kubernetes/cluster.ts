import type { Api, Metadata } from './api.js';
import { account, EVERYWHERE, group, type RbacSubject, user } from './names.js';
import type { Reference } from './references.js';
import type { PolicyRule, Selector } from './rules.js';
import type { Target } from './settings.js';

export interface RbacRole {
  /** Such as `ClusterRole edit` or `Role fleet/scaler`. */
  id: string;
  rules: PolicyRule[];
  /** Only a ClusterRole has these two, for aggregation. */
  labels?: Map<string, string>;
  selectors?: Selector[];
}

export interface RbacBinding {
  id: string;
  namespace: string;
  role: string;
  subjects: RbacSubject[];
}

/** Who may do what in a cluster, and what scales by itself. */
export interface Cluster {
  roles: RbacRole[];
  bindings: RbacBinding[];
  /** The namespaces whose Pod Security level keeps a pod away from its node. */
  confined: Set<string>;
  /** The autoscalers in the target's namespace. */
  autoscalers: { name: string; scales: Reference }[];
}

type Item<T = object> = T & { metadata: Metadata };
type RoleItem = Item<{ rules?: PolicyRule[] | null; aggregationRule?: { clusterRoleSelectors?: Selector[] } }>;
type BindingItem = Item<{ roleRef: Reference; subjects?: (Reference & { namespace?: string })[] }>;
type AutoscalerItem = Item<{ spec: { scaleTargetRef: Reference } }>;

const RBAC = '/apis/rbac.authorization.k8s.io/v1';

export const roleId = (name: string, namespace?: string): string =>
  namespace ? `Role ${namespace}/${name}` : `ClusterRole ${name}`;

export async function readCluster(api: Api, target: Target): Promise<Cluster> {
  const [roles, clusterRoles, bindings, clusterBindings, confined, autoscalers] = await Promise.all([
    api.list(`${RBAC}/roles`, toRole),
    api.list(`${RBAC}/clusterroles`, toRole),
    api.list(`${RBAC}/rolebindings`, toBinding),
    api.list(`${RBAC}/clusterrolebindings`, toBinding),
    api.list('/api/v1/namespaces', ({ metadata: { name, labels } }: Item) =>
      ['baseline', 'restricted'].includes(labels?.['pod-security.kubernetes.io/enforce'] ?? '') ? [name] : [],
    ),
    api.list(
      `/apis/autoscaling/v1/namespaces/${target.namespace}/horizontalpodautoscalers`,
      (item: AutoscalerItem) => ({ name: item.metadata.name, scales: item.spec.scaleTargetRef }),
    ),
  ]);
  return {
    roles: roles.concat(clusterRoles),
    bindings: clusterBindings.concat(bindings),
    confined: new Set(confined.flat()),
    autoscalers,
  };
}

function toRole({ metadata: { name, namespace, labels }, rules, aggregationRule }: RoleItem): RbacRole {
  const role = { id: roleId(name, namespace), rules: rules ?? [] };
  if (namespace) return role;
  return { ...role, labels: new Map(Object.entries(labels ?? {})), selectors: aggregationRule?.clusterRoleSelectors };
}

function toBinding({ metadata: { name, namespace }, roleRef, subjects }: BindingItem): RbacBinding {
  return {
    id: namespace ? `RoleBinding ${namespace}/${name}` : `ClusterRoleBinding ${name}`,
    namespace: namespace ?? EVERYWHERE,
    role: roleId(roleRef.name, roleRef.kind === 'Role' ? namespace : undefined),
    subjects: (subjects ?? []).map((subject) => {
      if (subject.kind === 'ServiceAccount') return account(subject.namespace || namespace || '', subject.name);
      return subject.kind === 'Group' ? group(subject.name) : user(subject.name);
    }),
  };
}
