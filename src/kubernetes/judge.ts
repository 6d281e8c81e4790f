import type { Finding, Validation } from '../core/boundary/provider.js';
import type { Cluster } from './cluster.js';
import type { Family } from './family.js';
import { type ControlStep, describeAsset, inSlices, type Vertex } from './graph.js';
import { group, label, MASTERS, NODES, type RbacSubject, rbacGroupsOf, serviceAccountOf, user } from './names.js';
import { type AccessQuery, controlGraphOf } from './reach.js';
import { mayName } from './references.js';
import { type AccessReviews, STRANGER } from './reviews.js';
import type { Target } from './settings.js';

const MAX_STEPS_SHOWN = 16;
const DECLARE = 'declare it under configuration.administrators';

type SubjectFinding = Finding & { subject: string };

function finding(code: string, subject: string, message: string, fix: string, blocking = true): SubjectFinding {
  return { code, blocking, file: null, line: null, message, fix, subject };
}

/** Weighs what the roles and bindings allow, together with the API server's own answers. */
export async function judge(
  cluster: Cluster,
  family: Family,
  reviews: AccessReviews,
  query: AccessQuery,
): Promise<Validation> {
  const { writers, routes, administrators } = await survey(cluster, family, query);
  const explained = new Set(routes.map(({ subject }) => subject));
  for (const { user, code, what, allowed } of reviews.others) {
    if (!allowed || explained.has(user)) continue;
    explained.add(user);
    writers.add(user);
    const message = `The API server lets ${user === STRANGER ? 'any user' : user} ${what}.`;
    routes.push(finding(code, user, message, 'Withdraw that, in RBAC or in the authorizer that is beside it.'));
  }

  const autoscalers = autoscalerFindings(cluster, family, query.target);
  for (const { subject } of autoscalers) writers.add(subject);

  const unverified = family.unverified.map(({ id, owns, reason }) => {
    const message = `${id} owns ${owns}, and who can delete it is unknown: ${reason}`;
    return finding('owner-unverified', id, message, 'Let the auditor get it, or remove the owner reference.');
  });

  const failed = [reviews.adapter, ...reviews.others].filter(({ error }) => error);
  const doubts = new Map(failed.map((each) => [each.user, each]));
  const inconclusive = [...doubts.values()].map(({ user, what, error }) => {
    const message = `The API server could not tell whether ${user} can ${what}: ${error}`;
    return finding('review-inconclusive', user, message, 'Repair the binding or the authorizer that it names.');
  });

  const { user: adapter, allowed: adapterAuthorized, what } = reviews.adapter;
  const unauthorized = finding(
    'adapter-unauthorized',
    adapter,
    `${adapter} cannot ${what}.`,
    'Bind it to such a Role.',
  );
  if (!adapterAuthorized) writers.delete(adapter);

  const valid = inconclusive.length === 0 && unverified.length === 0;
  return {
    valid,
    exclusive: valid && routes.length === 0 && autoscalers.length === 0,
    proposerBlocked: valid && ![STRANGER, ...query.proposers].some((name) => explained.has(name)),
    adapterAuthorized,
    writers: [...writers].sort(),
    findings: [
      ...inconclusive,
      ...unverified,
      ...routes,
      ...autoscalers,
      ...(adapterAuthorized ? [] : [unauthorized]),
      ...administrators,
    ],
    assumptions: assumptions(query),
  };
}

/** The autoscalers that are aimed at the target, at one of its ReplicaSets or at one of its owners. */
function autoscalerFindings({ autoscalers }: Cluster, family: Family, target: Target): SubjectFinding[] {
  const scalable = [
    { kind: 'Deployment', resource: 'deployments', name: target.name, what: 'the target' },
    ...family.replicaSets.map((name) => ({
      kind: 'ReplicaSet',
      resource: 'replicasets',
      name,
      what: `the target's ReplicaSet ${name}`,
    })),
    ...family.owners.map((owner) => ({ ...owner, what: `${owner.id}, which owns ${owner.owns}` })),
  ];
  return autoscalers.flatMap(({ name, scales }) => {
    const scaled = scalable.find((object) => mayName(scales, object));
    const id = `HorizontalPodAutoscaler ${target.namespace}/${name}`;
    return scaled ? [finding('autoscaler-present', id, `${id} scales ${scaled.what}.`, 'Delete it.')] : [];
  });
}

