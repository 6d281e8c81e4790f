import { InterlockError } from '../core/errors.js';
import type { Api, Metadata } from './api.js';
import { type Dependent, type Ownership, readOwners } from './owners.js';
import { type Selector, selects } from './rules.js';
import type { Target } from './settings.js';

/** The objects above and below the target. */
export interface Family extends Ownership {
  /** The names of the ReplicaSets that the target has, or would adopt. */
  replicaSets: string[];
}

type Deployment = { metadata?: Metadata; spec?: { selector?: Selector } };

export async function readFamily(api: Api, target: Target): Promise<Family> {
  const apps = `/apis/apps/v1/namespaces/${target.namespace}`;
  const [deployment, replicaSets, namespace, nodes] = await Promise.all([
    readDeployment(api, `${apps}/deployments/${target.name}`),
    api.listMetadata(`${apps}/replicasets`),
    api.findMetadata(`/api/v1/namespaces/${target.namespace}`),
    api.listMetadata('/api/v1/nodes'),
  ]);

  const roots: Dependent[] = [];
  if (deployment) roots.push({ kind: 'Deployment', metadata: deployment.metadata });
  if (namespace) roots.push({ kind: 'Namespace', metadata: namespace });
  for (const metadata of nodes) roots.push({ kind: 'Node', metadata });

  const selected = ({ labels = {} }: Metadata) =>
    deployment && selects(deployment.selector, new Map(Object.entries(labels)));
  return { ...(await readOwners(api, roots)), replicaSets: replicaSets.filter(selected).map(({ name }) => name) };
}

/** A target that does not exist yet has no owners and no ReplicaSets. */
async function readDeployment(api: Api, path: string): Promise<{ metadata: Metadata; selector: Selector } | undefined> {
  const deployment = await api.find<Deployment>(path);
  if (deployment === undefined) return undefined;
  const metadata = deployment?.metadata;
  const selector = deployment?.spec?.selector;
  if (!metadata || !selector) throw new InterlockError('unreadable', `GET ${path}: the answer is not a Deployment`);
  return { metadata, selector };
}
