import type { Api } from './api.js';
import { rbacGroupsOf, serviceAccountOf } from './names.js';
import type { Owner } from './owners.js';
import type { AccessQuery } from './reach.js';
import { namespaceOf } from './routes.js';

/** A user that nothing is bound to. What it may do, anyone may. */
export const STRANGER = 'interlock:stranger';

/** The API server's own answer, from all of its authorizers, on whether a user may do one thing. */
export interface AccessReview {
  user: string;
  code: string;
  what: string;
  allowed: boolean;
  /** Set when an authorizer could not tell. */
  error?: string;
}

export interface AccessReviews {
  /** Whether the adapter can scale the target. */
  adapter: AccessReview;
  others: AccessReview[];
}

type Place = { namespace?: string; name?: string };
type Probe = [route: string, verb: string, group: string, resource: string, place: Place | undefined];
type Answer = { status?: { allowed?: unknown; evaluationError?: string } } | null;

/** Asks whether the adapter can scale the target, and whether a stranger or a proposer can as well. */
export async function reviewTarget(api: Api, query: AccessQuery): Promise<AccessReviews> {
  const probes = probesOf(query).filter(hasPlace);
  const scale = probes[0] as Probe;
  const adapter = await ask(api, query, query.adapter, scale);
  const stranger = await ask(api, query, STRANGER, scale);
  return { adapter, others: [stranger, ...(await askOfProposers(api, query, probes))] };
}

/** Asks whether a proposer can delete or change an owner. */
export async function reviewOwners(api: Api, query: AccessQuery, owners: Owner[]): Promise<AccessReview[]> {
  const reviews: AccessReview[] = [];
  for (const owner of owners) {
    const place = { namespace: namespaceOf(owner), name: owner.name };
    const probes = ['delete', 'patch'].map((verb): Probe => ['owner', verb, owner.group, owner.resource, place]);
    reviews.push(...(await askOfProposers(api, query, probes)));
  }
  return reviews;
}

/** A probe of the adapter's own namespace or account has no place where the adapter has none. */
function hasPlace([_route, _verb, _group, _resource, place]: Probe): boolean {
  return place !== undefined;
}

async function askOfProposers(api: Api, query: AccessQuery, probes: Probe[]): Promise<AccessReview[]> {
  const reviews: AccessReview[][] = [];
  for (const proposer of query.proposers) {
    reviews.push(await Promise.all(probes.map((probe) => ask(api, query, proposer, probe))));
  }
  return reviews.flat();
}

/** The shortest routes. RBAC is read in full elsewhere: these are for authorizers that cannot be listed. */
function probesOf({ target, adapter, configuration }: AccessQuery): Probe[] {
  const account = serviceAccountOf(adapter);
  const namespace = account?.namespace ?? configuration.adapter_namespace;
  const home = namespace ? { namespace } : undefined;
  const beside = { namespace: target.namespace };
  const itsNamespace = { namespace: target.namespace, name: target.namespace };
  return [
    ['direct', 'patch', 'apps', 'deployments/scale', target],
    ['direct', 'update', 'apps', 'deployments/scale', target],
    ['parent', 'patch', 'apps', 'deployments', target],
    ['parent', 'update', 'apps', 'deployments', target],
    ['parent', 'delete', 'apps', 'deployments', target],
    ['parent', 'patch', 'apps', 'deployments/status', target],
    ['parent', 'update', 'apps', 'deployments/status', target],
    ['parent', 'delete', '', 'namespaces', itsNamespace],
    ['parent', 'patch', '', 'namespaces', itsNamespace],
    ['parent', 'patch', '', 'namespaces/status', itsNamespace],
    ['parent', 'update', '', 'namespaces/finalize', itsNamespace],
    ['dependent', 'patch', 'apps', 'replicasets', beside],
    ['dependent', 'delete', '', 'pods', beside],
    ['pod', 'create', '', 'pods', beside],
    ['eviction', 'patch', '', 'nodes', {}],
    ['autoscaler', 'create', 'autoscaling', 'horizontalpodautoscalers', beside],
    ['impersonate', 'impersonate', '', account ? 'serviceaccounts' : 'users', account ?? { name: adapter }],
    ['bind', 'bind', 'rbac.authorization.k8s.io', 'clusterroles', beside],
    ['escalate', 'escalate', 'rbac.authorization.k8s.io', 'roles', beside],
    ['token', 'create', '', 'serviceaccounts/token', account],
    ['secret', 'get', '', 'secrets', home],
    ['pod', 'create', '', 'pods', home],
    ['exec', 'create', '', 'pods/exec', home],
    ['workload', 'create', 'apps', 'deployments', home],
  ];
}

async function ask(api: Api, { configuration }: AccessQuery, user: string, probe: Probe): Promise<AccessReview> {
  const [route, verb, group, path, place] = probe;
  const [resource, subresource] = path.split('/');
  const answer = await api.call<Answer>('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', {
    spec: {
      user,
      groups: rbacGroupsOf(user, configuration.memberships),
      resourceAttributes: { group, resource, subresource, verb, ...place },
    },
  });
  const { allowed, evaluationError } = answer?.status ?? {};
  if (typeof allowed !== 'boolean') throw new Error('the API server answered an access review with no verdict');
  const what = [verb, path, place?.name, place?.namespace && `in ${place.namespace}`].filter(Boolean).join(' ');
  return { user, code: `route-${route}`, what, allowed, error: allowed ? undefined : evaluationError };
}