/** Sorts all who can act into the adapter, declared administrators, and those who should not be able to. */
async function survey(
  cluster: Cluster,
  { owners }: Family,
  query: AccessQuery,
): Promise<{ writers: Set<string>; routes: Finding[]; administrators: Finding[] }> {
  const { administrators: declared, memberships } = query.configuration;
  const proposers = new Set(query.proposers);
  const declarationOf = ({ kind, name }: RbacSubject): RbacSubject | undefined => {
    if (kind === 'user' && declared.users.includes(name)) return user(name);
    const via = (kind === 'user' ? rbacGroupsOf(name, memberships) : [name]).find((it) => declared.groups.includes(it));
    return via === undefined ? undefined : group(via);
  };

  const writers = new Set<string>();
  const routes: Finding[] = [];
  /** By declaration, how many subjects it covers, itself included. */
  const covered = new Map<string, number>();
  const graph = await controlGraphOf(cluster, owners, query);
  await inSlices(graph.vertices.values(), (vertex) => {
    const { asset } = vertex;
    if (!vertex.reaches || (asset.kind !== 'user' && asset.kind !== 'group')) return;
    const name = label(asset);
    const declaration = declarationOf(asset);
    const isAdapter = asset.kind === 'user' && name === query.adapter;
    if (asset.kind === 'user' && proposers.has(name)) {
      routes.unshift(routeFinding(vertex, true));
    } else if (!isAdapter && declaration) {
      covered.set(label(declaration), (covered.get(label(declaration)) ?? 0) + 1);
    } else if (!isAdapter) {
      // When a whole group can act, the group is reported, and not each user that happens to be known.
      if (vertex.way?.step.membership) return;
      routes.push(routeFinding(vertex, false));
    }
    writers.add(name);
  });

  const administrators = [...covered].map(([name, count]) => {
    const members = count > 1 ? `, with ${count - 1} known members` : '';
    const message = `${name} is a declared administrator${members}.`;
    return finding('administrator', name, message, 'None is needed while you trust it.', false);
  });
  return { writers, routes, administrators };
}

function routeFinding(start: Vertex, proposer: boolean): Finding {
  const subject = describeAsset(start.asset);
  const steps: ControlStep[] = [];
  const words: string[] = [];
  let { way } = start;
  while (way && steps.length < MAX_STEPS_SHOWN) {
    steps.push(way.step);
    words.push(`${way.step.text} ${describeAsset(way.to.asset)}`);
    way = way.to.way;
  }
  const code = steps.find((step) => step.code)?.code;
  const story = `${subject} ${words.join(', which ')}${way ? ', and so on' : ''}.`;

  if (code) {
    const binding = steps.find((step) => step.binding)?.binding;
    const fix = `Remove ${binding} or narrow its role${proposer ? '' : `; or, if you trust this subject, ${DECLARE}`}.`;
    return finding(code, subject, story, fix);
  }
  if (proposer) {
    const message = steps.length > 0 ? story : `${subject} is both a proposer and the adapter or an administrator.`;
    return finding('proposer-privileged', subject, message, 'Give the proposer an identity with no other standing.');
  }
  const builtIn = { [MASTERS]: 'bypasses RBAC', [NODES]: 'holds the tokens of the pods that it runs' };
  const message =
    steps.length > 0 ? story : `${subject} ${builtIn[(start.asset as RbacSubject).name as typeof NODES]}.`;
  return finding('administrator-undeclared', subject, message, `Every cluster has this group: ${DECLARE}.`);
}

function assumptions({ adapter, configuration }: AccessQuery): string[] {
  const outside = !serviceAccountOf(adapter) && !configuration.adapter_namespace;
  return [
    'Declared administrators do not scale the target, nor act for others, as an operator does for a custom resource.',
    "Nobody preempts the target's pods, starves them of capacity, devices or quota, or has their creation refused.",
    'No proposer can obtain a credential for another user, or for a group that memberships does not give it.',
    'Any authorizer besides RBAC and Node grants only what the access reviews showed.',
    "The adapter's kubeconfig names this cluster, and no proposer can read it or change the adapter's code.",
    ...(outside ? ['The adapter runs, and its credential is kept, outside the cluster.'] : []),
    configuration.pods_confined
      ? 'Admission control keeps every pod and volume away from the nodes (pods_confined).'
      : 'No pod in a namespace that enforces Pod Security is exempt from it, or older than its label.',
  ];
}
